// Starts retake for Playwright Test, and gives each test a scope. Playwright loads its
// configuration in the main process and again in each worker.
"use strict";

const path = require("node:path");
const { fileName, testName } = require("../lib/names.js");
const { join } = require("../lib/session.js");
const { scriptIs, start } = require("../lib/start.js");
const { SharedFixtures } = require("./fixtures.js");
const { callerFiles, letBackgroundWorkStart } = require("./shared.js");

/** Matches an argument that picks only some of a file's tests. */
const filters = /^(-[gG]|--(grep|last-failed|shard|test-list|ui)\b|test-server$)|:\d+$/;

/** Matches an option that is followed by its value. */
const takesValue = /^(?!--(fail-on-flaky-tests|forbid-only|fully-parallel|headed|ignore-snapshots|no-deps|pass-with-no-tests|quiet)$|-[x-]$)-[^=]+$/;

/**
 * Reports whether the arguments of `playwright test` leave out some of the files.
 *
 * @param {string[]} args
 * @param {any} config
 * @param {string} folder the configuration's
 */
function picksFiles(args, config, folder) {
  if (args.some((arg) => arg.startsWith("--only-changed"))) return true;
  const picks = args.filter((arg, at) => !arg.startsWith("-") && (/\.(spec|test)\b/.test(arg) || !takesValue.test(args[at - 1] ?? "")));
  const isPicked = (/** @type {{testDir?: string}} */ { testDir = config.testDir ?? "." }) => {
    const tests = path.resolve(folder, testDir) + path.sep;
    return picks.some((pick) => tests.startsWith(path.resolve(pick) + path.sep));
  };
  return picks.length > 0 && !(config.projects ?? [config]).every(isPicked);
}

/** @type {typeof import("../types/runner.js").withRetake} */
function withRetake(/** @type {any} */ config) {
  const folder = path.dirname(callerFiles(withRetake)[0]);
  start(folder, scriptIs(/\/(@playwright\/test|playwright)\/cli\.js$/) && process.argv[2] === "test");
  const session = join();
  if (!session) return config;
  // Workers do not see the command line.
  if (process.env.TEST_WORKER_INDEX !== undefined) extendTest(session);
  else if (process.argv.some((arg) => filters.test(arg))) process.env.RETAKE_FILTERED = "tests";
  else if (picksFiles(process.argv.slice(3), config, folder)) process.env.RETAKE_FILTERED = "files";

  // A server that is running already was not started under retake, and would call live services.
  const servers = [config.webServer ?? []].flat().map((server) => ({ ...server, reuseExistingServer: false }));
  // A shared server's requests can be told to be one test's only while no other test is running.
  const workers = servers.length && session.mode !== "replay" ? 1 : config.workers;
  return { ...config, workers, webServer: Array.isArray(config.webServer) ? servers : servers[0] };
}

/**
 * Adds fixtures to the `test` that test files import from Playwright itself, so that they need no edit.
 *
 * @param {import("../lib/session.js").Session} session
 */
