"use strict";

const assert = require("node:assert/strict");
const { randomUUID } = require("node:crypto");
const { test } = require("node:test");
const { toolInput } = require("../lib/input.js");
const { watchContext } = require("../lib/mastra.js");

/** Returns what Mastra gives a tool, for a customer. */
const mastraContext = (/** @type {string} */ customer) => ({
  mastra: undefined,
  writer: new WritableStream(),
  requestContext: new Map([["customer", customer], ["MastraMemory", randomUUID()]]),
  agent: { toolCallId: randomUUID(), threadId: randomUUID(), suspend: () => "suspended" },
});

const inputOf = (/** @type {Function} */ fn, /** @type {string} */ customer) => toolInput([{ order: 7 }, mastraContext(customer)], fn);

test("of Mastra's context, only the program's own data counts", () => {
  const fn = (/** @type {unknown} */ input, /** @type {unknown} */ context) => [input, context];
  assert.deepEqual(inputOf(fn, "Ann"), inputOf(fn, "Ann"));
  assert.notDeepEqual(inputOf(fn, "Ann"), inputOf(fn, "Bob"));
});

test("a thread's id counts for a tool that reads it", () => {
  const fn = (/** @type {unknown} */ input, /** @type {any} */ context) => [input, context.agent.threadId];
  assert.notDeepEqual(inputOf(fn, "Ann"), inputOf(fn, "Ann"));
});

const threadOf = (/** @type {any} */ context) => context.agent.threadId;

/** @type {[string, (context: any) => unknown, RegExp][]} */
const uses = [
  ["takes its parts and uses none", ({ writer, agent: { suspend, threadId } }) => [writer, suspend, threadId], /^$/],
  ["suspends the agent", (context) => assert.equal(context.agent.suspend(), "suspended"), /uses Mastra's suspend/],
  ["writes to the stream", (context) => context.writer.getWriter().write("half done"), /uses Mastra's writer/],
  ["hides what it reads", (context) => threadOf(context), /reads Mastra's threadId/],
];
for (const [what, fn, want] of uses) {
  test(`what is reported of a tool that ${what}`, () => {
    let reported = "";
    fn(watchContext(mastraContext("Ann"), fn, (problem) => (reported = problem)));
    assert.match(reported, want);
  });
}
