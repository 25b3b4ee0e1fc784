// Hooks into Node's HTTP clients and sockets.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const http = require("node:http");
const http2 = require("node:http2");
const { createRequire, syncBuiltinESMExports } = require("node:module");
const net = require("node:net");

const { nextTick } = process; // a test may fake it later

/**
 * How many requests each call or test has made to each path, since the event loop last ran a callback.
 *
 * @type {Map<string, number>}
 */
const burst = new Map();
let bursts = 0;

/**
 * Returns a request's group and its place there, among those that are made at once, as by Promise.all.
 * They reach retake in any order, and if they are equal, only the place says whose reply is whose.
 *
 * @param {string} key
 */
function nextLane(key) {
  if (burst.size === 0) {
    bursts++;
    void Promise.resolve().then(() => nextTick(() => burst.clear())); // after all microtasks
  }
  const place = burst.get(key) ?? 0;
  burst.set(key, place + 1);
  return `${bursts}:${place}`;
}

/**
 * Marks each request with the call or test that makes it, and with its lane.
 *
 * @param {() => string | undefined} within
 */
function labelRequests(within) {
  /** @type {(path: string) => string[][]} */
  const labels = (path) => {
    const id = within();
    return [...(id ? [["retake-context", id]] : []), ["retake-lane", nextLane(`${id} ${path}`)]];
  };

  // fetch and undici announce each request.
  subscribe("undici:request:create", (/** @type {any} */ { request }) => {
    if (request.method === "CONNECT") return;
    for (const [name, value] of labels(request.path)) request.addHeader(name, value);
  });

  // axios, got and node-fetch use an agent.
  const agent = /** @type {any} */ (http.Agent.prototype);
  const { addRequest } = agent;
  agent.addRequest = function (/** @type {http.ClientRequest} */ request, /** @type {unknown[]} */ ...rest) {
    for (const [name, value] of request.headersSent ? [] : labels(request.path)) request.setHeader(name, value);
    return addRequest.call(this, request, ...rest);
  };

  // gRPC and the AWS SDK use HTTP/2.
  const { connect } = http2;
  http2.connect = (/** @type {any[]} */ ...args) => {
    const client = Reflect.apply(connect, http2, args);
    const { request } = client;
    client.request = function (/** @type {any} */ headers, /** @type {unknown} */ options) {
      const added = labels(headers?.[":path"]);
      return request.call(this, Array.isArray(headers) ? [...headers, ...added.flat()] : { ...headers, ...Object.fromEntries(added) }, options);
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
