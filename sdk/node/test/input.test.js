"use strict";

const assert = require("node:assert/strict");
const { randomUUID } = require("node:crypto");
const { test } = require("node:test");
const { toolInput } = require("../lib/input.js");

/** Returns what Mastra gives a tool, for a customer. */
const mastraContext = (/** @type {string} */ customer) => ({
  mastra: undefined,
  writer: new WritableStream(),
  requestContext: new Map([["customer", customer], ["MastraMemory", randomUUID()]]),
  agent: { toolCallId: randomUUID(), threadId: randomUUID() },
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
