// Hooks into Node's HTTP clients and sockets.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const http = require("node:http");
const http2 = require("node:http2");
const { createRequire, syncBuiltinESMExports } = require("node:module");
const net = require("node:net");

const header = "retake-context";

/**
 * Marks each request with the call or test that makes it.
 *
 * @param {() => string | undefined} within
 */
function labelRequests(within) {
  // fetch and undici announce each request.
  subscribe("undici:request:create", (/** @type {any} */ { request }) => {
    const id = within();
    if (id && request.method !== "CONNECT") request.addHeader(header, id);
  });

  // axios, got and node-fetch use an agent.
  const agent = /** @type {any} */ (http.Agent.prototype);
  const { addRequest } = agent;
  agent.addRequest = function (/** @type {http.ClientRequest} */ request, /** @type {unknown[]} */ ...rest) {
    const id = within();
    if (id && !request.headersSent) request.setHeader(header, id);
    return addRequest.call(this, request, ...rest);
  };

  // gRPC and the AWS SDK use HTTP/2.
  const { connect } = http2;
  http2.connect = (/** @type {any[]} */ ...args) => {
    const client = Reflect.apply(connect, http2, args);
    const { request } = client;
    client.request = function (/** @type {any} */ headers, /** @type {unknown} */ options) {
      const id = within();
      const labelled = Array.isArray(headers) ? [...headers, header, id] : { ...headers, [header]: id };
      return request.call(this, id ? labelled : headers, options);
    };
    return client;
  };
  syncBuiltinESMExports();
}

/**
 * Stands in for the guard: a direct connection is made only if retake allows it.
 *
 * @param {(host: string, port: number) => {allowed: boolean, error?: string}} ask
 */
function askBeforeConnecting(ask) {
  const { connect } = net.Socket.prototype;
  net.Socket.prototype.connect = function (/** @type {any[]} */ ...args) {
    const [first, second] = Array.isArray(args[0]) ? args[0] : args; // net.connect passes a list
    const { host, port, path } = typeof first === "object" ? first : { port: first, host: second, path: undefined };
    if (!path && typeof host === "string" && !/^(localhost|127(\.\d+){3}|::1|)$/i.test(host)) {
      const { allowed, error } = ask(host, Number(port));
      if (!allowed) {
        // A failed look-up ends the attempt in the way that clients expect, before anything is sent.
        const lookup = (/** @type {any[]} */ ...call) => process.nextTick(call.at(-1), new Error(error));
        return Reflect.apply(connect, this, [{ host: "retake.invalid", port, lookup }]);
      }
    }
    return Reflect.apply(connect, this, args);
  };
}

/** Sends this thread's traffic through a retake that started after the process did. */
function loadPreload() {
  if (process.env.RETAKE_LATE_PID !== String(process.pid)) return;
  const quoted = /.*--require ("[^"]*preload\.cjs")/.exec(process.env.NODE_OPTIONS ?? "")?.[1];
  if (quoted) createRequire(process.execPath)(JSON.parse(quoted));
}

module.exports = { askBeforeConnecting, labelRequests, loadPreload };
