import fs from "node:fs";
import https from "node:https";
import { text } from "node:stream/consumers";
import { expect } from "vitest";

const url = "https://api.shop.test/ticket";
export const withFetch = async () => (await fetch(url)).text();
export const withHttps = () => new Promise((resolve, reject) => https.get(url, resolve).on("error", reject)).then(text);

export async function check(name, get = withFetch) {
  const replies = (await get()) + (await get());
  // Only a recording has keys.
  if (process.env.OPENAI_API_KEY) {
    fs.mkdirSync("seen", { recursive: true });
    fs.writeFileSync(`seen/${name}`, replies);
  }
  expect(replies).toBe(fs.readFileSync(`seen/${name}`, "utf8"));
}
