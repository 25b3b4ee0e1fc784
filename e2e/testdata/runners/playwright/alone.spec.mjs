import { expect, test } from "@playwright/test";
import { backgroundWork, check, checkWithSetUp, setUp } from "./check.cjs";

test.beforeAll(() => setUp());
test.afterAll(() => backgroundWork());

test("first", () => checkWithSetUp("first"));
test("second", () => checkWithSetUp("second"));
test.skip("for people only: skipped", () => check("skipped"));

test("expected", async () => {
  test.fail();
  await check("expected");
  expect(1).toBe(2);
});
