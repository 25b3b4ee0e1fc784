// Starts a runner with a channel for messages, as an editor does.
const [script, ...args] = process.argv.slice(2);
require("node:child_process").fork(script, args).on("exit", (code) => process.exit(code));
