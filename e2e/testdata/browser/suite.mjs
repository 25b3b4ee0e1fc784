// Makes the traffic of 50 tests, each a conversation of 40 calls. The argument is one word of
// their long prompt.
const filler = "Be polite to every customer, and keep each answer short. ".repeat(11);
const system = `${filler}${process.argv[2]} refund a late order. ${filler}`;

async function converse(n) {
  const scope = n % 2 ? `tests/test_orders.py::test_refund_${n}` : `orders.test.ts > refunds > pays back order ${n} (in full)`;
  const messages = [{ role: "system", content: system }];
  async function ask(message) {
    messages.push(message);
    const response = await fetch("https://openai.models.test/v1/chat/completions", {
      method: "POST",
      headers: { "Content-Type": "application/json", "Retake-Scope": scope },
      body: JSON.stringify({ model: "gpt-4o-mini", messages }),
    });
    messages.push((await response.json()).choices[0].message);
    return messages.at(-1);
  }
  for (let i = 0; i < 20; i++) {
    const reply = await ask({ role: "user", content: `Where is order ${n}-${i}?` });
    await ask({ role: "tool", tool_call_id: reply.tool_calls[0].id, content: '{"state":"shipped"}' });
  }
}

await Promise.all(Array.from({ length: 50 }, (_, n) => converse(n)));
