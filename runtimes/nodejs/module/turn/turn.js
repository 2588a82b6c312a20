// One call of a keyed function: what `actor` reads, and the changes that go with the answer.
"use strict";

const { inspect } = require("node:util");
const { milliseconds, timeOf, withinAYear } = require("../arguments.js");
const { TroupeError } = require("../errors.js");
const { parse, stringify } = require("../json.js");
const { Changes } = require("./changes.js");
const { StoredFields } = require("./stored-fields.js");

const MAX_NAME_BYTES = 1024;

/** @typedef {import("../index.js").Duration} Duration */

class Turn {
  /** @readonly */
  kind = "turn";
  #header;
  #now;
  #stored;
  /** @type {Changes | undefined} nothing once the turn has ended */
  #changes = new Changes();

  /** @param {import("./stored-fields.js").TurnHeader} header */
  constructor(header, now = Date.now) {
    this.key = header.key;
    this.#header = header;
    this.#now = now;
    this.#stored = new StoredFields(header);
  }

  /** @type {(name: string, fallback: unknown) => any} the value, or a promise of it */
  get(name, fallback) {
    const { fields, isCleared } = this.#open();
    const changed = fields.get(checkName(name));
    const text = changed || isCleared ? changed?.text : this.#stored.get(name);
    /** @param {string | undefined} text */
    const valueOf = (text) => (text === undefined ? fallback : parse(text));
    return typeof text === "object" ? text.then(valueOf) : valueOf(text);
  }

  /** @type {(name: string, value: unknown) => void} */
  set(name, value) {
    const owner = `field '${checkName(name)}'`;
    this.#open().set(name, stringify(value, owner), owner);
  }

  /** @param {string} name */
  delete(name) {
    this.#open().delete(name, `field '${checkName(name)}'`);
  }

  clear() {
    this.#open().clear();
  }

  async keys(prefix = "") {
    return (await this.#list(prefix, { values: false })).map(([name]) => name);
  }

  /** @returns {Promise<[string, any][]>} */
  async entries(prefix = "") {
    return (await this.#list(prefix, { values: true })).map(([name, text]) => [name, parse(text)]);
  }

  get alarm() {
    const { alarm = this.#header.alarm } = this.#open();
    return typeof alarm === "number" ? new Date(alarm) : undefined;
  }

  /** @param {Duration | Date} when */
  setAlarm(when) {
    const now = this.#now();
    this.#open().alarm = now + withinAYear("the alarm", timeOf("the alarm", when, now) - now);
  }

  cancelAlarm() {
    this.#open().alarm = null;
  }

  /** @param {Duration} length */
  expireIn(length) {
    this.#open().expireIn = milliseconds("the length", length);
  }

  /** @type {(list: import("./changes.js").List, name: string, entry: object) => void} */
  post(list, name, entry) {
    this.#open().add(list, entry, `${list} '${name}'`);
  }

  /** @returns {string} the changes as JSON, or nothing if there are none */
  encodeChanges() {
    return this.#changes?.encode() ?? "";
  }

  end() {
    this.#changes = undefined;
  }

  #open() {
    if (this.#changes) return this.#changes;
    throw new TroupeError(
      `the turn of key '${this.key}' ended when its answer began. Use actor, send, publish and` +
        " signal before you answer, and await whatever uses them",
      "turn_ended",
    );
  }

  /** @type {(prefix: string, wanted: {values: boolean}) => Promise<[string, string][]>} */
  async #list(prefix, wanted) {
    if (typeof prefix !== "string")
      throw new TypeError(`the prefix must be text, not ${inspect(prefix)}`);
    const { fields, isCleared } = this.#open();
    const changed = [...fields].filter(([name]) => name.startsWith(prefix));
    const found = new Map(isCleared ? [] : await this.#stored.list(prefix, wanted));
    for (const [name, { text }] of changed) {
      if (text === undefined) found.delete(name);
      else found.set(name, text);
    }
    return [...found]
      .map((entry) => ({ entry, bytes: Buffer.from(entry[0]).toString("latin1") }))
      .sort((a, b) => (a.bytes < b.bytes ? -1 : 1))
      .map(({ entry }) => entry);
  }
}

/** @param {string} name */
function checkName(name) {
  const isText = typeof name === "string" && /^[^\p{Cc}\p{Surrogate}]+$/u.test(name);
  if (isText && Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  throw new TypeError(
    `a field's name must be text of 1 to ${MAX_NAME_BYTES} bytes without control characters,` +
      ` not ${inspect(name, { maxStringLength: 40 })}`,
  );
}

module.exports = { Turn };
