// The prompt and tools of an agent that runs a shop. Its orders last for one run.
import { randomInt, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { z } from "zod";

const today = new Date().toLocaleDateString("sv"); // 2006-01-02, in the local zone
export const prompt = `${readFileSync("prompt.txt", "utf8")}Today is ${today}. You work in ${process.cwd()}.`;
export const task = "Order a lamp and a desk, and ship both.";

const items = new Map();

export const tools = [
  {
    name: "create_order",
    description: "Creates an order for an item.",
    schema: z.object({ item: z.string() }),
    async run({ item }) {
      // Parallel calls end in either order, and now and then in one millisecond.
      await setTimeout(randomInt(3));
      const id = randomUUID();
      items.set(id, item);
      return JSON.stringify({ id, item, created: new Date().toISOString() });
    },
  },
  {
    name: "ship_order",
    description: "Ships an order.",
    schema: z.object({ id: z.string() }),
    async run({ id }) {
      if (!items.has(id)) throw new Error(`no order has the id ${id}`);
      return JSON.stringify({ id, shipped: items.get(id), at: Date.now() });
    },
  },
];

// report prints a text with each of this run's ids as its item, so that all runs print alike.
export function report(text) {
  for (const [id, item] of items) text = text.replaceAll(id, `<${item}>`);
  console.log(text);
}
