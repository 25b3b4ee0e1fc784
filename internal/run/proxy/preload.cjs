// Sends Node's HTTP traffic through retake. Node ignores HTTPS_PROXY for any
// custom agent and for node:http2, and before 22.21 for fetch and the default
// agents too.
"use strict";

const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const { Duplex } = require("node:stream");
const tls = require("node:tls");

const proxy = process.env.RETAKE_PROXY && new URL(process.env.RETAKE_PROXY);
const isLocal = (host) => ["localhost", "127.0.0.1", "::1", "[::1]"].includes(host);

// Calls back with a socket that leads to host:port through the proxy.
function tunnel(host, port, callback) {
  const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const headers = { host: target };
  if (proxy.password) {
    const token = `${proxy.username}:${decodeURIComponent(proxy.password)}`;
    headers["proxy-authorization"] = `Basic ${Buffer.from(token).toString("base64")}`;
  }
  const createConnection = () => net.connect(Number(proxy.port), proxy.hostname.replace(/[[\]]/g, ""));
  new http.ClientRequest({ method: "CONNECT", path: target, headers, createConnection })
    .on("error", callback)
    .on("connect", (reply, socket) => {
      if (reply.statusCode === 200) return callback(null, socket.setNoDelay());
      socket.destroy();
      callback(new Error(`retake refused a tunnel to ${target}: ${reply.statusCode}`));
    })
    .end();
}

function patchAgent(Agent, secure) {
  const direct = Agent.prototype.createConnection;
  Agent.prototype.createConnection = function (options, callback) {
    if (typeof callback !== "function" || options.socketPath || options.socket || isLocal(options.host)) {
      return direct.apply(this, arguments);
    }
    tunnel(options.host, options.port, (error, socket) => {
      if (error) return callback(error);
      callback(null, secure ? tls.connect({ ...options, socket }) : socket);
    });
  };
}

// Catches every other client that offers HTTP in its TLS handshake, such as
// node:http2 and undici's agents. Database drivers offer none, and go direct.
function patchTLS() {
  const direct = tls.connect;
  tls.connect = function connect(...args) {
    const [port, host] = args.filter((arg) => ["number", "string"].includes(typeof arg));
    const options = { port, host, ...args.find((arg) => typeof arg === "object") };
    const offersHTTP = ["h2", "http/1.1"].some((name) => options.ALPNProtocols?.includes?.(name));
    if (!offersHTTP || options.socket || options.path || isLocal(options.host ?? "localhost")) return direct(...args);

    // The caller needs its socket now, so the handshake waits in a stream for the tunnel.
    let raw;
    const socket = new Duplex({
      construct(ready) {
        tunnel(options.host, options.port, (error, opened) => {
          raw = opened;
          raw?.on("data", (data) => this.push(data) || raw.pause());
          raw?.on("end", () => this.push(null)).on("error", (cause) => this.destroy(cause));
          ready(error);
        });
      },
      read: () => raw.resume(),
      write: (data, _, done) => raw.write(data, done),
      final: (done) => raw.end(done),
      destroy(error, done) {
        raw?.destroy();
        done(error);
      },
    });
    const secure = direct({ ...options, socket }, args.find((arg) => typeof arg === "function"));
    // An idle connection must not keep the program alive.
    for (const method of ["ref", "unref"]) secure[method] = () => (raw?.[method](), secure);
    return secure;
  };
}

// Gives fetch a dispatcher of its own kind that connects through the proxy.
// Loading fetch is slow, so that waits for its first call.
function patchFetch() {
  const direct = globalThis.fetch;
  const slot = Symbol.for("undici.globalDispatcher.1");
  let ready = false;
  globalThis.fetch = function fetch(...args) {
    if (!ready) {
      ready = true;
      new Headers(); // fills the slot
      // A dispatcher of another kind, such as a mock, is the program's own choice.
      const Agent = globalThis[slot].constructor;
      if (Agent.name === "Agent") globalThis[slot] = new Agent({ connect });
    }
    return direct(...args);
  };

  function connect({ hostname, protocol, port, servername }, callback) {
    const secure = protocol === "https:";
    const host = hostname.replace(/[[\]]/g, "");
    port = Number(port) || (secure ? 443 : 80);
    const finish = (error, socket) => {
      if (error || !secure) return callback(error, socket);
      const name = servername || (net.isIP(host) ? undefined : host);
      settle(tls.connect({ socket, host, servername: name, ALPNProtocols: ["http/1.1"] }), "secureConnect", callback);
    };
    if (isLocal(host)) settle(net.connect({ host, port, noDelay: true }), "connect", finish);
    else tunnel(host, port, finish);
  }

  function settle(socket, event, callback) {
    socket.once("error", callback).once(event, () => callback(null, socket.off("error", callback)));
  }
}

// Trusts the run's CA in a process that read its variables before retake set them.
function trustLate() {
  const certificates = require("node:fs").readFileSync(process.env.NODE_EXTRA_CA_CERTS);
  const { createSecureContext } = tls;
  tls.createSecureContext = function (options) {
    const secure = createSecureContext(options);
    if (!options?.ca) secure.context.addCACert(certificates);
    return secure;
  };
}

// Node 22 warns, in every process, of the proxy support that retake turned on.
function hideProxyWarning() {
  const { emit } = process;
  process.emit = function (event, warning) {
    return !(event === "warning" && warning?.code === "UNDICI-EHPA") && emit.apply(this, arguments);
  };
}

// Deno and Bun load this file too, but read the proxy variables themselves.
if (proxy && !globalThis.Deno && !globalThis.Bun) {
  patchAgent(http.Agent, false);
  patchAgent(https.Agent, true);
  patchTLS();
  // The Node package sets this in a test runner that starts retake beside itself.
  const late = process.env.RETAKE_LATE_PID === String(process.pid);
  const readsProxy = process.allowedNodeEnvironmentFlags.has("--use-env-proxy");
  if (late) trustLate();
  if (readsProxy) hideProxyWarning();
  if (globalThis.fetch && (late || !readsProxy)) patchFetch();
}
