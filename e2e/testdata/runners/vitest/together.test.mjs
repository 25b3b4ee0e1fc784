import { createRequire } from "node:module";
import { afterAll, afterEach, beforeAll, beforeEach, describe, test } from "vitest";

const { check, withFetch, withHttp2, withHttps } = createRequire(import.meta.url)("./check.cjs");

const signedIn = test.extend({
  login: [async ({}, use) => {
    await check("login");
    await use();
    await check("logout");
  }, { scope: "file" }],
});

describe.concurrent("together", () => {
  beforeAll(() => check("group"));
  beforeEach(({ task }) => check(`before ${task.name}`));
  afterEach(({ task }) => check(`after ${task.name}`));
  signedIn.for([["a", withFetch], ["b", withHttp2], ["c", withHttps]])("%s", ([name, get], { login }) => check(name, get));
});

describe("later", () => {
  beforeAll(async () => {
    await check("later group");
    return () => check("later clean-up");
  });
  afterAll(() => check("later end"));
  test("d", () => check("d"));
});
