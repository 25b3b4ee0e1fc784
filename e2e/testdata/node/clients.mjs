// Calls one service with each of Node's HTTP stacks.
import http2 from "node:http2";
import https from "node:https";
import { text } from "node:stream/consumers";
import * as undici from "undici";

const origin = "https://api.shop.test";
const get = (path, options) => new Promise((resolve, reject) => https.get(origin + path, options, resolve).on("error", reject));

console.log(await (await undici.request(`${origin}/undici`)).body.text());
console.log(await (await undici.fetch(`${origin}/undici-agent`, { dispatcher: new undici.Agent() })).text());
console.log(await (await fetch(`${origin}/fetch`)).text());
console.log(await text(await get("/https", {})));
console.log(await text(await get("/https-agent", { agent: new https.Agent({ keepAlive: true }) })));

const session = http2.connect(origin);
console.log(await text(session.request({ ":path": "/http2" })));
session.close();
