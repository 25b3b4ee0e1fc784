import { createRequire } from "node:module";
import { beforeAll, expect, test, vi } from "vitest";

const { check, withHttps, withServer } = createRequire(import.meta.url)("./check.cjs");

beforeAll(() => check("set-up"));

test("first", () => check("first", withServer));
test("second", () => check("second", withServer));
test("twin", () => check("twin-1", withHttps));
test("twin", () => check("twin-2"));
test("twin #2", () => check("no twin"));
test.skip("skipped", () => check("skipped"));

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
