import { after, before, test } from "node:test";
import { backgroundWork, check, checkWithSetUp, setUp, withHttps } from "./check.cjs";

before(() => setUp());
after(() => backgroundWork());

test("first", () => checkWithSetUp("first"));
test("second", () => checkWithSetUp("second"));
test("twin", () => check("twin-1", withHttps));
test("twin", (_, done) => void check("twin-2").then(done, done));
test.skip("for people only: skipped", () => check("skipped"));

test("expected", { todo: true }, async (t) => {
  await check("expected");
  await t.test("inner", () => check("inner"));
});
