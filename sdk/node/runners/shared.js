// What the runners share.
"use strict";

const fs = require("node:fs");
const { setImmediate } = require("node:timers/promises"); // a test may fake it later
const { fileURLToPath } = require("node:url");

/**
 * Returns the paths of the files whose code has led to the running call of fn, the nearest first.
 *
 * @param {Function} fn
 */
function callerFiles(fn) {
  const { prepareStackTrace } = Error;
  const trace = { stack: /** @type {NodeJS.CallSite[]} */ ([]) };
  Error.prepareStackTrace = (_, sites) => sites;
  Error.captureStackTrace(trace, fn);
  const files = trace.stack.flatMap((site) => site.getFileName() || []);
  Error.prepareStackTrace = prepareStackTrace;
  return files.map((file) => (file.startsWith("file:") ? fileURLToPath(file) : file));
}

/**
 * Applies edit to a configuration that is an object, a promise of one, or a function that returns either.
 *
 * @param {any} config
 * @param {(config: any) => object} edit
 * @returns {any}
 */
function editConfig(config, edit) {
  if (typeof config === "function") return (/** @type {unknown[]} */ ...args) => editConfig(config(...args), edit);
  return typeof config?.then === "function" ? config.then(edit) : edit(config ?? {});
}

/**
 * Reports whether a test file may pick some of its own tests, with test.only or the option `only`.
 *
 * @param {string} file
 */
function hasOnly(file) {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return false; // Node also runs a folder, or a name with no extension
  return /^(?!\s*\/\/).*(\.only\s*[.(]|[{,]\s*only\s*:)|^\s*only: *true/m.test(fs.readFileSync(file, "utf8"));
}

/**
 * Lets the work that a test has started and not waited for get as far as its request, as an
 * agent's memory does with a thread's title. Otherwise that would count as the next test's.
 */
function letBackgroundWorkStart() {
  return setImmediate();
}

module.exports = { callerFiles, editConfig, hasOnly, letBackgroundWorkStart };
