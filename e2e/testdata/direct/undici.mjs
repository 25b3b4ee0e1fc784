// Builds its own connections, as an application with a tuned pool does.
import tls from "node:tls";
import { createRequire } from "node:module";

const { Agent, fetch } = createRequire(new URL("../node/", import.meta.url))("undici");
const connect = ({ hostname }, done) => {
  const socket = tls.connect({ host: hostname, servername: hostname, port: 443 }, () => done(null, socket));
  socket.on("error", done);
};
console.log(await (await fetch(process.argv[2], { dispatcher: new Agent({ connect }) })).text());
