// An agent on OpenAI's Agents SDK with its defaults, which send traces to the model's host.
import { Agent, run, tool } from "@openai/agents";
import * as shop from "./shop.mjs";

const tools = shop.tools.map(({ run, schema, ...about }) => tool({ ...about, parameters: schema, execute: run }));
const result = await run(new Agent({ name: "shop", instructions: shop.prompt, tools }), shop.task);
shop.report(result.finalOutput);
