// What the runners share.
"use strict";

const fs = require("node:fs");

/**
 * Applies edit to a configuration that is an object, a promise of one, or a function that returns either.
 *
 * @param {any} config
 * @param {(config: any) => object} edit
 * @returns {any}
 */
function editConfig(config, edit) {
  if (typeof config === "function") return (/** @type {unknown[]} */ ...args) => editConfig(config(...args), edit);
  return typeof config?.then === "function" ? config.then(edit) : edit(config ?? {});
}

/**
 * Reports whether a test file may pick some of its own tests, as with test.only.
 *
 * @param {string} file
 */
function hasOnly(file) {
  return /\.only\b|\bonly:/.test(fs.readFileSync(file, "utf8"));
}

module.exports = { editConfig, hasOnly };
