// Uses the servers of mcp-desk.mjs, and hides any error: mcp-user.mjs ANSWER SERVER...
// A server is a URL, or a command line as JSON.
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [answer, ...servers] = process.argv.slice(2);

async function connect(server) {
  const client = new Client({ name: "e2e", version: "1" }, { capabilities: { elicitation: {} } });
  client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => console.log("log:", params.data));
  client.setRequestHandler(ElicitRequestSchema, async ({ params }) => {
    await setTimeout(100); // a message that comes too early shows before the next line
    console.log(params.message, answer);
    return { action: "accept", content: { sure: answer } };
  });
  if (server.endsWith("/sse")) {
    await client.connect(new SSEClientTransport(new URL(server)));
  } else if (server.endsWith("/mcp")) {
    let opened;
    const listening = new Promise((resolve) => (opened = resolve));
    const watch = (url, init) => fetch(url, init).finally(() => init.method === "GET" && opened());
    await client.connect(new StreamableHTTPClientTransport(new URL(server), { fetch: watch }));
    await listening;
  } else {
    const [command, ...args] = JSON.parse(server);
    await client.connect(new StdioClientTransport({ command, args })); // it filters the environment
  }
  return client;
}

const clients = await Promise.all(servers.map(connect));
const call = async (client, name, args) => console.log((await client.callTool({ name, arguments: args })).content[0].text);
try {
  for (const client of clients) await call(client, "whoami", {});
  for (const tied of [true, false]) await call(clients[0], "refund", { tied });
} catch (error) {
  console.log("caught:", error.message);
}
await Promise.all(clients.map((client) => client.close()));
