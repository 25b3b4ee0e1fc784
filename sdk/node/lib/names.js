// Names a test's scope alike for every runner: "tests/refund.test.ts > refunds > late order".
"use strict";

const { realpathSync } = require("node:fs");
const path = require("node:path");

/**
 * @param {string} root the project's folder
 * @param {string} file
 */
function fileName(root, file) {
  const real = path.join(realpathSync(path.dirname(file)), path.basename(file));
  return path.relative(realpathSync(root), real).replaceAll(path.sep, "/");
}

/**
 * Quotes a title that could pass for another test's: a nested one, a twin, or one with other broken characters.
 *
 * @param {string} title
 */
function distinct(title) {
  return /(^| )>( |$)| #\d+$|\p{Surrogate}/u.test(title) ? JSON.stringify(title) : title;
}

/**
 * @param {string} parent the name of the file or the group that holds the test
 * @param {string} title
 * @param {number} twins how many tests with that title stand before it in the parent
 * @param {(title: string) => string} spell
 */
function testName(parent, title, twins = 0, spell = distinct) {
  return `${parent} > ${spell(title)}${twins ? ` #${twins + 1}` : ""}`;
}

module.exports = { fileName, testName };
