import { expect, test } from "vitest";
import { answer } from "./support.ts";

test("late order", async () => {
  expect(await answer("Order 1041 has not come yet.")).toContain("depot");
});

test("unknown order", async () => {
  expect(await answer("Where is order 9999?")).toContain("9999");
});
