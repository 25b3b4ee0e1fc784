import { expect, test } from "vitest";
import { check, withHttps } from "./check.mjs";

test("first", () => check("first"));
test("second", () => check("second"));
test("größe 日本語 🎉\n", () => check("unicode", withHttps));
test("twin", () => check("twin-1"));
test("twin", () => check("twin-2"));

let attempts = 0;
test("retried", { retry: 1 }, async () => {
  await check("retried");
  expect(++attempts).toBe(2);
});
