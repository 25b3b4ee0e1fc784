// This thread's part in a run: which test and which call are running.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { connect } = require("./control.js");
const { askBeforeConnecting, labelRequests, loadPreload } = require("./traffic.js");

/**
 * A Scope is a test, or set-up that tests share. While pinsOnUse is set, its first call pins it:
 * a file's top-level code runs before the runner knows which of its tests a filter leaves out.
 *
 * @typedef {{id: string, parent?: Scope, shared: boolean, concurrent: boolean, ended: boolean, pinsOnUse?: boolean}} Scope
 * @typedef {"passed" | "failed" | "xfailed" | "skipped"} Outcome
 */

class Session {
  /**
   * What the running code descends from: the id of a call or scope, and the scope that holds it.
   *
   * @type {AsyncLocalStorage<{id?: string, scope?: Scope}>}
   */
  #origin = new AsyncLocalStorage();

  /**
   * The scope that has the thread to itself. It owns what descends from no running test,
   * such as the requests of a server that beforeAll started.
   *
   * @type {Scope | undefined}
   */
  #alone;

  /** The process as the program sees it. A test runner's sandbox has one with its own variables. */
  process = process;

  /**
   * The variables as retake was last told.
   *
   * @type {NodeJS.ProcessEnv}
   */
  #told = {};

  #ask;

  /** @param {string} address */
  constructor(address) {
    this.#ask = connect(address);
    /** @type {{mode: string, root: string, askBeforeConnecting: boolean}} */
    const about = this.call("/session", {});
    this.mode = about.mode;
    this.root = about.root;
    loadPreload();
    labelRequests(() => {
      this.#tellVariables();
      return this.within();
    });
    if (about.askBeforeConnecting) askBeforeConnecting((host, port) => this.call("/connect", { host, port, within: this.within() }));
  }

  /**
   * Makes one call of the protocol.
   *
   * @param {string} path
   * @param {object} message
   */
  call(path, message) {
    this.#tellVariables();
    return this.#ask(path, message);
  }

  /** Sends the variables that have changed, since the program may have loaded a key. */
  #tellVariables() {
    const changed = Object.entries(this.process.env).filter(([name, value]) => typeof value === "string" && value !== this.#told[name]);
    if (changed.length === 0) return;
    const variables = Object.fromEntries(changed);
    this.#ask("/environment", { variables });
    Object.assign(this.#told, variables);
  }

  #current() {
    const origin = this.#origin.getStore();
    const scope = origin?.scope;
    const isOwner = scope && !scope.ended && (scope.concurrent || !scope.shared);
    if (origin && (isOwner || scope === this.#alone)) return origin;
    return { id: this.#alone?.id, scope: this.#alone };
  }

  /** Returns the id of the innermost running call, or else scope. */
  within() {
    const { id, scope } = this.#current();
    if (scope?.pinsOnUse) this.pin(scope);
    return id;
  }

  /** Returns the options for a scope that the running one waits for. */
  nesting() {
    const { scope } = this.#current();
    return { parent: scope, concurrent: scope?.concurrent };
  }

  /**
   * Runs fn, and all that it starts, as part of a step or a tool.
   *
   * @template T
   * @param {string} id
   * @param {() => T} fn
   */
  inCall(id, fn) {
    return this.#origin.run({ id, scope: this.#current().scope }, fn);
  }

  /**
   * Runs fn, and all that it starts, as part of a scope.
   *
   * @template T
   * @param {Scope | undefined} scope
   * @param {() => T} fn
   */
  inScope(scope, fn) {
    return this.#origin.run({ id: scope?.id, scope }, fn);
  }

  /**
   * Starts a scope. A concurrent one owns only what runs through inScope. A partial one
   * keeps the recordings that it does not ask for.
   *
   * @param {string} name
   * @param {{parent?: Scope, shared?: boolean, concurrent?: boolean, partial?: boolean}} options
   * @returns {Scope}
   */
  start(name, { parent, shared = false, concurrent = false, partial = false }) {
    const { id } = this.call("/scopes/start", { name, pid: process.pid, within: parent?.id, shared, partial });
    const scope = { id, parent, shared, concurrent, ended: false };
    if (!concurrent) this.#alone = scope;
    return scope;
  }

  /**
   * Has set-up keep its recordings, since the run leaves out tests that depend on them.
   *
   * @param {Scope} scope
   */
  pin(scope) {
    scope.pinsOnUse = false;
    this.call("/scopes/pin", { id: scope.id });
  }

  /**
   * Ends a scope, and returns the reports of its misses. The caller fails the test with them.
   *
   * @param {Scope} scope
   * @param {Outcome} outcome
   * @returns {Error | undefined}
   */
  end(scope, outcome) {
    scope.ended = true;
    while (this.#alone?.ended) this.#alone = this.#alone.parent;
    const { problems } = this.call("/scopes/end", { id: scope.id, outcome });
    if (!problems?.length) return undefined;
    const error = new Error(problems.join("\n\n"));
    error.stack = `Error: ${error.message}`; // the frames would be retake's, not the test's
    return error;
  }
}

// Test runners load this package anew for each file, some in a sandbox with its own
// globals. Node's own modules are the one thing that all those copies share.
const threadWide = /** @type {Record<symbol, Session | undefined>} */ (/** @type {unknown} */ (AsyncLocalStorage));
const slot = Symbol.for("retake.session.1");

/** Returns the session of the run that this process is part of, or undefined outside retake. */
function join() {
  const address = process.env.RETAKE_CONTROL;
  if (address) threadWide[slot] ??= new Session(address);
  return threadWide[slot];
}

module.exports = { Session, join };
