// An MCP server whose tool asks the client a question: mcp-desk.mjs NAME [http].
// Over HTTP it prints its address, and serves /mcp and the older /sse.
import { randomUUID } from "node:crypto";
import http from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const name = process.argv[2];
const text = (text) => ({ content: [{ type: "text", text }] });

function desk() {
  const server = new McpServer({ name, version: "1" }, { capabilities: { logging: {} } });
  server.registerTool("whoami", {}, () => text(`${name} ${randomUUID()}`));
  // Over HTTP, a question that is not tied to its call comes on the GET stream.
  server.registerTool("refund", { inputSchema: { tied: z.boolean() } }, async ({ tied }, { requestId, sendNotification }) => {
    const log = (data) => sendNotification({ method: "notifications/message", params: { level: "info", data } });
    const requestedSchema = { type: "object", properties: { sure: { type: "string" } } };
    if (tied) await log("asking");
    const { content } = await server.server.elicitInput({ message: "sure?", requestedSchema }, tied ? { relatedRequestId: requestId } : {});
    await log(`got ${content.sure}`);
    return text(`refund: ${content.sure}`);
  });
  return server;
}

if (process.argv[3] === "http") {
  const transports = {};
  const listener = http.createServer(async (request, response) => {
    const url = new URL(request.url, "http://desk");
    if (url.pathname === "/messages") return transports[url.searchParams.get("sessionId")].handlePostMessage(request, response);
    if (url.pathname === "/sse") {
      const transport = new SSEServerTransport("/messages", response);
      return desk().connect((transports[transport.sessionId] = transport));
    }
    const id = request.headers["mcp-session-id"] ?? randomUUID();
    if (!transports[id]) await desk().connect((transports[id] = new StreamableHTTPServerTransport({ sessionIdGenerator: () => id })));
    return transports[id].handleRequest(request, response);
  });
  listener.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${listener.address().port}`));
} else {
  await desk().connect(new StdioServerTransport());
}
