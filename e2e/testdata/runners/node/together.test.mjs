import { before, beforeEach, describe, it } from "node:test";
import { check, withFetch, withHttp2, withHttps } from "./check.cjs";

describe("together", { concurrency: true }, () => {
  before(() => check("group"));
  beforeEach((t) => check(`before ${t.name}`));
  it("a", () => check("a", withFetch));
  it("b", () => check("b", withHttp2));
  it("c", () => check("c", withHttps));
});
