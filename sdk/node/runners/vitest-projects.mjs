// Gives every vitest project the set-up file. A global set-up sees them all, where
// a setting would reach only those that extend the root's.
import path from "node:path";
import { fileURLToPath } from "node:url";

const setupFile = fileURLToPath(new URL("vitest-setup.mjs", import.meta.url)).replaceAll(path.sep, "/");

/** @param {{config: any, vitest?: {projects: {config: any}[]}}} root vitest 2 gives only its config */
export default function addSetupFile(root) {
  if (!process.env.RETAKE_CONTROL) return;
  for (const { config } of root.vitest?.projects ?? [root]) {
    if (!config.browser?.enabled && !config.setupFiles.includes(setupFile)) config.setupFiles.unshift(setupFile);
  }
}
