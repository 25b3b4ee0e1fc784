// A program with no test runner. It prints what its tools gave, which a replay must print too.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { step, tool } from "@retake/retake";

class OutOfStock extends RangeError {
  code = randomUUID();
}

const price = tool("price", async (item) => {
  await setImmediate();
  return { item, quote: randomUUID() };
});
const now = tool("now", () => new Date());
const reserve = tool("reserve", (item) => {
  throw new OutOfStock(`no ${item}`);
});
const pay = tool("pay", (item) => Promise.reject(new TypeError(`cannot pay for ${item}`)));

const items = Array.from({ length: 100 }, (_, i) => i);
if (process.argv.includes("backwards")) items.reverse();
const quotes = await step("quotes", () => Promise.all(items.map((item) => price(item))))();
assert.deepEqual(quotes.map(({ item }) => item), items);
console.log(quotes.sort((a, b) => a.item - b.item), now().toISOString());

assert.throws(() => reserve(process.env.ITEM ?? "kettle"), (error) => {
  console.log(error.message, error.code);
  return error instanceof OutOfStock;
});
await pay("kettle").then(assert.fail, (error) => console.log(error instanceof TypeError, error.message));

if (process.argv.includes("unstorable")) assert.throws(tool("open", () => ({ close() {} })));
