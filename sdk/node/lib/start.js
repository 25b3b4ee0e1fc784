// Starts retake for a test runner that was started without it.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { constants } = require("node:os");
const { isMainThread } = require("node:worker_threads");
const { findBinary } = require("./binary.js");
const { blocking } = require("./blocking.js");
const { join } = require("./session.js");

/** The folders for which retake has said that it is off. */
const off = new Set();

/**
 * Makes sure that the tests of the project in folder run under retake, unless it is off there.
 * It may run this process's command again under retake, and then never returns.
 *
 * @param {string} folder
 * @param {boolean} ownCommand whether this process is the runner's command line, and not a program that embeds it
 */
function start(folder, ownCommand) {
  if (process.env.RETAKE_CONTROL || process.env.RETAKE_MODE === "off" || off.has(folder)) return;
  const binary = findBinary();
  const status = spawnSync(binary, ["serve", "--status"], { cwd: folder, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] });
  if (status.error) throw status.error;
  if (status.status !== 0) throw new Error(status.stderr.trim());
  const { mode, canGuard } = JSON.parse(status.stdout);
  if (mode === "off") {
    off.add(folder);
  } else if (canGuard && ownCommand && canRunAgain()) {
    const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
    handOver(binary, ["serve", "--in", process.cwd(), "--", ...command], folder);
  } else {
    startBeside(binary, folder);
  }
}

/** A debugger, or a parent that sends messages, is tied to this very process. */
function canRunAgain() {
  const debugged = (process.features.inspector && require("node:inspector").url()) || process.env.VSCODE_INSPECTOR_OPTIONS;
  return isMainThread && !process.send && !debugged;
}

/**
 * Reports whether the script that Node was started with has a path that matches.
 *
 * @param {RegExp} pattern
 */
function scriptIs(pattern) {
  const script = process.argv[1] ?? "";
  return pattern.test((fs.existsSync(script) ? fs.realpathSync(script) : script).replaceAll("\\", "/"));
}

/**
 * Runs a program in this process's place, and exits with its code.
 *
 * @param {string} program
 * @param {string[]} args
 * @param {string} [cwd]
 * @returns {never}
 */
function handOver(program, args, cwd) {
  // No handler can run during the wait. Without one, a signal ends this process, and retake follows it.
  for (const event of ["SIGINT", "SIGTERM", "SIGHUP", "exit"]) process.removeAllListeners(event);
  // A terminal sends Ctrl-C to retake too, whose summary should come before the prompt.
  if (process.stderr.isTTY) process.on("SIGINT", () => {});
  const { error, signal, status } = spawnSync(program, args, { cwd, stdio: "inherit" });
  if (error) throw error;
  process.exit(signal ? 128 + constants.signals[signal] : status);
}

/**
 * Holds `retake serve`. Asked with no exit code, it answers with retake's first line. Asked with
 * the runner's, it ends retake and answers with retake's own.
 *
 * @type {import("./blocking.js").Helper}
 */
const hold = (load, answer, serve) => {
  /** @type {import("node:child_process").ChildProcessByStdio<import("node:stream").Writable, import("node:stream").Readable, null>} */
  const child = load("node:child_process").spawn(serve.binary, ["serve"], { cwd: serve.folder, env: serve.env, stdio: ["pipe", "pipe", 2] });
  child.stdin.on("error", () => {}); // the exit code tells what happened
  const ended = new Promise((resolve) => child.on("close", (code) => resolve(code ?? 1)));
  const line = new Promise((resolve) => load("node:readline").createInterface(child.stdout).once("line", resolve).once("close", resolve));
  return (code) => {
    if (code !== undefined) child.stdin.end(`${code}\n`);
    void (code === undefined ? line : ended).then(answer);
  };
};

/**
 * Runs retake beside this process, until this process exits.
 *
 * @param {string} binary
 * @param {string} folder
 */
function startBeside(binary, folder) {
  const ask = blocking(hold, { binary, folder, env: { ...process.env } });
  const line = ask(undefined);
  if (!line) throw new Error("retake: could not start; its own message is above");
  Object.assign(process.env, JSON.parse(line).env, { RETAKE_LATE_PID: String(process.pid) });
  join();

  // Runners settle their exit code in listeners of their own, so retake's turn is after them all.
  const emit = /** @type {(...args: unknown[]) => boolean} */ (process.emit);
  process.emit = /** @type {any} */ (
    (/** @type {unknown[]} */ ...event) => {
      const heard = emit.apply(process, event);
      if (event[0] === "exit") process.exitCode = ask(process.exitCode ?? event[1] ?? 0);
      return heard;
    }
  );
}

module.exports = { handOver, scriptIs, start };
