// Gives scopes to the fixtures of vitest's test.extend that last for a file or a worker.
import { createRequire } from "node:module";
import path from "node:path";
import * as vitest from "vitest";
import { olderHooks } from "./vitest-hooks.mjs";
import { leavesOut } from "./vitest-tasks.mjs";

// vitest would run an imported file through its own transforms and mocks.
const require = createRequire(import.meta.url);
const { fileName } = /** @type {typeof import("../lib/names.js")} */ (require("../lib/names.js"));
const { SharedFixtures } = /** @type {typeof import("./fixtures.js")} */ (require("./fixtures.js"));
const { callerFiles } = /** @type {typeof import("./shared.js")} */ (require("./shared.js"));

/**
 * @typedef {import("./fixtures.js").Fixture} Fixture
 * @typedef {{name: string, scope?: string, value: any}} Definition
 * @typedef {(definition: Definition, via: Function) => any} Watch returns the value to use in place of
 * the definition's. via is the running function that the project has called.
 */

// Without isolation, vitest's objects and the fixtures outlive the file, so these are kept on them.
const original = Symbol.for("retake.original");
const runningFile = Symbol.for("retake.file");

/**
 * @param {import("../lib/session.js").Session} session
 * @param {any} worker vitest's state
 * @param {string} testFile the name of the running file
 */
export function watchFixtures(session, worker, testFile) {
  const test = /** @type {any} */ (vitest.test);
  const running = Object.assign((test[runningFile] ??= {}), { worker, testFile });
  const shared = new SharedFixtures(session);

  /** @type {Watch} */
  const watch = ({ name, scope = "test", value }, via) => {
    if (scope === "test" || typeof value !== "function") return value;
    const file = callerFiles(via).find((caller) => !caller.includes("node_modules") && path.isAbsolute(caller));
    const title = shared.define(name, fileName(session.root, file ?? worker.filepath));
    const lastsOneFile = scope === "file" || worker.config.isolate;
    const watched = (/** @type {Parameters<Fixture>} */ ...args) => {
      const filtered = leavesOut(running.worker, running.worker.current.file) || (!lastsOneFile && Boolean(process.env.RETAKE_FILTERED));
      return shared.run(lastsOneFile ? `${running.testFile} > ${title}` : title, filtered, value, args);
    };
    watched.toString = () => value.toString(); // vitest reads a fixture's needs from its source
    return watched;
  };
  if (olderHooks) watchExtend(test, watch);
  else watchRegistry(test, watch);
}

/**
 * From 4.1, every form of definition passes through one class.
 *
 * @type {(test: any, watch: Watch) => void}
 */
function watchRegistry(test, watch) {
  const registry = Object.getOwnPropertySymbols(test).map((key) => test[key]?.getFixtures?.()).find(Boolean);
  if (!registry?.parseUserFixtures) throw new Error("retake: this version of vitest is not supported; see retake's docs/typescript.md");
  const prototype = Object.getPrototypeOf(registry);
  const parse = (prototype[original] ??= prototype.parseUserFixtures);
  prototype.parseUserFixtures = function (/** @type {unknown} */ runner, /** @type {object} */ definitions, /** @type {unknown[]} */ ...rest) {
    const all = parse.call(this, runner, definitions, ...rest);
    for (const item of Object.keys(definitions).map((key) => all.get(key))) item.value = watch(item, prototype.parseUserFixtures);
    return all;
  };
}

/**
 * Before that, a shared fixture is a pair of a function and its options, given to `extend`.
 *
 * @type {(test: any, watch: Watch) => any}
 */
function watchExtend(test, watch) {
  const extend = (test[original] ??= test.extend);
  test.extend = function watchedExtend(/** @type {object} */ definitions) {
    const watched = Object.entries(definitions).map(([name, definition]) => {
      if (!Array.isArray(definition) || !definition[1]?.scope) return [name, definition];
      const [value, options] = definition;
      return [name, [watch({ name, scope: options.scope, value }, watchedExtend), options]];
    });
    return watchExtend(extend.call(this, Object.fromEntries(watched)), watch);
  };
  test.fn.extend = test.extend; // test.concurrent and the like copy theirs from there
  return test;
}
