// Gives every vitest project the set-up file. A global set-up sees them all, where
// a setting would reach only those that extend the root's.
import path from "node:path";
import { fileURLToPath } from "node:url";

const packageFolder = path.resolve(fileURLToPath(import.meta.url), "../..").replaceAll(path.sep, "/");
const setupFile = `${packageFolder}/runners/vitest-setup.mts`;

/** @typedef {{config: any, vite?: any}} Project */

/** @param {Project & {vitest?: {projects: Project[], filenamePattern?: string[]}}} root vitest 2 gives only its config */
export default function addSetupFile(root) {
  if (!process.env.RETAKE_CONTROL) return;
  // Workers do not see the command line.
  if (root.vitest?.filenamePattern?.length) process.env.RETAKE_FILTERED = "files";
  for (const { config, vite } of root.vitest?.projects ?? [root]) {
    if (config.browser?.enabled || config.setupFiles.includes(setupFile)) continue;
    config.setupFiles.unshift(setupFile);
    vite?.config.server.fs.allow.push(packageFolder); // for jsdom, Vite loads nothing else from outside the workspace
  }
}
