// An ordinary user of the providers' SDKs: agent.mjs SDK PROMPT.
const city = { type: "object", properties: { city: { type: "string" } } };

async function join(stream, textOf) {
  let text = "";
  for await (const chunk of await stream) text += textOf(chunk) ?? "";
  return text;
}

const agents = {
  async *openai(prompt) {
    const { OpenAI } = await import("openai");
    const api = new OpenAI({ baseURL: "https://openai.models.test/v1" }).chat.completions;
    const ask = { model: "m", messages: [{ role: "user", content: prompt }] };
    yield (await api.create(ask)).choices[0].message.content;
    yield join(api.create({ ...ask, stream: true }), (chunk) => chunk.choices[0].delta.content);
    const weather = { name: "weather", parameters: city, function: (args) => `sunny in ${args}` };
    yield api.runTools({ ...ask, tools: [{ type: "function", function: weather }] }).finalContent();
  },

  async *anthropic(prompt) {
    const { Anthropic } = await import("@anthropic-ai/sdk");
    const api = new Anthropic({ baseURL: "https://anthropic.models.test" }).messages;
    const ask = { model: "m", max_tokens: 64, messages: [{ role: "user", content: prompt }] };
    yield (await api.create(ask)).content[0].text;
    yield api.stream(ask).finalText();
    ask.tools = [{ name: "weather", input_schema: city }];
    const [call] = (await api.create(ask)).content;
    const result = { type: "tool_result", tool_use_id: call.id, content: `sunny in ${call.input.city}` };
    ask.messages.push({ role: "assistant", content: [call] }, { role: "user", content: [result] });
    yield (await api.create(ask)).content[0].text;
  },

  async *genai(prompt) {
    // With no key this SDK would go looking for Google's credentials.
    if (!process.env.GEMINI_API_KEY) throw new Error("GEMINI_API_KEY is not set");
    const { GoogleGenAI } = await import("@google/genai");
    const client = new GoogleGenAI({ httpOptions: { baseUrl: "https://gemini.models.test" } });
    yield (await client.models.generateContent({ model: "m", contents: prompt })).text;
    yield join(client.models.generateContentStream({ model: "m", contents: prompt }), (chunk) => chunk.text);
    const tools = [{ functionDeclarations: [{ name: "weather", parametersJsonSchema: city }] }];
    const chat = client.chats.create({ model: "m", config: { tools } });
    const [call] = (await chat.sendMessage({ message: prompt })).functionCalls;
    const functionResponse = { name: call.name, response: { output: `sunny in ${call.args.city}` } };
    yield (await chat.sendMessage({ message: { functionResponse } })).text;
  },

  async *ai(prompt) {
    const { generateText, jsonSchema, stepCountIs, streamText } = await import("ai");
    const { createOpenAI } = await import("@ai-sdk/openai");
    const ask = { model: createOpenAI({ baseURL: "https://openai.models.test/v1" }).chat("m"), prompt };
    yield (await generateText(ask)).text;
    yield join(streamText(ask).textStream, String);
    const weather = { inputSchema: jsonSchema(city), execute: (args) => `sunny in ${args.city}` };
    yield (await generateText({ ...ask, tools: { weather }, stopWhen: stepCountIs(2) })).text;
  },
};

const [sdk, prompt] = process.argv.slice(2);
const labels = ["plain", "stream", "tool"];
try {
  for await (const text of agents[sdk](prompt)) console.log(`${labels.shift()}: ${text}`);
} catch (error) {
  console.log("caught:", error.message);
}
