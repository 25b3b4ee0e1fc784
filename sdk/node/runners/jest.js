// Sets jest up through two settings that projects rarely use, so that their own
// preset, environment and global set-up stay as they are.
"use strict";

const path = require("node:path");
const { editConfig } = require("./shared.js");

const settings = {
  testSequencer: path.join(__dirname, "jest-sequencer.js"),
  testRunner: path.join(__dirname, "jest-runner.js"),
};

/** @type {typeof import("../types/runner.js").withRetake} */
function withRetake(config) {
  return editConfig(config, (own) => {
    const taken = Object.keys(settings).find((key) => own[key]);
    if (taken) throw new Error(`retake: jest's ${taken} is set already; see "jest" in retake's docs/typescript.md`);
    return { ...own, ...settings };
  });
}

/**
 * Loads one of jest's own packages, from beside the jest that is running.
 *
 * @param {string} name
 */
function fromJest(name) {
  const loaded = require(require.resolve(name, { paths: [require.main?.path ?? process.cwd(), process.cwd()] }));
  return loaded.default ?? loaded;
}

module.exports = { fromJest, settings, withRetake };
