// Runs before each vitest file. It is TypeScript because vitest always evaluates that itself.
// It leaves a package's JavaScript to Node, which would run it once for all the files of a worker.
import { watchRunningFile } from "./vitest-scopes.mjs";

watchRunningFile();
