// The part of the vitest set-up that runs in vitest's main process.
"use strict";

const path = require("node:path");
const { scriptIs, start } = require("../lib/start.js");
const { editConfig } = require("./shared.js");

const plugin = {
  name: "retake",

  /** @param {{root: string, configFile?: string, plugins: {name: string}[]}} vite */
  configResolved({ root, configFile, plugins }) {
    // Vite reads the same file to build and to serve.
    if (!plugins.some(({ name }) => name.startsWith("vitest"))) return;
    start(configFile ? path.dirname(configFile) : root, scriptIs(/\/vitest\/vitest\.mjs$/));
  },
};

/** @type {typeof import("../types/runner.js").withRetake} */
function withRetake(config) {
  return editConfig(config, ({ plugins = [], test = {}, ...rest }) => ({
    ...rest,
    plugins: [plugin, ...plugins],
    test: { ...test, globalSetup: [path.join(__dirname, "vitest-projects.mjs"), test.globalSetup ?? []].flat() },
  }));
}

module.exports = { withRetake };
