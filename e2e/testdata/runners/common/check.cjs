// What every runner's tests do. All send the same requests, and each must get its own replies.
const assert = require("node:assert");
const { spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs");
const http2 = require("node:http2");
const https = require("node:https");
const net = require("node:net");
const { text } = require("node:stream/consumers");
const { step, tool } = require("@retake/retake");

const url = "https://api.shop.test/ticket";
const withFetch = async () => (await fetch(url)).text();
const withHttps = () => new Promise((resolve, reject) => https.get(url, resolve).on("error", reject)).then(text);

async function withHttp2() {
  const client = http2.connect(url);
  return text(client.request({ ":path": "/ticket" })).finally(() => client.close());
}

async function withServer() {
  const server = spawn(process.execPath, [`${__dirname}/server.cjs`], { stdio: ["ignore", "pipe", "inherit"] });
  const [port] = await once(server.stdout, "data");
  return fetch(`http://127.0.0.1:${port}`).then((reply) => reply.text()).finally(() => server.kill());
}

const post = async (body) => (await fetch(url, { method: "POST", body })).text();

// Equal requests that are sent at once reach retake in any order, and a judge is sent their replies.
async function bestOfEight() {
  const answers = await Promise.all(Array.from({ length: 8 }, () => post("Write a poem.")));
  await post(`Pick one: ${answers}`);
}

// The program loads a key for itself, as from a vault, and a tool quotes it.
const search = tool("search", () => {
  process.env = { ...process.env, SEARCH_API_KEY: process.env.VAULT_REPLY };
  return `403 for /v1/${process.env.SEARCH_API_KEY}/q`;
});

// No test waits for this, as none waits for the title of a thread.
let background;
async function makeTitle(name) {
  for (let turn = 0; turn < 1000; turn++) await null;
  await post(`Give ${name} a title.`);
}
const backgroundWork = () => background;

const stamp = tool("stamp", () => new Map([["id", randomUUID()]]));

// The variables EARLY, FAIL, MISS, DIRECT and HANG each name a test that is to go wrong.
async function check(name, get = withFetch) {
  assert.notEqual(process.env.EARLY, name);
  const made = stamp();
  assert(made instanceof Map);
  const replies = (await get()) + (await step("again", get)()) + made.get("id");
  assert.notEqual(process.env.FAIL, name);
  if (process.env.MISS === name) await fetch(`${url}?page=2`);
  if (process.env.DIRECT === name) await assert.rejects(once(net.connect(80, "203.0.113.10").end("hello\n").resume(), "data"));
  if (process.env.HANG === name) await fetch("https://api.shop.test/hang");
  // Only a live run has keys.
  if (process.env.OPENAI_API_KEY) {
    fs.mkdirSync("seen", { recursive: true });
    fs.writeFileSync(`seen/${name}`, replies);
  }
  assert.equal(replies, fs.readFileSync(`seen/${name}`, "utf8"));
}

// What set-up was told, as it might be told a thread's id.
const told = new Set(); // Playwright may run a beforeAll twice in one worker
const remember = async () => void told.add(await withFetch());

async function setUp() {
  await remember();
  await check("set-up");
}

// A test that sends what its set-up was told replays only with the set-up that it was recorded with.
async function checkWithSetUp(name) {
  assert.notEqual(told.size, 0);
  await post([...told].join());
  await check(name, withServer);
  await bestOfEight();
  await post(search());
  background = Promise.all([background, makeTitle(name)]);
}

module.exports = { backgroundWork, check, checkWithSetUp, remember, setUp, url, withFetch, withHttp2, withHttps, withServer };
