// Decides which of a tool's arguments are its input.
"use strict";

const { isMastraContext, ownPartsOf } = require("./mastra.js");
const { identify } = require("./values.js");

/**
 * Returns the JSON that tells one call of a tool from another.
 *
 * @param {unknown[]} args
 * @param {Function} [fn] the tool's function, if the arguments are its own
 */
function toolInput(args, fn) {
  // Agent frameworks add an object after the input, full of ids and handles that differ on every run.
  const seen = Math.max(1, fn ? readableArguments(fn) : Infinity);
  const input = args.map((arg, i) => {
    if (i >= seen && Object(arg) === arg) return undefined;
    if (isMastraContext(arg)) return ownPartsOf(arg, fn);
    return i === 0 ? arg : withoutCallOptions(arg);
  });
  while (input.length > 1 && input.at(-1) === undefined) input.pop();
  return identify(input);
}

/**
 * Returns how many arguments a function can read, at most.
 *
 * @param {Function} fn
 */
function readableArguments(fn) {
  const source = Function.prototype.toString.call(fn);
  // Its length leaves out defaults and rest parameters, so it is trusted only for a list with neither.
  const plainList = /^(async\s+)?[\w$]+\s*=>|^[\w$\s]*\([\w$\s,:{}[\]]*\)/.test(source);
  return plainList && !/\barguments\b|\[native code\]/.test(source) ? fn.length : Infinity;
}

/**
 * Reduces the AI SDK's options to the context that the program gave it. The rest repeats
 * the model's request and reply, which are matched already.
 *
 * @param {any} arg
 */
function withoutCallOptions(arg) {
  if (typeof arg?.toolCallId !== "string" || !Array.isArray(arg.messages)) return arg;
  return arg.context ?? arg.experimental_context;
}

module.exports = { toolInput };
