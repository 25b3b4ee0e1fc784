// Finds the retake program.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const name = process.platform === "win32" ? "retake.exe" : "retake";

/** Returns the path of the program that was installed with this package, or else of the one on PATH. */
function findBinary() {
  const own = `@retake/retake-${process.platform}-${process.arch}`;
  const folders = [
    ...(createRequire(__filename).resolve.paths(own) ?? []).map((modules) => path.join(modules, own, "bin")),
    ...(process.env.PATH ?? "").split(path.delimiter).filter(Boolean),
  ];
  const found = folders.map((folder) => path.resolve(folder, name)).find((file) => fs.existsSync(file) && !isLauncher(file));
  if (!found) throw new Error(`retake: cannot find the retake program; install ${own}, or put retake on PATH`);
  return found;
}

/**
 * Package managers put bin/retake.js on PATH, which would start itself for ever.
 *
 * @param {string} file
 */
function isLauncher(file) {
  return path.basename(path.dirname(file)) === ".bin" || fs.realpathSync(file).endsWith(".js");
}

module.exports = { findBinary };
