// Gives a vitest file and each of its tests a scope.
import { createRequire } from "node:module";
import path from "node:path";
import * as vitest from "vitest";

// vitest would run an imported file through its own transforms and mocks.
const require = createRequire(import.meta.url);
const { fileName, testName } = /** @type {typeof import("../lib/names.js")} */ (require("../lib/names.js"));
const { join } = /** @type {typeof import("../lib/session.js")} */ (require("../lib/session.js"));
const { SharedFixtures } = /** @type {typeof import("./fixtures.js")} */ (require("./fixtures.js"));
const { callerFiles, hasOnly } = /** @type {typeof import("./shared.js")} */ (require("./shared.js"));

/** @typedef {import("../lib/session.js").Scope} Scope */

/** They came with vitest 4.1. */
const hasAroundHooks = Boolean(vitest.aroundEach);
/** Before those, a test's function is wrapped instead. Vite must not look for this module in later versions. */
const olderModule = "vitest/suite";
/** @type {{getFn(task: object): () => unknown, setFn(task: object, fn: () => unknown): void} | undefined} */
const olderApi = hasAroundHooks ? undefined : await import(/* @vite-ignore */ olderModule);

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
  const file = session.start(name, { shared: true });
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

  /** @type {(scope: Scope, task: any) => void} */
  const finish = (scope, task) => {
    const misses = session.end(scope, outcomeOf(task));
    if (!misses) return;
    // A miss is never the failure that test.fails expects, nor a reason to skip.
    task.fails = false;
    task.result.pending = false;
    throw misses;
  };

  vitest.beforeEach(({ task, onTestFinished }) => {
    const concurrent = Boolean(isConcurrent(task));
    if (concurrent && hasAroundHooks) return;
    const scope = session.start(nameOf(task), { parent: scopeAround(task), concurrent });
    onTestFinished(() => finish(scope, task));
    if (concurrent && olderApi) {
      const body = olderApi.getFn(task);
      olderApi.setFn(task, () => session.inScope(scope, body));
      onTestFinished(() => olderApi.setFn(task, body)); // a retry has a scope of its own
    }
  });

  vitest.aroundEach?.(async (run, { task }) => {
    if (!isConcurrent(task)) return run();
    const scope = session.start(nameOf(task), { parent: scopeAround(task), concurrent: true });
    await session.inScope(scope, run).finally(() => finish(scope, task));
  });

  /** @type {(scope: Scope, suite: any) => void} */
  const finishSetUp = (scope, suite) => {
    const misses = session.end(scope, setUpOutcome(worker, suite));
    if (misses) throw misses;
  };

  /** @type {(suite: any) => void} */
  const watchGroup = (suite) => {
    const hooks = /** @type {any} */ (vitest.TestRunner.getSuiteHooks(suite));
    if (hooks.beforeAll.length + hooks.afterAll.length + hooks.aroundAll.length === 0) return;
    hooks.aroundAll.unshift(async (/** @type {() => Promise<void>} */ run) => {
      const scope = session.start(nameOf(suite), { parent: scopeAround(suite), shared: true, concurrent: isConcurrent(suite) });
      groups.set(suite, scope);
      await session.inScope(scope, run).finally(() => finishSetUp(scope, suite));
    });
  };

  if (hasAroundHooks && !copied) watchFixtures(session, worker, name);

  vitest.beforeAll(() => {
    const root = worker.current.file;
    // In the copied file's recordings, a describe block's set-up is its file's.
    if (hasAroundHooks && !copied) flatten(root).filter((task) => task.tasks && task !== root).forEach(watchGroup);
    return () => finishSetUp(file, root); // a clean-up runs after every afterAll, in whichever order those run
  });
}

/**
 * Gives scopes to the fixtures of test.extend that last for a file or a worker.
 *
 * @param {import("../lib/session.js").Session} session
 * @param {any} worker
 * @param {string} testFile the name of the running file
 */
function watchFixtures(session, worker, testFile) {
  const test = /** @type {any} */ (vitest.test);
  const registry = Object.getOwnPropertySymbols(test).map((key) => test[key]?.getFixtures?.()).find(Boolean);
  if (!registry?.parseUserFixtures) throw new Error("retake: this version of vitest is not supported; see retake's docs/typescript.md");
  // Without isolation, the class and the fixtures outlive the file.
  const prototype = Object.getPrototypeOf(registry);
  const parse = (prototype[Symbol.for("retake.parse")] ??= prototype.parseUserFixtures);
  const running = Object.assign((prototype[Symbol.for("retake.file")] ??= {}), { worker, testFile });
  const shared = new SharedFixtures(session);

  prototype.parseUserFixtures = function (/** @type {unknown} */ runner, /** @type {object} */ definitions, /** @type {unknown[]} */ ...rest) {
    const all = parse.call(this, runner, definitions, ...rest);
    const file = callerFiles(prototype.parseUserFixtures).find((caller) => !caller.includes("node_modules") && path.isAbsolute(caller));
    for (const item of Object.keys(definitions).map((key) => all.get(key))) {
      const fixture = item.value;
      if (item.scope === "test" || typeof fixture !== "function") continue;
      const name = shared.define(item.name, fileName(session.root, file ?? worker.filepath));
      const lastsOneFile = item.scope === "file" || worker.config.isolate;
      item.value = (/** @type {Parameters<import("./fixtures.js").Fixture>} */ ...args) => {
        const success = setUpOutcome(running.worker, running.worker.current.file);
        return shared.run(lastsOneFile ? `${running.testFile} > ${name}` : name, success, fixture, args);
      };
    }
    return all;
  };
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
 * @returns {any[]}
 */
function flatten(task) {
  return [task, ...(task.tasks ?? []).flatMap(flatten)];
}

/**
 * @param {any} task
 * @returns {boolean}
 */
function isConcurrent(task) {
  return Boolean(task) && (task.concurrent || isConcurrent(task.suite));
}

/**
 * @param {any} task
 * @returns {import("../lib/session.js").Outcome}
 */
function outcomeOf({ result, fails }) {
  if (result.pending || result.state === "skip") return "skipped";
  return (result.state === "pass") === !fails ? "passed" : "failed";
}

/**
 * Set-up replaces its recordings only if no test is filtered out, since those depend on the old ones.
 *
 * @param {any} worker
 * @param {any} suite the file or the describe block that has the set-up
 * @returns {import("../lib/session.js").Outcome}
 */
function setUpOutcome({ config, ctx, filepath }, suite) {
  const tasks = flatten(suite);
  if (tasks.some((task) => task.tasks && task.result?.errors?.length)) return "failed";
  const skipped = tasks.filter((task) => task.mode === "skip");
  if (skipped.length === 0) return "passed";

  // vitest marks a test that is filtered out like one that the file itself skips.
  const filtered = [config, ...ctx.files].some((asked) => asked.testNamePattern || asked.testLocations?.length || asked.testIds || asked.tagsFilter || asked.testTagsFilter);
  return filtered || hasOnly(filepath) || skipped.some((task) => task.tasks) ? "skipped" : "passed";
}
