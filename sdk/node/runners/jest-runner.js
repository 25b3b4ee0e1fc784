// jest's usual test runner, which also gives a file and each of its tests a scope.
// It runs outside the file's sandbox, whatever the environment.
"use strict";

const { fileName, testName } = require("../lib/names.js");
const { join } = require("../lib/session.js");
const { start } = require("../lib/start.js");
const { fromJest } = require("./jest.js");
const { hasOnly, letBackgroundWorkStart } = require("./shared.js");

/** @typedef {import("../lib/session.js").Scope} Scope */

const circus = fromJest("jest-circus/runner");

const isSetUp = (/** @type {{type: string}} */ hook) => hook.type.endsWith("All");

/** @type {(test: any) => boolean} */
const isSkipped = (test) => test.mode === "skip" || (Boolean(test.parent) && isSkipped(test.parent));

/** @type {(test: any) => string[]} */
const titles = (test) => (test.parent ? [...titles(test.parent), test.name] : []);

/**
 * Reports whether -t or an `only` leaves out a test, or any test of a describe block.
 *
 * @type {(node: any, state: any) => boolean}
 */
function leavesOut(node, state) {
  if (node.children) return node.children.some((/** @type {any} */ child) => leavesOut(child, state));
  if (isSkipped(node) || node.mode === "todo") return false;
  return (state.hasFocusedTests && node.mode !== "only") || state.testNamePattern?.test(titles(node).join(" ")) === false;
}

/** A TestFile follows the events that jest-circus sends for one file. */
class TestFile {
  /** @type {Map<object, string>} */
  #names = new Map();
  /** @type {Map<any, Scope>} */
  #running = new Map();
  /** @type {any} */
  #expect;
  /**
   * The file, and the describe blocks in it that are running and have set-up, the innermost last.
   *
   * @type {{block?: object, scope: Scope, outcome: import("../lib/session.js").Outcome}[]}
   */
  #groups;

  /**
   * @param {import("../lib/session.js").Session} session
   * @param {string} path
   */
  constructor(session, path) {
    this.session = session;
    this.name = fileName(session.root, path);
    this.scope = session.start(this.name, { shared: true });
    this.#groups = [{ scope: this.scope, outcome: "passed" }];
  }

  /**
   * @param {any} event
   * @param {any} state
   */
  handle({ name, test, hook, describeBlock, runtimeGlobals }, state) {
    const group = this.#groups[this.#groups.length - 1];
    switch (name) {
      case "setup":
        this.#expect = runtimeGlobals.expect;
        break;
      case "run_start":
        this.#prepare(state.rootDescribeBlock, this.name);
        this.scope.pinsOnUse = false;
        if (leavesOut(state.rootDescribeBlock, state)) this.session.pin(this.scope);
        break;
      case "run_describe_start":
        if (describeBlock.parent && describeBlock.hooks.some(isSetUp)) {
          const scope = this.session.start(String(this.#names.get(describeBlock)), { parent: group.scope, shared: true });
          if (leavesOut(describeBlock, state)) this.session.pin(scope);
          this.#groups.push({ block: describeBlock, scope, outcome: describeBlock.mode === "skip" ? "skipped" : "passed" });
        }
        break;
      case "test_started":
        this.#scopeOf(test);
        break;
      case "test_done":
        this.#end(test);
        break;
      case "hook_failure":
        if (isSetUp(hook)) group.outcome = "failed";
        break;
      case "run_describe_finish":
      case "run_finish":
        if (describeBlock === group.block) {
          const misses = this.session.end(group.scope, group.outcome);
          if (misses) state.unhandledErrors.push(misses);
          this.#groups.pop();
        }
    }
  }

  /**
   * Names the tests before jest shuffles them.
   *
   * @param {any} block
   * @param {string} name
   */
  #prepare(block, name) {
    const twins = new Map();
    for (const child of block.children) {
      const childName = testName(name, child.name, twins.get(child.name));
      twins.set(child.name, (twins.get(child.name) ?? 0) + 1);
      this.#names.set(child, childName);
      if (child.children) this.#prepare(child, childName);
      // jest 29 calls a concurrent test before it says that the test has started.
      if (child.concurrent) child.fn = this.#inScope(child.fn, () => this.#scopeOf(child));
    }
    for (const hook of block.hooks) {
      if (!isSetUp(hook)) hook.fn = this.#inScope(hook.fn, () => this.#concurrentScope());
    }
  }

  /**
   * A proxy keeps the function's length, by which jest knows that it takes `done`.
   *
   * @param {Function} fn
   * @param {() => Scope | undefined} scope
   */
  #inScope(fn, scope) {
    return new Proxy(fn, { apply: (_, self, args) => this.session.inScope(scope(), () => Reflect.apply(fn, self, args)) });
  }

  /** Returns the scope of the concurrent test for which a hook is running, if any. */
  #concurrentScope() {
    const current = this.#expect.getState().currentConcurrentTestName?.();
    return [...this.#running].find(([test]) => titles(test).join(" ") === current)?.[1];
  }

  /** @param {any} test */
  #scopeOf(test) {
    const options = { parent: this.#groups.at(-1)?.scope, concurrent: test.concurrent };
    const scope = this.#running.get(test) ?? this.session.start(String(this.#names.get(test)), options);
    this.#running.set(test, scope);
    return scope;
  }

  /** @param {any} test */
  #end(test) {
    const misses = this.session.end(this.#scopeOf(test), test.errors.length ? "failed" : test.failing ? "xfailed" : "passed");
    this.#running.delete(test);
    if (misses) test.errors.unshift(misses);
  }
}

/**
 * @param {any} globalConfig
 * @param {unknown} config
 * @param {any} environment
 * @param {unknown} runtime
 * @param {string} path
 * @param {unknown[]} rest
 */
module.exports = async function run(globalConfig, config, environment, runtime, path, ...rest) {
  const runFile = () => circus(globalConfig, config, environment, runtime, path, ...rest);
  // Where another sequencer is in use, retake starts here, after the sandbox has copied the variables.
  const before = { ...process.env };
  start(globalConfig.rootDir, false);
  const session = join();
  if (!session) return runFile();
  for (const [name, value] of Object.entries(process.env)) {
    if (before[name] !== value) environment.global.process.env[name] = value;
  }
  session.process = environment.global.process;

  const file = new TestFile(session, path);
  file.scope.pinsOnUse = Boolean(globalConfig.testNamePattern) || hasOnly(path);
  const own = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (/** @type {{name: string}} */ event, /** @type {unknown} */ state) => {
    const handle = () => {
      file.handle(event, state);
      return own?.(event, state);
    };
    return event.name === "test_done" ? letBackgroundWorkStart().then(handle) : handle(); // jest does not wait for every event
  };
  try {
    return await runFile();
  } catch (error) {
    // The file failed as it was loaded, perhaps through a miss.
    throw (!file.scope.ended && session.end(file.scope, "failed")) || error;
  }
};
