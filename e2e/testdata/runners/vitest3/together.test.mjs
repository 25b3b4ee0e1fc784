import { createRequire } from "node:module";
import { describe, test } from "vitest";

const { check } = createRequire(import.meta.url)("./check.cjs");

describe.concurrent("together", () => {
  test.for(["a", "b", "c"])("%s", (name) => check(name));
});
