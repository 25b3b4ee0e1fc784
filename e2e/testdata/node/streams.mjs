// Has an SDK parse the reply to each call in a list, and prints what it saw.
import fs from "node:fs";
import { Anthropic } from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { OpenAI } from "openai";

const apiKey = "made-up";
const sdks = {
  openai: (baseURL) => new OpenAI({ apiKey, baseURL }).chat.completions.create({ stream: true }),
  anthropic: (baseURL) => new Anthropic({ apiKey, baseURL }).messages.create({ stream: true }),
  genai: (baseUrl) => new GoogleGenAI({ apiKey, httpOptions: { baseUrl } }).models.generateContentStream({ model: "m", contents: "x" }),
};

const send = fetch;
for (const { Route, Target, Body, SDK } of JSON.parse(fs.readFileSync(process.argv[2]))) {
  // Other clients made these recordings, so the SDK's own request would not match.
  const base = process.env[Route];
  globalThis.fetch = (_, init) => send(base + Target, { ...init, body: Body });
  let count = 0;
  let end = "end";
  try {
    for await (const _ of await sdks[SDK](base)) count++;
  } catch (error) {
    end = error.constructor.name;
  }
  console.log(`${count} events, then ${end}`);
}
