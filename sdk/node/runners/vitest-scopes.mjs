// Gives a vitest file and each of its tests a scope.
import { createRequire } from "node:module";
import path from "node:path";
import * as vitest from "vitest";
import { watchFixtures } from "./vitest-fixtures.mjs";
import { aroundHooks, olderHooks } from "./vitest-hooks.mjs";
import { flatten, leavesOut, picksTests } from "./vitest-tasks.mjs";

// vitest would run an imported file through its own transforms and mocks.
const require = createRequire(import.meta.url);
const { fileName, testName } = /** @type {typeof import("../lib/names.js")} */ (require("../lib/names.js"));
const { join } = /** @type {typeof import("../lib/session.js")} */ (require("../lib/session.js"));
const { letBackgroundWorkStart } = /** @type {typeof import("./shared.js")} */ (require("./shared.js"));

/** @typedef {import("../lib/session.js").Scope} Scope */

export function watchRunningFile() {
  const session = join();
  if (session) watchFile(session, /** @type {any} */ (globalThis).__vitest_worker__);
}

/**
 * @param {import("../lib/session.js").Session} session
 * @param {any} worker vitest's state
 */
function watchFile(session, worker) {
  // The set-up file that retake once copied into projects names tests from its own folder.
  const copied = worker.config.setupFiles.find((/** @type {string} */ file) => file.endsWith("/retake.setup.mjs"));
  const name = fileName(copied ? path.dirname(copied) : session.root, worker.filepath);
  const file = session.start(name, { shared: true, partial: Boolean(copied) });
  file.pinsOnUse = picksTests(worker);
  ifSkippedOrFailed(worker, () => {
    const misses = file.ended ? undefined : session.end(file, "skipped");
    if (misses) console.error(misses.message);
  });

  /**
   * The describe blocks that have started and have set-up.
   *
   * @type {Map<object, Scope>}
   */
  const groups = new Map();

  /** @type {(task: any) => Scope} */
  const scopeAround = ({ suite }) => (suite ? groups.get(suite) ?? scopeAround(suite) : file);

  /** @type {(task: any) => string} */
  const nameOf = (task) => {
    const parent = task.suite ?? task.file;
    const isEarlierTwin = (/** @type {any} */ other) => other.name === task.name && other.id.localeCompare(task.id, "en", { numeric: true }) < 0;
    return testName(parent === task.file ? name : nameOf(parent), task.name, parent.tasks.filter(isEarlierTwin).length, copied && String);
  };

  /** @type {(scope: Scope, task: any) => Promise<void>} */
  const finishTest = async (scope, task) => {
    await letBackgroundWorkStart();
    const misses = session.end(scope, outcomeOf(task));
    if (!misses) return;
    // A miss is never the failure that test.fails expects, nor a reason to skip.
    task.fails = false;
    task.result.pending = false;
    throw misses;
  };

  /** @type {(task: any) => Scope} */
  const startTest = (task) => session.start(nameOf(task), { parent: scopeAround(task), concurrent: isConcurrent(task) });

  /** @type {(suite: any) => Scope} */
  const startGroup = (suite) => {
    const scope = session.start(nameOf(suite), { parent: scopeAround(suite), shared: true, concurrent: isConcurrent(suite) });
    if (leavesOut(worker, suite)) session.pin(scope);
    groups.set(suite, scope);
    return scope;
  };

  /** @type {(scope: Scope, suite: any, threw?: boolean) => void} */
  const finishSetUp = (scope, suite, threw) => {
    const failed = threw || flatten(suite).some((task) => task.tasks && task.result?.errors?.length);
    const misses = session.end(scope, failed ? "failed" : "passed");
    if (misses) throw misses;
  };

  const hooks = olderHooks?.(session) ?? aroundHooks(session);
  vitest.beforeEach(({ task, onTestFinished }) => {
    if (isConcurrent(task)) return;
    const scope = startTest(task);
    onTestFinished(() => finishTest(scope, task));
  });
  hooks.aroundTests(isConcurrent, startTest, finishTest);

  // In the copied file's recordings, fixtures and a describe block's set-up have no scopes of their own.
  if (!copied) watchFixtures(session, worker, name);

  vitest.beforeAll(() => {
    const root = worker.current.file;
    file.pinsOnUse = false;
    if (leavesOut(worker, root)) session.pin(file);
    for (const suite of flatten(root).filter((task) => task.tasks)) {
      hooks.watchEachHooks?.(suite);
      if (suite !== root && !copied) hooks.aroundGroup(suite, startGroup, finishSetUp);
    }
    return () => finishSetUp(file, root); // a clean-up runs after every afterAll, in whichever order those run
  });
}

/**
 * Calls back if the file fails, or all of its tests are skipped. vitest may then run
 * no clean-up, but it still makes the file the worker's current task.
 *
 * @param {any} worker
 * @param {() => void} callback
 */
function ifSkippedOrFailed(worker, callback) {
  let { current } = worker;
  Object.defineProperty(worker, "current", {
    configurable: true,
    get: () => current,
    set(task) {
      current = task;
      if (task?.filepath && (["skip", "todo"].includes(task.mode) || task.result?.state === "fail")) callback();
    },
  });
}

/**
 * @param {any} task
 * @returns {boolean}
 */
function isConcurrent(task) {
  return Boolean(task && (task.concurrent || isConcurrent(task.suite)));
}

/**
 * @param {any} task
 * @returns {import("../lib/session.js").Outcome}
 */
function outcomeOf({ result, fails }) {
  if (result.pending || result.state === "skip") return "skipped";
  if (fails) return result.state === "pass" ? "failed" : "xfailed"; // vitest has yet to turn the verdict round
  return result.state === "pass" ? "passed" : "failed";
}
