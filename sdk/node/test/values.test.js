"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { inspect } = require("node:util");
const { toolInput } = require("../lib/input.js");
const { decode, describe, encode } = require("../lib/values.js");

const throughFile = (json) => decode(JSON.parse(JSON.stringify(json)));

// No two of these are equal.
const values = [
  undefined, null, true, 0, -0, 1, NaN, -Infinity, 1n, "", "1", "\ud83d", [], [undefined], [null], {}, { a: undefined },
  { $js: "Date", value: "1970-01-01T00:00:00.000Z" }, JSON.parse('{"__proto__": 1}'), Object.create(null), { [Symbol.for("key")]: 1 },
  new Date(0), new Map([["b", 1], ["2", 2], ["$js", 3], [4, new Set([5n])]]), /a/gu, new URL("https://shop.test/?a=1"),
  Buffer.from([1, 2]), Uint8Array.of(0, 1, 2).subarray(1), Float64Array.of(0.1), new ArrayBuffer(2),
];

for (const value of values) {
  test(`${inspect(value)} comes back the same`, () => assert.deepEqual(throughFile(encode(value)), value));
}

test("values that differ are different inputs", () => {
  assert.equal(new Set(values.map((value) => JSON.stringify(toolInput([value])))).size, values.length);
});

test("a Map's keys stay field names, for scrubbing", () => {
  assert.deepEqual(encode(new Map([["password", "made-up"]])), { $js: "Map", value: [{ password: "made-up" }] });
});

test("a result that would not come back the same is refused, with its place", () => {
  class Row {}
  const loop = {};
  loop.self = loop;
  assert.throws(() => encode({ rows: [new Row()] }), /result\.rows\[0\] is an instance of Row/);
  assert.throws(() => encode({ close() {} }), /result\.close is a function/);
  assert.throws(() => encode(loop), /result\.self is a circular reference/);
  assert.deepEqual(describe(loop), { self: "[a circular reference]" });
});

test("an input with hidden state is refused", () => {
  class Account {
    #id = 7;
    name = "Acme";
    get id() {
      return this.#id;
    }
  }
  assert.throws(() => toolInput([new Account()]), /arguments\[0\] is an instance of Account, whose state is hidden/);
});

test("a framework's extra argument counts only if the function can read it", () => {
  const args = [{ id: 7 }, { runId: "a" }];
  assert.deepEqual(toolInput(args, ({ id }) => id), [{ id: 7 }]);
  assert.deepEqual(toolInput(args, (input, run = {}) => [input, run]), args);
  assert.deepEqual(toolInput(args, (...all) => all), args);
  assert.deepEqual(toolInput([{ id: 7 }, { toolCallId: "call_1", messages: [] }], (...all) => all), [{ id: 7 }]);
});

test("an error keeps its class, fields and cause", () => {
  class NotFound extends RangeError {
    status = 404;
    advice() {
      return "check the number";
    }
  }
  class Forbidden extends RangeError {}
  const error = throughFile(describe(new NotFound("no order", { cause: new TypeError("no row") })));
  assert.equal(error instanceof Forbidden, false);
  assert.ok(error instanceof RangeError && error instanceof NotFound && error.cause instanceof TypeError);
  assert.deepEqual([error.message, error.status, error.advice(), error.cause.message], ["no order", 404, "check the number", "no row"]);
});
