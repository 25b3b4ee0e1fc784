#!/usr/bin/env node
// Runs the retake program, for `npx retake` and npm scripts.
"use strict";

const { findBinary } = require("../lib/binary.js");
const { handOver } = require("../lib/start.js");

try {
  handOver(findBinary(), process.argv.slice(2));
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exit(1);
}
