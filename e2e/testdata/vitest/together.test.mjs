import { beforeAll, describe, test } from "vitest";
import { check, withFetch, withHttps } from "./check.mjs";

beforeAll(() => check("set-up"));

describe.concurrent("together", () => {
  test.each([
    ["a", withFetch],
    ["b", withFetch],
    ["c", withHttps],
  ])("%s", check);
});
