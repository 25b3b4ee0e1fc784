// Calls a tool with the official client: mcp-client.mjs [EXTRA-PINGS].
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

// The client opens its GET stream without waiting. This waits for it, so that every
// run makes the same requests.
let opened;
const listening = new Promise((resolve) => (opened = resolve));
const watch = (url, init) => fetch(url, init).finally(() => init.method === "GET" && opened());

const client = new Client({ name: "e2e", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL("http://tools.shop.test/mcp"), { fetch: watch }));
await listening;

// Each ping uses up an id. These are all equal, so --repeat serves them from one.
for (let i = 0; i <= Number(process.argv[2] ?? 0); i++) await client.ping();

const onprogress = ({ progress }) => console.log("progress", progress);
const result = await client.callTool({ name: "open", arguments: { subject: "refund" } }, undefined, { onprogress });
console.log(result.content[0].text);
await client.close();
