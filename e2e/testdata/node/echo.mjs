// Sends a fresh UUID through an SDK's stream helper, for two turns: echo.mjs API.
// It prints the joined deltas and the parsed message, with that UUID as <id>.
import { randomUUID } from "node:crypto";
import { Anthropic } from "@anthropic-ai/sdk";
import { OpenAI } from "openai";

const id = randomUUID();
const history = [{ role: "user", content: `Look up order ${id}.` }];
const openai = () => new OpenAI({ baseURL: "https://openai.models.test/v1" });

const turns = {
  async chat(deltas) {
    const message = await openai()
      .chat.completions.stream({ model: "m", messages: history })
      .on("content.delta", (event) => (deltas.text += event.delta))
      .on("tool_calls.function.arguments.delta", (event) => (deltas.args += event.arguments_delta))
      .finalMessage();
    const [call] = message.tool_calls;
    history.push(message, { role: "tool", tool_call_id: call.id, content: "found" });
    return [message.content, JSON.parse(call.function.arguments)];
  },

  async responses(deltas) {
    const { output } = await openai()
      .responses.stream({ model: "m", input: history })
      .on("response.output_text.delta", (event) => (deltas.text += event.delta))
      .on("response.function_call_arguments.delta", (event) => (deltas.args += event.delta))
      .finalResponse();
    const [message, call] = output;
    history.push(...output, { type: "function_call_output", call_id: call.call_id, output: "found" });
    return [message.content[0].text, JSON.parse(call.arguments)];
  },

  async anthropic(deltas) {
    const { content } = await new Anthropic({ baseURL: "https://anthropic.models.test" }).messages
      .stream({ model: "m", max_tokens: 64, messages: history })
      .on("text", (delta) => (deltas.text += delta))
      .on("inputJson", (delta) => (deltas.args += delta))
      .finalMessage();
    const [{ text }, call] = content;
    const result = { type: "tool_result", tool_use_id: call.id, content: "found" };
    history.push({ role: "assistant", content }, { role: "user", content: [result] });
    return [text, call.input];
  },
};

function print(label, text, args) {
  console.log(`${label}: ${text} ${JSON.stringify(args)}`.replaceAll(id, "<id>"));
}

for (let turn = 0; turn < 2; turn++) {
  const deltas = { text: "", args: "" };
  print("message", ...(await turns[process.argv[2]](deltas)));
  print("deltas", deltas.text, JSON.parse(deltas.args));
}
