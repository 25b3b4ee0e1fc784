// A support agent: a model sorts a ticket, and then answers it with the help of a database.
import { openai } from "@ai-sdk/openai";
import { step, tool } from "@retake/retake";
import { generateText, stepCountIs } from "ai";
import { z } from "zod";

const model = openai("gpt-4o-mini");

const findOrder = tool("findOrder", async ({ number }: { number: number }) => {
  const { DatabaseSync } = await import("node:sqlite");
  const db = new DatabaseSync("shop.db", { readOnly: true });
  const row = db.prepare("select item, status from orders where number = ?").get(number);
  db.close();
  if (!row) throw new RangeError(`there is no order ${number}`);
  return { item: row.item, status: row.status };
});

const triage = step("triage", async (ticket: string) => {
  const { text } = await generateText({ model, system: "Is this ticket about an order? Say only yes or no.", prompt: ticket });
  return /yes/i.test(text);
});

const draft = step("draft", async (ticket: string) => {
  const { text } = await generateText({
    model,
    system: "Answer this ticket in one sentence.",
    prompt: ticket,
    tools: { findOrder: { inputSchema: z.object({ number: z.number() }), execute: findOrder } },
    stopWhen: stepCountIs(3),
  });
  return text;
});

export async function answer(ticket: string): Promise<string> {
  if (!(await triage(ticket))) return "A person will reply soon.";
  return draft(ticket).catch(() => draft(ticket)); // one more try
}
