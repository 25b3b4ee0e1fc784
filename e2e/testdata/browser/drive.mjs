// Drives the pages of suite.mjs: that of one recording, and that of two.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const [name, executablePath, one, two] = process.argv.slice(2);
const args = name === "chrome" ? ["--disable-gpu", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])] : [];
const userDataDir = join(homedir(), `profile-${process.pid}`);
mkdirSync(userDataDir, { recursive: true });
// No step has a time limit, since the machine may be busy.
const browser = await puppeteer.launch({ browser: name, executablePath, args, userDataDir, timeout: 0, protocolTimeout: 600_000, defaultViewport: { width: 1280, height: 800 } });
const page = await browser.newPage();
page.setDefaultTimeout(0);
const errors = [];
page.on("pageerror", (error) => errors.push(error.message));
page.on("console", (message) => message.type() === "error" && errors.push(message.text()));

const text = (selector) => page.$eval(selector, (node) => node.innerText);
const visible = (selector) => page.$$eval(selector + ":not([hidden])", (nodes) => nodes.map((node) => node.textContent));
const inSight = (selector) => page.$eval(selector, (node) => node.getBoundingClientRect().bottom <= innerHeight && node.getBoundingClientRect().top >= 0);

async function open(path) {
  await page.goto(pathToFileURL(path).href);
  const ms = await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(() => drawn(performance.now())))));
  console.log(`${name} drew ${path} after ${Math.round(ms)} ms`);
}

async function screenshot(title) {
  const folder = process.env.RETAKE_E2E_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}-${title}.png`) });
}

// filter pastes all but the last character, and types that.
async function filter(wanted) {
  await page.$eval("#filter", (input, start) => (input.value = start), wanted.slice(0, -1));
  await page.focus("#filter");
  await page.keyboard.press("End");
  await page.keyboard.type(wanted.at(-1));
  return text("#count");
}

try {
  await open(one);
  assert.equal(await text("#count"), "2,000 in all");
  assert.equal((await visible(".group")).length, 50);
  await page.keyboard.press("ArrowDown");
  assert.match(await text("#body"), /continues #1.*look_up returns.*shipped.*on its way/s);
  await screenshot("one");

  for (const [wanted, test] of [
    ["tests/test_orders.py::test_refund_17", "tests/test_orders.py::test_refund_17"],
    ["tests/test_orders.py::test_refund_17 ", "tests/test_orders.py::test_refund_17"],
    ["pays back order 8 (in full)", "orders.test.ts > refunds > pays back order 8 (in full)"],
  ]) {
    assert.equal(await filter(wanted), "40 of 2,000");
    assert.deepEqual(await visible(".group"), [test]);
    assert.equal(await text("#scope"), test);
  }

  // A row that is found by its words names its test, and offers the turns before it.
  assert.equal(await filter("order 23-7?"), "1 of 2,000");
  assert.deepEqual(await visible(".group"), ["tests/test_orders.py::test_refund_23"]);
  await page.click(".earlier summary");
  await page.waitForSelector(".earlier .block");
  assert.match(await text(".earlier"), /Never refund.*order 23-0\?.*order 23-6\?/s);
  await screenshot("filtered");
  await page.click("#raw");
  assert.match(await text("#body"), /POST https:\/\/openai.models.test\/v1\/chat\/completions/);
  await page.click("#talk");

  for (const wanted of ["completed", "no such words"]) {
    assert.equal(await filter(wanted), "0 of 2,000");
    assert.equal(await text("#body"), `Nothing matches “${wanted}”.`);
  }

  await open(two);
  await screenshot("two");
  // The page opens at the changed tool call.
  assert.equal(await text("#scope"), "tests/test_orders.py::test_refund_17");
  assert.match(await text(".difference"), /look_up.*refund/s);
  assert.ok(await inSight(".difference .plus"));
  await filter("test_refund_17");
  await page.click(".row:not([hidden])");
  assert.deepEqual([await text("del"), await text("ins")], ["Never", "Always"]);
  assert.ok(await inSight("ins"));
  await page.keyboard.press("t");
  await screenshot("words");
  assert.deepEqual(errors, []);
} finally {
  await browser.close();
}
