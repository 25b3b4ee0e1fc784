// Gives each test its own recordings under `retake record` and `retake replay`.
// Written by `retake init vitest`. Outside retake it does nothing.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import http from "node:http";
import path from "node:path";
import * as vitest from "vitest";

if (process.env.RETAKE_PROXY) {
  const file = path.relative(import.meta.dirname, vitest.expect.getState().testPath).replaceAll(path.sep, "/");

  // A new round restarts the scope's order, so a retry gets the same replies.
  const newScope = (name) => ({ "Retake-Scope": encodeURIComponent(name.toWellFormed()), "Retake-Round": randomUUID() });

  // Tests that share a name are numbered as they stand in the file.
  const nameOf = (task) => {
    const parent = task.suite ?? task.file;
    const earlier = (other) => other.name === task.name && other.id.localeCompare(task.id, "en", { numeric: true }) < 0;
    const twins = parent.tasks.filter(earlier).length;
    return `${parent === task.file ? file : nameOf(parent)} > ${task.name}${twins ? ` #${twins + 1}` : ""}`;
  };

  // A test that runs alone owns every request, even one from a server that it calls.
  // Concurrent tests own what they start, which needs aroundEach (vitest 4.1).
  // The rest, such as beforeAll, belongs to the file.
  let alone;
  const concurrent = new AsyncLocalStorage();
  const shared = newScope(file);
  const headers = () => Object.entries(alone ?? concurrent.getStore() ?? shared);

  vitest.beforeEach(({ task, onTestFinished }) => {
    if (task.concurrent) return;
    alone = newScope(nameOf(task));
    onTestFinished(() => void (alone = undefined));
  });
  vitest.aroundEach?.((run, { task }) => (task.concurrent ? concurrent.run(newScope(nameOf(task)), run) : run()));

  // fetch and undici announce each request. axios, got and node-fetch use an agent.
  const tag = ({ request }) => headers().forEach(([name, value]) => request.addHeader(name, value));
  subscribe("undici:request:create", tag);
  const { addRequest } = http.Agent.prototype;
  http.Agent.prototype.addRequest = function (request, ...rest) {
    for (const [name, value] of headers()) {
      if (!request.headersSent && !request.hasHeader(name)) request.setHeader(name, value);
    }
    return addRequest.call(this, request, ...rest);
  };

  // Without isolation, the next test file runs in this same process.
  vitest.afterAll(() => {
    unsubscribe("undici:request:create", tag);
    http.Agent.prototype.addRequest = addRequest;
  });
}
