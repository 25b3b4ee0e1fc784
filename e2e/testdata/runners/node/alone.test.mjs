import { before, test } from "node:test";
import { check, withHttps, withServer } from "./check.cjs";

before(() => check("set-up"));

test("first", () => check("first", withServer));
test("second", () => check("second", withServer));
test("twin", () => check("twin-1", withHttps));
test("twin", (_, done) => void check("twin-2").then(done, done));
test.skip("skipped", () => check("skipped"));

test("expected", { todo: true }, async (t) => {
  await check("expected");
  await t.test("inner", () => check("inner"));
});
