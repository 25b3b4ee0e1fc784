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
export function leavesOut({ config, ctx, filepath }, suite) {
  const skipped = flatten(suite).filter((task) => task.mode === "skip");
  if (skipped.length === 0) return false;

  // vitest marks a test that is filtered out like one that the file itself skips.
  const filtered = [config, ...ctx.files].some((asked) => asked.testNamePattern || asked.testLocations?.length || asked.testIds || asked.tagsFilter || asked.testTagsFilter);
  return filtered || hasOnly(filepath);
}
