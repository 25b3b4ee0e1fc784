import { createRequire } from "node:module";
import { beforeAll, describe, test } from "vitest";

const { check, withFetch, withHttp2, withHttps } = createRequire(import.meta.url)("./check.cjs");

describe.concurrent("together", () => {
  beforeAll(() => check("group"));
  test.each([["a", withFetch], ["b", withHttp2], ["c", withHttps]])("%s", check);
});
