// jest's usual sequencer, which also starts retake. jest makes it in its main
// process, before it loads a global set-up or a test.
"use strict";

const { scriptIs, start } = require("../lib/start.js");
const { fromJest, settings } = require("./jest.js");

module.exports = class Sequencer extends fromJest("@jest/test-sequencer") {
  /** @param {{contexts: {config: any}[], globalConfig: any}} options */
  constructor(options) {
    super(options);
    start(options.globalConfig.rootDir, scriptIs(/\/jest(-cli)?\/bin\/jest(\.js)?$/));
    // Each of jest's `projects` has settings of its own.
    for (const context of options.contexts) {
      if (context.config.testRunner.includes("jest-circus")) context.config = { ...context.config, testRunner: settings.testRunner };
    }
  }
};
