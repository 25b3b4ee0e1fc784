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
 * @param {string} parent the name of the file or the group that holds the test
 * @param {string} title
 * @param {number} twins how many tests with that title stand before it in the parent
 */
function testName(parent, title, twins = 0) {
  return `${parent} > ${title}${twins ? ` #${twins + 1}` : ""}`;
}

module.exports = { fileName, testName };
