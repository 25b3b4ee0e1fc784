// Starts retake for node:test, and gives each file and each test a scope. Node's public
// hooks cannot follow a concurrent test or see a final verdict, so this wraps its Test class.
"use strict";

const { createHook } = require("node:async_hooks");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { fileName, testName } = require("../lib/names.js");
const { join } = require("../lib/session.js");
const { start } = require("../lib/start.js");
const { hasOnly, letBackgroundWorkStart } = require("./shared.js");

/** @typedef {import("../lib/session.js").Scope} Scope */
/** @typedef {import("../lib/session.js").Outcome} Outcome */

/** A TestProcess follows the tests that run in this process. */
class TestProcess {
  /** @type {WeakMap<object, Scope>} */
  #scopes = new WeakMap();
  /** @type {Scope | undefined} */
  #file;
  /** The scopes of set-up that has failed. */
  #failed = new Set();

  /**
   * @param {import("../lib/session.js").Session} session
   * @param {string} [file] the one file that the process runs, unless tests are not isolated
   */
  constructor(session, file) {
    this.session = session;
    this.file = file;
    this.filtered = picksTests(file);
    // The file's bare name would give a folder that `node --test` takes for a test file.
    if (file) this.#startFile(`set-up of ${fileName(session.root, file)}`);
    const hook = createHook({
      init: (_id, type, _trigger, resource) => {
        if (type !== "Test") return;
        hook.disable();
        this.#wrap(Object.getPrototypeOf(resource)); // the first one is the root
      },
    }).enable();
  }

  /** @param {string} name */
  #startFile(name) {
    const scope = this.#startScope(name, { shared: true });
    this.#file = scope;
    process.on("uncaughtExceptionMonitor", () => this.#failed.add(scope));
    process.on("exit", () => {
      const misses = this.session.end(scope, this.#outcomeOfSetUp(scope));
      if (!misses) return;
      console.error(misses.message);
      process.exitCode ||= 1;
    });
  }

  /** @param {any} prototype */
  #wrap(prototype) {
    const { getRunArgs, postRun, runHook, runInAsyncScope } = prototype;
    const tests = this;
    /** @type {WeakMap<object, object>} */
    const contexts = new WeakMap();

    prototype.postRun = function (/** @type {unknown[]} */ ...args) {
      tests.#end(this);
      return postRun.apply(this, args);
    };
    // A test's context is how a beforeEach or afterEach hook is tied to the test.
    prototype.getRunArgs = function () {
      const args = getRunArgs.call(this);
      contexts.set(args.ctx, this);
      return args;
    };
    prototype.runHook = function (/** @type {string} */ type, /** @type {unknown} */ args) {
      if (type.endsWith("Each") || isTest(this) || this.hooks[type].length === 0) return runHook.call(this, type, args);
      if (this.parent && !tests.#scopes.has(this)) tests.#start(this);
      return runHook.call(this, type, args).catch((/** @type {unknown} */ error) => {
        tests.#failed.add(tests.#scopeAround(this));
        throw error;
      });
    };
    prototype.runInAsyncScope = function (/** @type {Function} */ fn, /** @type {any} */ context, /** @type {unknown[]} */ ...args) {
      const owner = contexts.get(context) ?? this;
      // A test starts with its first code, since until then it may be waiting for its parent's set-up.
      if (isTest(owner) && !owner.skipped && !tests.#scopes.has(owner)) tests.#start(owner);
      const scope = tests.#scopeAround(owner);
      const result = runInAsyncScope.call(this, () => tests.session.inScope(scope, () => fn.apply(context, args)));
      return isTest(this) && result instanceof Promise ? result.finally(letBackgroundWorkStart) : result;
    };
  }

  /**
   * @param {any} test
   * @returns {Scope | undefined}
   */
  #scopeAround(test) {
    return test ? this.#scopes.get(test) ?? this.#scopeAround(test.parent ?? test.parentTest) : this.#file;
  }

  /** @param {any} test */
  #start(test) {
    /** @type {(test: any) => boolean} */
    const isConcurrent = ({ parent }) => parent !== null && (parent.concurrency > 1 || isConcurrent(parent));
    const options = { parent: this.#scopeAround(test.parent), concurrent: isConcurrent(test), shared: !isTest(test) };
    this.#scopes.set(test, this.#startScope(this.#nameOf(test), options));
  }

  /** @type {import("../lib/session.js").Session["start"]} */
  #startScope(name, options) {
    const scope = this.session.start(name, options);
    if (scope.shared && this.filtered) this.session.pin(scope);
    return scope;
  }

  /**
   * @param {any} test
   * @returns {string}
   */
  #nameOf(test) {
    const { parent } = test;
    const file = (/** @type {any} */ top) => this.file ?? path.resolve(top.entryFile ?? top.loc.file);
    const isTwin = (/** @type {any} */ other) => other.name === test.name && (parent.parent || file(other) === file(test));
    const twins = parent.subtests.slice(0, parent.subtests.indexOf(test)).filter(isTwin).length;
    return testName(parent.parent ? this.#nameOf(parent) : fileName(this.session.root, file(test)), test.name, twins);
  }

  /** @param {any} test */
  #end(test) {
    if (test.filtered) this.filtered = true;
    const scope = this.#scopes.get(test);
    if (!scope || scope.ended) return;
    const misses = this.session.end(scope, scope.shared ? this.#outcomeOfSetUp(scope) : this.#outcomeOf(test));
    if (!misses) return;
    // Reporters expect Node's own wrapper around a test's error. A miss is never an expected failure.
    const error = Object.assign(new Error(misses.message, { cause: misses }), { code: "ERR_TEST_FAILURE", failureType: "testCodeFailure" });
    Object.assign(test, { error, passed: false, skipped: false, isTodo: false, expectFailure: false });
  }

  /**
   * @param {{passed: boolean, skipped: boolean, expectFailure?: unknown, subtests: any[]}} test
   * @returns {Outcome}
   */
  #outcomeOf({ passed, skipped, expectFailure, subtests }) {
    if (!passed || subtests.some((sub) => !sub.passed && !sub.isTodo)) return "failed";
    if (expectFailure && !skipped) return "xfailed";
    return skipped || (this.filtered && subtests.some((sub) => sub.skipped || sub.filtered)) ? "skipped" : "passed";
  }

  /**
   * @param {Scope} scope
   * @returns {Outcome}
   */
  #outcomeOfSetUp(scope) {
    if (this.#failed.has(scope)) return "failed";
    return this.filtered ? "skipped" : "passed";
  }
}

/**
 * Reports whether a filter or an `only` applies to this process's tests.
 *
 * @param {string} [file]
 */
function picksTests(file) {
  const options = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(" ")];
  if (options.some((option) => /^--test-((name|skip)-pattern(=|$)|only$)/.test(option))) return true;
  // From Node 22, `only` needs no option in a file that is run without --test.
  return file !== undefined && !process.env.NODE_TEST_CONTEXT && hasOnly(file);
}

/**
 * The root, groups and hooks are of the class Test too.
 *
 * @param {any} test
 */
function isTest(test) {
  return test.constructor.name === "Test" && test.parent !== null;
}

// A process that a test starts inherits the options that load this file, but runs no tests.
if (isMainThread && !process.env.RETAKE_TEST_FILE) {
  const file = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT ? undefined : process.argv[1];
  start(file ? path.dirname(file) : process.cwd(), true);
  const session = join();
  if (session && file) process.env.RETAKE_TEST_FILE = file;
  if (session) new TestProcess(session, file);
}
