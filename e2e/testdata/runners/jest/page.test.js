/** @jest-environment jsdom */
const { check, withHttps } = require("./check.cjs");

jest.retryTimes(1);
jest.useFakeTimers();

let attempts = 0;
test("retried", async () => {
  jest.resetModules();
  await check("retried", withHttps);
  expect(++attempts).toBe(2);
});
