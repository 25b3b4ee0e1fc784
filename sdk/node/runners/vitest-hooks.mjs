// Runs a concurrent test, or a describe block's set-up, inside its scope. vitest has hooks
// for that from 4.1. Before, each function that belongs to the scope is wrapped instead.
import * as vitest from "vitest";

/**
 * @typedef {import("../lib/session.js").Session} Session
 * @typedef {import("../lib/session.js").Scope} Scope
 * @typedef {(task: any) => Scope} Start
 * @typedef {(scope: Scope, task: any, threw?: boolean) => void} Finish
 * @typedef {object} Hooks
 * @property {(applies: (task: any) => boolean, start: Start, finish: Finish) => void} aroundTests
 * @property {(suite: any, start: Start, finish: Finish) => void} aroundGroup if the block has set-up
 * @property {(suite: any) => void} [watchEachHooks] ties its beforeEach and afterEach to those tests
 */

/** @type {(session: Session) => Hooks} */
export const aroundHooks = (session) => ({
  aroundTests(applies, start, finish) {
    vitest.aroundEach(async (run, { task }) => {
      if (!applies(task)) return run();
      const scope = start(task);
      await session.inScope(scope, run).finally(() => finish(scope, task));
    });
  },

  aroundGroup(suite, start, finish) {
    const hooks = /** @type {any} */ (vitest.TestRunner.getSuiteHooks(suite));
    if (hooks.beforeAll.length + hooks.afterAll.length + hooks.aroundAll.length === 0) return;
    hooks.aroundAll.unshift(async (/** @type {() => Promise<void>} */ run) => {
      const scope = start(suite);
      await session.inScope(scope, run).finally(() => finish(scope, suite));
    });
  },
});

// Vite must not look for this module in later versions.
const olderModule = "vitest/suite";
/** @type {{getFn(task: object): Function, setFn(task: object, fn: Function): void, getHooks(suite: object): Record<string, Function[]>} | undefined} */
const older = Reflect.has(vitest, "aroundEach") ? undefined : await import(/* @vite-ignore */ olderModule);

/** It is undefined from 4.1. */
export const olderHooks = older && ((/** @type {Session} */ session) => wrappingHooks(session, older));

/** @type {(session: Session, api: NonNullable<typeof older>) => Hooks} */
function wrappingHooks(session, { getFn, setFn, getHooks }) {
  /** @type {WeakMap<object, Scope>} */
  const scopes = new WeakMap();

  /**
   * Ties a hook, and the clean-up that it may return, to the scope of its first argument: a
   * test's context or a suite. A proxy keeps the time limits that vitest has noted on it.
   *
   * @type {(hook: Function, onThrow?: () => void) => Function}
   */
  const inScope = (hook, onThrow) => new Proxy(hook, {
    async apply(_, self, args) {
      const scope = scopes.get(args[0].task ?? args[0]);
      if (!scope) return Reflect.apply(hook, self, args);
      try {
        const cleanUp = await session.inScope(scope, () => Reflect.apply(hook, self, args));
        return typeof cleanUp === "function" ? () => session.inScope(scope, () => cleanUp()) : cleanUp;
      } catch (error) {
        onThrow?.();
        throw error;
      }
    },
  });

  return {
    aroundTests(applies, start, finish) {
      vitest.beforeEach(({ task, onTestFinished }) => {
        if (!applies(task)) return;
        const scope = start(task);
        const body = getFn(task);
        scopes.set(task, scope);
        setFn(task, () => session.inScope(scope, () => body()));
        onTestFinished(() => finish(scope, task));
        onTestFinished(() => setFn(task, body)); // a retry has a scope of its own
      });
    },

    watchEachHooks(suite) {
      const hooks = getHooks(suite);
      hooks.beforeEach = hooks.beforeEach.map((hook) => inScope(hook));
      hooks.afterEach = hooks.afterEach.map((hook) => inScope(hook));
    },

    aroundGroup(suite, start, finish) {
      const hooks = getHooks(suite);
      if (hooks.beforeAll.length + hooks.afterAll.length === 0) return;
      const end = (/** @type {boolean} */ threw) => {
        const scope = scopes.get(suite);
        if (scope && !scope.ended) finish(scope, suite, threw);
      };
      // vitest runs no clean-up after a hook has thrown.
      const watched = (/** @type {Function} */ hook) => inScope(hook, () => end(true));
      // Clean-ups run first to last or last to first, so the scope ends with the second of these two.
      let waiting = 2;
      const cleanUp = () => --waiting === 0 && end(false);
      const begin = () => {
        scopes.set(suite, start(suite));
        return cleanUp;
      };
      hooks.beforeAll = [begin, ...hooks.beforeAll.map(watched), () => cleanUp];
      hooks.afterAll = hooks.afterAll.map(watched);
    },
  };
}
