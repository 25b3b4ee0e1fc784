// jest's usual sequencer, which also starts retake. jest makes it in its main
// process, before it loads a global set-up or a test.
"use strict";

const { scriptIs, start } = require("../lib/start.js");
const { fromJest, settings } = require("./jest.js");

/** @typedef {{config: any}} Project */

/**
 * @param {string} folder
 * @param {Project[]} projects
 */
function setUp(folder, projects) {
  start(folder, scriptIs(/\/jest(-cli)?\/bin\/jest(\.js)?$/));
  // Each of jest's `projects` has settings of its own.
  for (const project of projects) {
    if (project.config.testRunner.includes("jest-circus")) project.config = { ...project.config, testRunner: settings.testRunner };
  }
}

module.exports = class Sequencer extends fromJest("@jest/test-sequencer") {
  /** @param {{contexts: Project[], globalConfig: any}} [options] jest 29 gives none */
  constructor(options) {
    super(options);
    this.isSetUp = Boolean(options);
    if (options) setUp(options.globalConfig.rootDir, options.contexts);
  }

  /** @param {{context: Project}[]} tests */
  sort(tests) {
    if (!this.isSetUp && tests.length) setUp(tests[0].context.config.rootDir, tests.map((test) => test.context));
    return super.sort(tests);
  }
};
