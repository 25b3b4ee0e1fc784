// Uses the openai SDK with the server that OPENAI_BASE_URL names.
import { OpenAI } from "openai";

if (!process.env.OPENAI_BASE_URL) throw new Error("OPENAI_BASE_URL is not set");
const api = new OpenAI({ maxRetries: 0 }).chat.completions;
const ask = { model: "tiny", max_tokens: 16, ignore_eos: true, messages: [{ role: "user", content: "hello" }] };
const print = (label, text) => console.log(`${label}: ${JSON.stringify(text)}`);

print("plain", (await api.create(ask)).choices[0].message.content);

// The server closes its connection after each stream, though it promised to keep it.
for (let i = 0; i < 10; i++) print("stream", await api.stream(ask).finalContent());

// The bias makes a model with random weights get on with its call.
const parameters = { type: "object", required: ["city"], properties: { city: { enum: ["Oslo", "Lima"] } } };
const tools = [{ type: "function", function: { name: "weather", parameters } }];
const forced = { tools, tool_choice: "required", parallel_tool_calls: false, logit_bias: { 261: 100 }, max_tokens: 256, ignore_eos: false };
const turn = (await api.create({ ...ask, ...forced })).choices[0].message;
const [call] = turn.tool_calls;
console.log("tool:", call.function.name, JSON.stringify(call));
const messages = [...ask.messages, turn, { role: "tool", tool_call_id: call.id, content: "sunny" }];
print("after", (await api.create({ ...ask, messages })).choices[0].message.content);
