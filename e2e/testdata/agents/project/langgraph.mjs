// A LangGraph agent that streams its model's replies and runs tools in parallel.
import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import * as shop from "./shop.mjs";

const tools = shop.tools.map(({ run, ...about }) => tool(run, about));
const configuration = { baseURL: "https://openai.models.test/v1" };
const model = new ChatOpenAI({ model: "m", configuration }).bindTools(tools);

const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: [await model.invoke([["system", shop.prompt], ...messages])] }))
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile();

let state;
for await (const [mode, value] of await graph.stream({ messages: [["user", shop.task]] }, { streamMode: ["messages", "values"] })) {
  if (mode === "values") state = value;
}
shop.report(state.messages.at(-1).content);
