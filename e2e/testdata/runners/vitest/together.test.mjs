import { createRequire } from "node:module";
import { beforeAll, describe, test } from "vitest";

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
  signedIn.for([["a", withFetch], ["b", withHttp2], ["c", withHttps]])("%s", ([name, get], { login }) => check(name, get));
});
