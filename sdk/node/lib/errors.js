// Makes a recorded error again. A fixture is text that anyone may have edited, so
// a class's name in it is only ever compared, and never loads or calls anything.
"use strict";

const builtIn = [Error, AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** The prototypes that stand for classes which the program has not yet shown. */
const standIns = new WeakSet();

/**
 * Returns the names of an object's class and of those that it extends, its own first.
 *
 * @param {object} object
 */
function classNames(object) {
  const names = [];
  for (let at = Object.getPrototypeOf(object); at; at = Object.getPrototypeOf(at)) {
    names.push(Object.hasOwn(at, "constructor") ? String(at.constructor?.name) : "");
  }
  return names;
}

/**
 * @param {{classes?: string[], name?: string, message?: string, fields?: object, hidden?: object}} saved
 * @returns {Error}
 */
function rebuildError({ classes = [], name, message = "", fields = {}, hidden = {} }) {
  const error = classes[0] === "DOMException" ? new DOMException(message, name) : Object.setPrototypeOf(new Error(message), prototypeOf(classes));
  if (name !== undefined && error.name !== name) define(error, { name }, false);
  define(error, hidden, false);
  define(error, fields, true);
  return error;
}

/**
 * Assignment would run setters, such as that of __proto__.
 *
 * @param {object} target
 * @param {any} fields
 * @param {boolean} enumerable
 */
function define(target, fields, enumerable) {
  for (const key of Reflect.ownKeys(fields)) {
    Object.defineProperty(target, key, { value: fields[key], enumerable, writable: true, configurable: true });
  }
}

/**
 * Returns the prototype of a built-in class, or a stand-in with the same names.
 *
 * @param {string[]} classes
 * @returns {object}
 */
function prototypeOf([name = "Error", ...parents]) {
  const known = builtIn.find((Class) => Class.name === name);
  if (known) return known.prototype;
  const prototype = Object.create(prototypeOf(parents));
  const constructor = Object.defineProperties(function () {}, { name: { value: name }, prototype: { value: prototype } });
  define(prototype, { constructor }, false);
  standIns.add(prototype);
  if (!Object.hasOwn(Error, Symbol.hasInstance)) define(Error, { [Symbol.hasInstance]: hasInstance }, false);
  return prototype;
}

/**
 * Every error class inherits this from Error. A module's classes cannot be looked up, but
 * `error instanceof NotFound` brings the class here, where it replaces its stand-in. So a
 * catch block takes the branch that it took while recording, and finds the class's methods.
 *
 * @this {Function}
 * @param {any} value
 */
function hasInstance(value) {
  if (Function.prototype[Symbol.hasInstance].call(this, value)) return true;
  for (let at = value; Object(at) === at; at = Object.getPrototypeOf(at)) {
    if (standIns.has(Object.getPrototypeOf(at)) && String(classNames(at)) === String(classNames(Object.create(this.prototype)))) {
      return Reflect.setPrototypeOf(at, this.prototype);
    }
  }
  return false;
}

module.exports = { classNames, rebuildError };
