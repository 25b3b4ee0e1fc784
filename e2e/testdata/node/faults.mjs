// Makes a plain call and a streamed one. After an error it prints the kind that
// the SDK took it for, and tries once more.
import { OpenAI } from "openai";

const api = new OpenAI({ baseURL: "https://openai.models.test/v1", maxRetries: 0, timeout: 4000, logLevel: "off" }).chat.completions;
const ask = { model: "m", messages: [{ role: "user", content: "hello" }] };

const plain = async () => (await api.create(ask)).choices[0].message.content;
async function streamed() {
  let text = "";
  for await (const chunk of await api.create({ ...ask, stream: true })) text += chunk.choices[0].delta.content ?? "";
  return text;
}

for (const call of [plain, streamed]) {
  const text = await call().catch((error) => {
    const detail = error instanceof TypeError ? error.message : error.status;
    console.log([error.constructor.name, detail].filter(Boolean).join(" "));
    return call();
  });
  console.log(text);
}
