// Scopes for the fixtures of vitest and Playwright Test that several tests share.
"use strict";

/** @typedef {(needs: object, use: (value: unknown) => Promise<void>, ...rest: any[]) => unknown} Fixture */

/** SharedFixtures keeps a fixture out of the scope of whichever test is the first to need it. */
class SharedFixtures {
  /** @type {Map<string, number>} */
  #defined = new Map();
  /** Settles when the last clean-up has ended. A runner may start several at once. */
  #lastCleanUp = Promise.resolve();

  /** @param {import("../lib/session.js").Session} session */
  constructor(session) {
    this.session = session;
  }

  /**
   * Returns a name that no other definition of a fixture has.
   *
   * @param {string} name
   * @param {string} file the name of the file that defines it
   */
  define(name, file) {
    const title = `fixture ${name} of ${file}`;
    const count = (this.#defined.get(title) ?? 0) + 1;
    this.#defined.set(title, count);
    return count > 1 ? `${title} #${count}` : title;
  }

  /**
   * Runs a fixture, with one scope for its set-up and one for its clean-up.
   *
   * @param {string} name
   * @param {boolean} filtered whether the run leaves out tests that share it
   * @param {Fixture} fixture
   * @param {Parameters<Fixture>} args
   */
  async run(name, filtered, fixture, [needs, use, ...rest]) {
    const { session } = this;
    const start = (/** @type {string} */ scopeName) => {
      // A fixture's requests may depend on the worker or on an option, so one run does not see them all.
      const started = session.start(scopeName, { ...session.nesting(), partial: true });
      if (filtered) session.pin(started);
      return started;
    };
    const end = (/** @type {import("../lib/session.js").Outcome} */ outcome) => {
      const misses = scope.ended ? undefined : session.end(scope, outcome);
      if (misses) throw misses;
    };
    let scope = start(name);
    let cleanedUp = () => {};

    const useOutside = async (/** @type {unknown} */ value) => {
      end("passed");
      await use(value);
      const previous = this.#lastCleanUp;
      this.#lastCleanUp = new Promise((resolve) => (cleanedUp = resolve));
      await previous;
      scope = start(`${name} > clean-up`);
    };
    try {
      await session.inScope(scope, () => fixture(needs, useOutside, ...rest));
      end("passed");
    } catch (error) {
      end("failed");
      throw error;
    } finally {
      cleanedUp();
    }
  }
}

module.exports = { SharedFixtures };
