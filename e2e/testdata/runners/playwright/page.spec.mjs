import { test as base } from "@playwright/test";
import { check, url } from "./check.cjs";

const test = base.extend({
  launchOptions: [{ executablePath: process.env.CHROMIUM }, { scope: "worker" }],
  login: [async ({}, use) => {
    await check("login");
    await use();
    await check("logout");
  }, { scope: "worker" }],
});

test.describe("shop", () => {
  test.beforeAll(({ request }) => check("group", async () => (await request.get(url)).text()));
  test("request", ({ request, login }) => check("request", async () => (await request.get(url)).text()));
});

test("browser", async ({ page, login }) => {
  await check("browser", async () => (await page.goto(url)).text());
});
