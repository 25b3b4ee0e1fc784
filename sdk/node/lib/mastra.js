// Knows the context that Mastra gives a tool or a workflow's step.
"use strict";

/** These parts can choose a result, but are often new on each run, or no data. So they count only for a function that names them. */
const countedIfNamed = ["threadId", "runId", "getStepResult", "getInitData"];

/** These act on the agent or the workflow, and a tool that does not run cannot call them. */
const actions = ["suspend", "setState", "bail"];

/** @param {any} arg */
function isMastraContext(arg) {
  return Object(arg) === arg && "mastra" in arg && typeof (arg.requestContext ?? arg.runtimeContext)?.entries === "function";
}

/**
 * Reduces a context to what the program put in it.
 *
 * @param {any} context
 * @param {Function} [fn]
 */
function ownPartsOf(context, fn) {
  const parts = { ...context, ...context.agent, ...context.workflow };
  const named = countedIfNamed.filter((name) => String(fn).includes(name));
  const names = ["context", "inputData", "resumeData", "state", "resourceId", ...named].filter((name) => parts[name] !== undefined);
  const entries = [...(context.requestContext ?? context.runtimeContext).entries()].filter(([key]) => !/^(mastra__|MastraMemory$)/.test(key));
  return { ...Object.fromEntries(names.map((name) => [name, parts[name]])), requestContext: Object.fromEntries(entries) };
}

/**
 * Returns a context that reports each use which a replay of its tool would get wrong.
 *
 * @param {any} context
 * @param {Function | undefined} fn the tool's function, unless the program says what its input is
 * @param {(problem: string) => void} report
 * @returns {any}
 */
function watchContext(context, fn, report) {
  /** @type {(name: string, owner: any, key: string | symbol) => unknown} */
  const reporting = (name, owner, key) => typeof owner[key] !== "function" ? owner[key] : (/** @type {unknown[]} */ ...args) => {
    report(`it uses Mastra's ${name}, which replay would skip; do that outside the function that you give to retake's tool`);
    return owner[key](...args);
  };
  return new Proxy(context, {
    get(_, key) {
      const name = String(key);
      const part = context[key];
      if (!part) return part;
      if (name === "agent" || name === "workflow") return watchContext(part, fn, report);
      if (name === "writer") return new Proxy(part, { get: (_, method) => reporting(name, part, method) });
      if (actions.includes(name)) return reporting(name, context, key);
      if (fn && countedIfNamed.includes(name) && !String(fn).includes(name)) {
        report(`it reads Mastra's ${name} through another function, so that is not part of its input; say what counts with { input }`);
      }
      return part;
    },
  });
}

module.exports = { isMastraContext, ownPartsOf, watchContext };
