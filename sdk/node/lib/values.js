// Turns JavaScript values into JSON and back. What JSON lacks is written as {"$js": KIND, "value": …}.
// Types are told by name and not by instanceof, since a test's sandbox has classes of its own.
"use strict";

const { types } = require("node:util");
const { classNames, rebuildError } = require("./errors.js");

const tag = "$js";
const maxDepth = 200;

/** An Unstorable says where a value has no exact JSON form. */
class Unstorable extends Error {}

/**
 * A Kind is a built-in class, with the way from an instance to simpler values and back.
 *
 * @typedef {{save(value: any): unknown, load(saved: any): unknown}} Kind
 */

const toBase64 = (/** @type {ArrayBufferView} */ view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString("base64");
const fromBase64 = (/** @type {string} */ text) => Uint8Array.from(Buffer.from(text, "base64")).buffer;
const views = [
  Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array,
  Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array, DataView,
];

// retake finds some secrets by their field's name, so an entry is written as a field where it can be.
const isFieldName = (/** @type {unknown} */ key) => typeof key === "string" && key !== tag;
const toEntry = (/** @type {any[]} */ [key, value]) => (isFieldName(key) ? { [key]: value } : [key, value]);
const fromEntry = (/** @type {any} */ entry) => (Array.isArray(entry) ? entry : Object.entries(entry)[0]);

/** @type {Map<string, Kind>} */
const kinds = new Map(Object.entries({
  Date: { save: (date) => date.toJSON(), load: (text) => new Date(text ?? NaN) },
  Map: { save: (map) => [...map].map(toEntry), load: (entries) => new Map(entries.map(fromEntry)) },
  Set: { save: (set) => [...set], load: (items) => new Set(items) },
  RegExp: { save: ({ source, flags }) => [source, flags], load: ([source, flags]) => new RegExp(source, flags) },
  URL: { save: String, load: (text) => new URL(text) },
  URLSearchParams: { save: String, load: (text) => new URLSearchParams(text) },
  Buffer: { save: toBase64, load: (text) => Buffer.from(text, "base64") },
  ArrayBuffer: { save: (bytes) => toBase64(new Uint8Array(bytes)), load: fromBase64 },
  .../** @type {Record<string, Kind>} */ (Object.fromEntries(views.map((/** @type {any} */ View) => [
    View.name, { save: toBase64, load: (/** @type {string} */ text) => new View(fromBase64(text)) },
  ]))),
}));

const tagged = (/** @type {string} */ kind, /** @type {unknown} */ value) => ({ [tag]: kind, value });
const isWellFormed = (/** @type {string} */ text) => !/\p{Surrogate}/u.test(text);

/**
 * A Walk writes one value as JSON. Its purpose decides about what cannot be made again.
 *
 * - encode: a tool's result, which must come back the same.
 * - identify: a tool's input, which must differ from any other.
 * - describe: a value that is only shown, or an error, which must be stored whatever it holds.
 */
class Walk {
  /** @type {unknown[]} */
  #parents = [];
  #inInstance = false;

  /** @param {"encode" | "identify" | "describe"} purpose */
  constructor(purpose) {
    this.purpose = purpose;
  }

  /**
   * @param {any} value
   * @param {string} path where the value lies, for messages
   * @returns {unknown}
   */
  write(value, path) {
    switch (typeof value) {
      case "undefined":
        return tagged("undefined", undefined);
      case "boolean":
        return value;
      case "string": // half of a surrogate pair has no UTF-8 form
        return isWellFormed(value) ? value : tagged("String", JSON.stringify(value));
      case "number":
        if (Object.is(value, -0)) return tagged("Number", "-0");
        return Number.isFinite(value) ? value : tagged("Number", String(value));
      case "bigint":
        return tagged("BigInt", String(value));
      case "symbol":
      case "function":
        return this.#refuse(path, `a ${typeof value}`);
    }
    if (value === null) return null;
    if (this.#parents.includes(value)) return this.#refuse(path, "a circular reference");
    if (this.#parents.length === maxDepth) return this.#refuse(path, "nested too deeply");
    this.#parents.push(value);
    const json = this.#object(value, path);
    this.#parents.pop();
    return json;
  }

  /**
   * @param {any} value
   * @param {string} path
   */
  #object(value, path) {
    const classes = classNames(value);
    const name = types.isDate(value) && classes[0] === "ClockDate" ? "Date" : classes[0]; // a fake timer's dates
    if (name === undefined) return tagged("NullPrototype", this.#fields(value, path));
    if (name === "Object" && classes.length === 1) return this.#fields(value, path);
    if (Array.isArray(value)) return this.#array(value, path, name);
    if (classes.includes("Error")) return this.#error(value, path, classes);
    const kind = kinds.get(name);
    if (kind) return tagged(name, this.write(kind.save(value), path));
    if (name === "AbortSignal" && this.purpose !== "encode") return tagged(name, { aborted: value.aborted });
    return this.#instance(value, path, name);
  }

  /**
   * @param {unknown[]} array
   * @param {string} path
   * @param {string} name
   */
  #array(array, path, name) {
    const keys = Object.keys(array);
    const plain = name === "Array" && keys.length === array.length && keys.every((key, i) => key === String(i));
    if (!plain && this.purpose !== "describe") return this.#refuse(path, "an array with a class, fields or gaps");
    return Array.from(array, (item, i) => this.write(item, `${path}[${i}]`));
  }

  /**
   * @param {any} object
   * @param {string} path
   * @param {(string | symbol)[]} keys
   */
  #fields(object, path, keys = enumerableKeys(object)) {
    const entries = keys.flatMap((key) => {
      const place = `${path}.${String(key)}`;
      // A getter may have an effect, and a value that is only shown is not worth it.
      if (this.purpose === "describe" && Object.getOwnPropertyDescriptor(object, key)?.get) return [];
      const value = object[key];
      if (this.purpose === "identify" && typeof value === "function" && /^on[A-Z_]/.test(String(key))) return []; // a listener
      if (typeof key === "string") return [[this.write(key, place), this.write(value, place)]];
      if (Symbol.keyFor(key) !== undefined) return [[tagged("Symbol", key.description), this.write(value, place)]];
      return this.purpose === "describe" ? [] : [[String(key), this.#refuse(place, "a field named by a symbol")]];
    });
    return entries.every(([key]) => isFieldName(key)) ? Object.fromEntries(entries) : tagged("Object", entries.map(toEntry));
  }

  /**
   * @param {any} error
   * @param {string} path
   * @param {string[]} classes
   */
  #error(error, path, classes) {
    // The stack is left out, since its paths and lines change while the error does not.
    const own = enumerableKeys(error).filter((key) => key !== "stack");
    const hidden = ["cause", "errors"].filter((key) => Object.hasOwn(error, key) && !own.includes(key));
    return tagged("Error", {
      classes: classes.slice(0, classes.indexOf("Error") + 1),
      name: String(error.name),
      message: this.write(String(error.message), path),
      fields: this.#fields(error, path, own),
      hidden: hidden.length ? this.#fields(error, path, hidden) : undefined,
    });
  }

  /**
   * @param {any} value
   * @param {string} path
   * @param {string} name
   */
  #instance(value, path, name) {
    const what = `an instance of ${name || "a class"}`;
    if (this.purpose === "encode") return this.#refuse(path, what);
    if (this.purpose === "identify") {
      if (typeof value.toJSON === "function") return tagged("Instance", [name, this.write(value.toJSON(), path)]);
      if (hidesState(value)) return this.#refuse(path, `${what}, whose state is hidden`);
      return tagged("Instance", [name, this.#fields(value, path, Reflect.ownKeys(value))]);
    }
    // One level shows a program's own records, and stops short of a client's sockets and caches.
    if (this.#inInstance || hidesState(value)) return this.#refuse(path, what);
    this.#inInstance = true;
    const fields = this.#fields(value, path);
    this.#inInstance = false;
    return fields;
  }

  /**
   * @param {string} path
   * @param {string} what
   */
  #refuse(path, what) {
    if (this.purpose === "describe") return `[${what}]`;
    throw new Unstorable(this.purpose === "encode"
      ? `${path} is ${what}, which would not come back the same; return plain data`
      : `${path} is ${what}, which cannot be compared; say what counts, as in tool(name, fn, { input: (db, id) => id })`);
  }
}

/** @param {object} object */
function enumerableKeys(object) {
  return Reflect.ownKeys(object).filter((key) => Object.prototype.propertyIsEnumerable.call(object, key));
}

/**
 * Reports whether an instance may hold more than its fields show.
 *
 * @param {object} instance
 */
function hidesState(instance) {
  for (let at = Object.getPrototypeOf(instance); Object.getPrototypeOf(at); at = Object.getPrototypeOf(at)) {
    if (/\.#\w|\[native code\]|_{1,2}(class)?private(Field)?(Get|Set|Add|Init)/i.test(String(at.constructor))) return true;
  }
  return Object.keys(instance).length === 0;
}

/**
 * Makes a value from JSON that a Walk wrote, or that a person did.
 *
 * @param {any} json
 * @returns {any}
 */
function decode(json) {
  if (json === null || typeof json !== "object") return json;
  if (Array.isArray(json)) return Array.from(json, decode);
  if (!Object.hasOwn(json, tag)) return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, decode(item)]));
  const value = decode(json.value);
  switch (json[tag]) {
    case "undefined":
      return undefined;
    case "String":
      return JSON.parse(value);
    case "Number":
      return Number(value);
    case "BigInt":
      return BigInt(value);
    case "Symbol":
      return Symbol.for(value);
    case "Object":
      return Object.fromEntries(value.map(fromEntry));
    case "NullPrototype":
      return Object.setPrototypeOf(value, null);
    case "Error":
      return rebuildError(value);
    case "Promise":
    case "AbortSignal": // only an error's fields hold one
      return value;
  }
  const kind = kinds.get(json[tag]);
  if (!kind) throw new TypeError(`retake: a fixture holds a value of the unknown kind ${JSON.stringify(json[tag])}; record it again`);
  return kind.load(value);
}

const encode = (/** @type {unknown} */ result) => new Walk("encode").write(result, "result");
const identify = (/** @type {unknown[]} */ args) => new Walk("identify").write(args, "arguments");
const describe = (/** @type {unknown} */ value) => new Walk("describe").write(value, "");

/** Marks JSON as what a promise gave. */
const promised = (/** @type {unknown} */ json) => tagged("Promise", json);
const isPromised = (/** @type {any} */ json) => json?.[tag] === "Promise";

module.exports = { Unstorable, decode, describe, encode, identify, isPromised, promised };
