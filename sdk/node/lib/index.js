// Steps and tools.
"use strict";

const { types } = require("node:util");
const { toolInput } = require("./input.js");
const { isMastraContext, watchContext } = require("./mastra.js");
const { join } = require("./session.js");
const { Unstorable, decode, describe, encode, isPromised, promised } = require("./values.js");

/**
 * A Call is one use of a step or a tool.
 *
 * @typedef {object} Call
 * @property {import("./session.js").Session} session
 * @property {"step" | "tool"} kind
 * @property {string} name
 * @property {() => unknown} input returns the JSON that tells it from other calls
 * @property {(report: (problem: string) => void) => any} run calls the function, and reports what a replay would get wrong
 * @property {boolean} isAsync whether the function is known to return a promise
 */

/** @type {typeof import("../types/index.js").step} */
function step(name, fn) {
  return mark("step", name, fn, (_, args) => describe(args), (arg) => arg);
}

/** @type {typeof import("../types/index.js").tool} */
function tool(name, fn, { input } = {}) {
  return mark(
    "tool", name, fn,
    (self, args) => (input ? toolInput([Reflect.apply(input, self, args)]) : toolInput(args, fn)),
    (arg, report) => (isMastraContext(arg) ? watchContext(arg, input ? undefined : fn, report) : arg),
  );
}

/**
 * @template {Function} F
 * @param {Call["kind"]} kind
 * @param {string} name
 * @param {F} fn
 * @param {(self: unknown, args: unknown[]) => unknown} input
 * @param {(arg: unknown, report: (problem: string) => void) => unknown} watch returns what the function gets for an argument
 * @returns {F}
 */
function mark(kind, name, fn, input, watch) {
  if (typeof name !== "string" || !name || typeof fn !== "function") {
    throw new TypeError(`retake: ${kind} takes a name and a function, as in ${kind}("lookup", async (id) => …)`);
  }
  const isAsync = types.isAsyncFunction(fn) && !types.isGeneratorFunction(fn);
  // A proxy keeps the function's name, length and properties, which frameworks read.
  return new Proxy(fn, {
    apply(_, self, args) {
      const session = join();
      if (!session) return Reflect.apply(fn, self, args);
      /** @type {Call["run"]} */
      const run = (report) => Reflect.apply(fn, self, args.map((arg) => watch(arg, report)));
      const call = { session, kind, name, input: () => input(self, args), run, isAsync };
      return isAsync ? new Promise((resolve) => resolve(perform(call))) : perform(call);
    },
  });
}

/**
 * Asks retake what a call should do, and does it.
 *
 * @param {Call} call
 */
function perform(call) {
  const { session, kind, name } = call;
  const { json: args, problem } = tryToStore(call.input);
  const { id, action, output, error, fault } = session.call("/calls/start", {
    kind, name, args: problem ? "unstorable" : args, within: session.within(), pid: process.pid,
  });
  if (problem) {
    if (action === "run") session.call("/calls/end", { id, unstorable: problem });
    throw new TypeError(`retake: ${name}: ${problem}`);
  }
  switch (action) {
    case "run":
      return runLive(call, id);
    case "return":
      return isPromised(output) ? Promise.resolve(decode(output)) : decode(output);
    case "raise": {
      const thrown = error.detail == null ? new Error(error.message) : decode(error.detail);
      if (isPromised(error.detail)) return Promise.reject(thrown);
      throw thrown;
    }
    case "fault":
      throw Object.assign(new Error(error.message), { fault }, /^\d+$/.test(fault) && { status: Number(fault) });
    default:
      throw new Error(error.message);
  }
}

/**
 * Runs a call's function, and tells retake how it ended.
 *
 * @param {Call} call
 * @param {string} id
 */
function runLive({ session, kind, run, isAsync }, id) {
  let later = false;
  /** @type {string | undefined} */
  let reported;
  const end = (/** @type {object} */ result) => session.call("/calls/end", reported ? { id, unstorable: reported } : { id, ...result });
  // Nothing else would tell a replay that a plain function returns a promise.
  const stored = (/** @type {unknown} */ json) => (later && !isAsync && kind === "tool" ? promised(json) : json);
  const returned = (/** @type {unknown} */ value) => {
    const { json, problem } = tryToStore(() => (kind === "tool" ? encode(value) : describe(value)));
    end(problem ? { unstorable: problem } : { output: stored(json) });
    return value;
  };
  const threw = (/** @type {any} */ error) => {
    const detail = describe(error);
    const message = typeof error?.message === "string" ? error.message : typeof error === "string" ? error : JSON.stringify(detail);
    end({ error: { message, detail: stored(detail) } });
    throw error;
  };

  return session.inCall(id, () => {
    let result;
    try {
      result = run((problem) => (reported ??= problem));
    } catch (error) {
      return threw(error);
    }
    // A query builder has a `then` too, which runs it. That is a tool's job, but a step hands it on untouched.
    later = types.isPromise(result) || (kind === "tool" && typeof result?.then === "function");
    if (!later) return returned(result);
    const settled = Promise.resolve(result).then(returned, threw);
    if (kind === "tool" || Object.getPrototypeOf(result).constructor.name === "Promise") return settled;
    // An SDK's own kind of promise has methods that the caller may use, and carries the error too.
    settled.catch(() => {});
    return result;
  });
}

/**
 * @param {() => unknown} toJSON
 * @returns {{json?: unknown, problem?: string}}
 */
function tryToStore(toJSON) {
  try {
    return { json: toJSON() };
  } catch (error) {
    if (error instanceof Unstorable) return { problem: error.message };
    throw error;
  }
}

// A file that `node --test` runs has no configuration that could have started retake.
if (process.env.NODE_TEST_CONTEXT) require("../runners/node-test.js");

module.exports = { step, tool };
