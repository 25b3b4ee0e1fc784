// Reads vitest's tree of files, describe blocks and tests.
import { createRequire } from "node:module";

const { hasOnly } = /** @type {typeof import("./shared.js")} */ (createRequire(import.meta.url)("./shared.js"));

/**
 * @param {any} task
 * @returns {any[]}
 */
export function flatten(task) {
  return [task, ...(task.tasks ?? []).flatMap(flatten)];
}

/**
 * Reports whether the run leaves out a test of a file or of a describe block.
 *
 * @param {any} worker vitest's state
 * @param {any} suite
 */
export function leavesOut(worker, suite) {
  // vitest marks a test that is filtered out like one that the file itself skips.
  return flatten(suite).some((task) => task.mode === "skip") && picksTests(worker);
}

/**
 * Reports whether a filter or an `only` applies to the tests of the running file.
 *
 * @param {any} worker vitest's state
 */
export function picksTests({ config, ctx, filepath }) {
  const isFilter = (/** @type {any} */ asked) => asked.testNamePattern || asked.testLocations?.length || asked.testIds || asked.tagsFilter || asked.testTagsFilter;
  return [config, ...ctx.files].some(isFilter) || hasOnly(filepath);
}
