// Gives every vitest project the set-up file. A global set-up sees them all, where
// a setting would reach only those that extend the root's.
import path from "node:path";
import { fileURLToPath } from "node:url";

const packageFolder = path.resolve(fileURLToPath(import.meta.url), "../..").replaceAll(path.sep, "/");
const setupFile = `${packageFolder}/runners/vitest-setup.mts`;

/** @typedef {{config: any, vite?: any}} Project */

/**
 * Reports whether the command line leaves out some of the test files.
 *
 * @param {any} vitest
 */
async function leavesOutFiles(vitest) {
  const { changed, cliExclude, related, shard } = vitest.config;
  if (changed || cliExclude?.length || related || shard) return true;
  if (!vitest.filenamePattern?.length) return false;
  return vitest.state.getPaths().length < new Set((await vitest.globTestSpecifications()).map((/** @type {any} */ file) => file.moduleId)).size;
}

/** @param {Project & {vitest?: {projects: Project[]}}} root vitest 2 gives only its config */
export default async function addSetupFile(root) {
  if (!process.env.RETAKE_CONTROL) return;
  // Workers do not see the command line.
  if (root.vitest && await leavesOutFiles(root.vitest)) process.env.RETAKE_FILTERED = "files";
  for (const { config, vite } of root.vitest?.projects ?? [root]) {
    if (config.browser?.enabled || config.setupFiles.includes(setupFile)) continue;
    config.setupFiles.unshift(setupFile);
    vite?.config.server.fs.allow.push(packageFolder); // for jsdom, Vite loads nothing else from outside the workspace
  }
}
