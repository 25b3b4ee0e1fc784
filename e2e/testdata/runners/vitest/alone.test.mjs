import { createRequire } from "node:module";
import { afterAll, beforeAll, expect, test, vi } from "vitest";

const { backgroundWork, check, checkWithSetUp, remember, setUp, withHttps } = createRequire(import.meta.url)("./check.cjs");

await remember(); // this runs before vitest applies a filter
beforeAll(() => setUp());
afterAll(() => backgroundWork());

test("first", () => checkWithSetUp("first"));
test("second", () => checkWithSetUp("second"));
test("twin", () => check("twin-1", withHttps));
test("twin", () => check("twin-2"));
test("twin #2", () => check("no twin"));
test.skip("for people only: skipped", () => check("skipped"));

test.fails("expected", async () => {
  await check("expected");
  expect(1).toBe(2);
});

let attempts = 0;
test("retried", { retry: 1 }, async ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  await check("retried", withHttps);
  expect(++attempts).toBe(2);
});
