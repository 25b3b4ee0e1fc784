// Waits for I/O without returning to the event loop, so that a synchronous tool stays
// synchronous. Fake timers and mocked fetches cannot reach the thread that does the work.
"use strict";

const { MessageChannel, Worker, receiveMessageOnPort } = require("node:worker_threads");

/**
 * A Helper runs in the thread, and returns the function that takes each question. It travels as
 * source text, which survives a bundler, so it uses nothing but its parameters and has no named function.
 *
 * @typedef {(load: NodeJS.Require, answer: (value: unknown) => void, data: any) => (question: any) => void} Helper
 */

/**
 * Starts a thread, and returns a function that asks it a question and waits for the answer.
 *
 * @param {Helper} helper
 * @param {unknown} data
 * @returns {(question: unknown) => any}
 */
function blocking(helper, data) {
  const { port1: port, port2 } = new MessageChannel();
  const answers = new Int32Array(new SharedArrayBuffer(4));
  const source = `
    const { port, answers, data } = require("node:worker_threads").workerData;
    const send = (message) => {
      port.postMessage(message);
      Atomics.add(answers, 0, 1);
      Atomics.notify(answers, 0);
    };
    process.on("uncaughtException", (error) => send({ failure: error.message }));
    port.on("message", (${helper})(require, (value) => send({ value }), data));`;
  // With no options or variables, the thread loads none of the program's preloads.
  new Worker(source, { eval: true, execArgv: [], env: {}, workerData: { port: port2, answers, data }, transferList: [port2] }).unref();

  return (question) => {
    port.postMessage(question);
    for (;;) {
      const count = Atomics.load(answers, 0);
      const received = receiveMessageOnPort(port);
      if (received?.message.failure) throw new Error(`retake: ${received.message.failure}`);
      if (received) return received.message.value;
      Atomics.wait(answers, 0, count);
    }
  };
}

module.exports = { blocking };