function extendTest(session) {
  const { test } = require(require.resolve("playwright/test", { paths: [require.main?.path ?? process.cwd()] }));
  const type = Object.getOwnPropertySymbols(test).map((key) => test[key]).find((value) => Array.isArray(value?.fixtures));
  if (!type?._currentSuite) throw new Error("retake: this version of Playwright Test is not supported; see retake's docs/typescript.md");
  /** @type {WeakMap<object, string[]>} */
  const hookNames = new WeakMap();
  /** The files and describe blocks that this worker has loaded. */
  const suites = new Set();
  // One `only` leaves out the other tests of every file.
  const picksTests = () => process.env.RETAKE_FILTERED === "tests" || [...suites].some((suite) => suite._getOnlyItems().length > 0);

  const fixtures = {
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    retakeScope: [async (/** @type {object} */ {}, /** @type {() => Promise<void>} */ use, /** @type {any} */ info) => {
      // A beforeAll or afterAll runs in each worker that needs it, so each has a scope of its own.
      const hook = hookNames.get(info._timeoutManager._running?.runnable.location);
      const titles = hook ?? info.titlePath.slice(1);
      const name = titles.reduce((/** @type {string} */ parent, /** @type {string} */ title) => testName(parent, title), projectOf(info) + fileName(session.root, info.file));
      const errorsBefore = info.errors.length;
      const scope = session.start(name, { shared: Boolean(hook) });
      if (hook && picksTests()) session.pin(scope);
      await use();
      await letBackgroundWorkStart();
      const passed = hook ? info.errors.length === errorsBefore : info.status === info.expectedStatus;
      const success = info.status === "failed" && !hook ? "xfailed" : "passed";
      const misses = session.end(scope, info.status === "skipped" ? "skipped" : passed ? success : "failed");
      if (!misses) return;
      info.expectedStatus = "passed"; // a miss is never the failure that test.fail expects
      throw misses;
    }, { auto: "all-hooks-included", box: true }],

    // Pages and the request fixture use these options. retake itself checks the live server's certificate.
    _combinedContextOptions: [async (/** @type {any} */ { _combinedContextOptions }, /** @type {Function} */ use) => {
      await use({ ..._combinedContextOptions, proxy: proxyOption(), ignoreHTTPSErrors: true });
    }, { box: true }],
  };
  const layer = { fixtures, location: { file: __filename, line: 1, column: 1 } };
  const depth = type.fixtures.length;
  const shared = new SharedFixtures(session);
  const watched = new WeakSet([layer]);

  // Each test and hook is declared through this method, also on a `test` that the project has extended.
  const prototype = Object.getPrototypeOf(type);
  const { _currentSuite } = prototype;
  prototype._currentSuite = function (/** @type {object} */ location, /** @type {string} */ call) {
    if (!this.fixtures.some((/** @type {any} */ own) => own.fixtures.retakeScope)) this.fixtures.splice(depth, 0, layer);
    for (const own of this.fixtures.slice(depth).filter((/** @type {any} */ own) => !watched.has(own))) {
      watched.add(own);
      own.fixtures = withWorkerScopes(shared, own.fixtures, fileName(session.root, own.location.file), picksTests);
    }
    const suite = _currentSuite.call(this, location, call);
    if (suite) suites.add(suite);
    const hook = /^test\.(beforeAll|afterAll)\(/.exec(call)?.[1];
    if (suite && hook) {
      const twins = suite._hooks.filter((/** @type {any} */ other) => other.type === hook).length;
      hookNames.set(location, [...suite.titlePath().slice(1), `${hook} hook${twins ? ` #${twins + 1}` : ""}`]);
    }
    return suite;
  };
}

/**
 * Returns a project's fixtures, of which those that last for a worker run in scopes of their own.
 *
 * @param {SharedFixtures} shared
 * @param {Record<string, unknown>} fixtures
 * @param {string} file the name of the file that defines them
 * @param {() => boolean} picksTests whether the run leaves out some of a file's tests
 */
function withWorkerScopes(shared, fixtures, file, picksTests) {
  return Object.fromEntries(Object.entries(fixtures).map(([key, definition]) => {
    const [fixture, ...options] = Array.isArray(definition) ? definition : [definition];
    if (typeof fixture !== "function") return [key, definition];
    const name = shared.define(key, file);
    /** @type {import("./fixtures.js").Fixture} */
    const run = (needs, use, info) => {
      if (info.testId) return fixture(needs, use, info);
      const filtered = process.env.RETAKE_FILTERED === "files" || picksTests();
      return shared.run(projectOf(info) + name, filtered, fixture, [needs, use, info]);
    };
    run.toString = () => fixture.toString(); // Playwright reads a fixture's needs from its source
    return [key, Array.isArray(definition) ? [run, ...options] : run];
  }));
}

/** @param {{project: {name: string}}} info */
function projectOf({ project }) {
  return project.name && `[${project.name}] `;
}

function proxyOption() {
  const { origin, username, password } = new URL(String(process.env.RETAKE_PROXY));
  return { server: origin, bypass: process.env.NO_PROXY, ...(password && { username, password: decodeURIComponent(password) }) };
}

module.exports = { withRetake };
