// Serves one MCP session on a free loopback port, and prints its address.
import { randomUUID } from "node:crypto";
import http from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const server = new McpServer({ name: "tickets", version: "1" });
server.registerTool("open", { inputSchema: { subject: z.string() } }, async ({ subject }, { _meta, sendNotification }) => {
  await sendNotification({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress: 50 } });
  return { content: [{ type: "text", text: `${subject} ${randomUUID()}` }] };
});
const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
await server.connect(transport);

const listener = http.createServer((request, response) => transport.handleRequest(request, response));
listener.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${listener.address().port}`));
