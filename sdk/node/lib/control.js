// The client of retake's protocol, which docs/protocol.md describes.
"use strict";

const { blocking } = require("./blocking.js");

/**
 * Posts over one connection. It writes HTTP itself, since node:http would double the cost of a step.
 *
 * @type {import("./blocking.js").Helper}
 */
const post = (load, answer, address) => {
  const url = new URL(address);
  /** @type {import("node:net").Socket | undefined} */
  let socket;
  /** @type {Buffer[]} */
  let chunks = [];
  let received = 0;
  let bodyStart = 0;
  let end = 0;
  let waiting = false;

  return (call) => {
    waiting = true;
    socket ??= load("node:net")
      .connect({ host: url.hostname.replace(/[[\]]/g, ""), port: Number(url.port), noDelay: true })
      .on("error", () => {}) // "close" follows
      .on("close", () => {
        socket = undefined;
        if (waiting) throw new Error("the run that started this process has ended");
      })
      .on("data", (/** @type {Buffer} */ chunk) => {
        chunks.push(chunk);
        received += chunk.length;
        if (received < end) return;
        const reply = Buffer.concat(chunks);
        if (end === 0) {
          bodyStart = reply.indexOf("\r\n\r\n") + 4;
          if (bodyStart < 4) return;
          end = bodyStart + Number(/^content-length: *(\d+)/im.exec(reply.toString("latin1", 0, bodyStart))?.[1]);
          if (received < end) return;
        }
        chunks = [];
        received = end = 0;
        waiting = false;
        answer({ ok: reply.toString("latin1", 9, 12) === "200", body: reply.toString("utf8", bodyStart) });
      });
    const head = `POST ${url.pathname}${call.path} HTTP/1.1\r\nHost: ${url.host}\r\nContent-Type: application/json\r\n`;
    socket?.write(`${head}Content-Length: ${Buffer.byteLength(call.body)}\r\n\r\n${call.body}`);
  };
};

/**
 * Returns a function that makes one call and waits for its answer.
 *
 * @param {string} address the value of RETAKE_CONTROL
 * @returns {(path: string, message: object) => any}
 */
function connect(address) {
  const ask = blocking(post, address);
  return (path, message) => {
    const { ok, body } = ask({ path, body: JSON.stringify(message) });
    if (ok) return JSON.parse(body);
    const reason = body.startsWith("{") ? JSON.parse(body).error : body;
    throw new Error(reason.startsWith("retake: ") ? reason : `retake: ${reason}`);
  };
}

module.exports = { connect };
