// A dev server, which knows nothing of retake or of the test that is calling it.
const server = require("node:http").createServer(async (request, reply) => {
  reply.setHeader("content-type", "text/html");
  reply.end(request.url === "/" ? await (await fetch("https://api.shop.test/ticket")).text() : "");
});
server.listen(process.env.PORT ?? 0, "127.0.0.1", () => process.stdout.write(String(server.address().port)));
