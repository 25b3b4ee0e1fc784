import { expect, test } from "@playwright/test";
import { check, withServer } from "./check.cjs";

test.beforeAll(() => check("set-up"));

test("first", () => check("first", withServer));
test("second", () => check("second", withServer));
test.skip("skipped", () => check("skipped"));

test("expected", async () => {
  test.fail();
  await check("expected");
  expect(1).toBe(2);
});
