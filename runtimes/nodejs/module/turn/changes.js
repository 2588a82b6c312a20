// What one commit changes, as the node reads it. Limits are checked as it grows, so that the line
// which breaks one gets the error.
"use strict";

const MIB = 1024 * 1024;
const MAX_VALUE_BYTES = MIB;
// What is held back is for the brackets, the alarm and a run's state.
const MAX_BYTES = 4 * MIB - 16 * 1024;
const MAX_ENTRIES = 1000;

/** @typedef {"send" | "publish" | "signal" | "children" | "cancelChildren"} List */
/** @typedef {{text: string | undefined, json: string, bytes: number}} Field no text deletes it */

class Changes {
  /** @type {Map<string, Field>} */
  fields = new Map();
  /** @type {{list: List, json: string}[]} */
  entries = [];
  isCleared = false;
  /** @type {number | null | undefined} null cancels the alarm */
  alarm;
  /** @type {number | undefined} */
  expireIn;
  /** @type {{state: string, until?: number, cause?: string} | undefined} */
  run;
  #bytes = 0;

  /**
   * @param {string} name
   * @param {string} text JSON
   * @param {string} owner what errors call the value
   */
  set(name, text, owner) {
    if (text.length * 3 > MAX_VALUE_BYTES && Buffer.byteLength(text) > MAX_VALUE_BYTES) {
      throw new RangeError(
        `${owner} has ${Buffer.byteLength(text)} bytes as JSON, and may have 1 MiB.` +
          " Split it, or keep it elsewhere",
      );
    }
    this.#put(name, text, `${JSON.stringify(name)}:${JSON.stringify(text)}`, owner);
  }

  /** @type {(name: string, owner: string) => void} */
  delete(name, owner) {
    this.#put(name, undefined, JSON.stringify(name), owner);
  }

  clear() {
    for (const { bytes } of this.fields.values()) this.#bytes -= bytes;
    this.fields.clear();
    this.isCleared = true;
  }

  /** @type {(list: List, entry: object, owner: string) => void} */
  add(list, entry, owner) {
    if (this.entries.length === MAX_ENTRIES) {
      throw new RangeError(
        `${owner}: a turn or a step may have ${MAX_ENTRIES} sends, events and signals.` +
          " Spread them over several",
      );
    }
    const json = JSON.stringify(entry);
    this.#grow(Buffer.byteLength(json) + 1, owner);
    this.entries.push({ list, json });
  }

  /**
   * Takes over the fields and entries of later changes, if all of them fit.
   * @param {Changes} later
   */
  absorb(later) {
    if (this.#bytes + later.#bytes > MAX_BYTES) return false;
    if (this.entries.length + later.entries.length > MAX_ENTRIES) return false;
    this.#bytes += later.#bytes;
    for (const [name, field] of later.fields) this.fields.set(name, field);
    this.entries.push(...later.entries);
    return true;
  }

  /** @returns {string} JSON, or nothing if nothing changes */
  encode() {
    let [set, deleted] = ["", ""];
    for (const { text, json } of this.fields.values()) {
      if (text === undefined) deleted += deleted ? `,${json}` : json;
      else set += set ? `,${json}` : json;
    }
    const parts = [];
    if (this.isCleared) parts.push('"clear":true');
    if (deleted) parts.push(`"delete":[${deleted}]`);
    if (set) parts.push(`"set":{${set}}`);
    if (this.alarm !== undefined) parts.push(`"alarm":${this.alarm}`);
    if (this.expireIn !== undefined) parts.push(`"expireIn":${this.expireIn}`);
    if (this.entries.length > 0) parts.push(...this.#lists());
    if (this.run) parts.push(`"run":${JSON.stringify(this.run)}`);
    return parts.length > 0 ? `{${parts.join(",")}}` : "";
  }

  #lists() {
    return [...new Set(this.entries.map(({ list }) => list))].map((name) => {
      const entries = this.entries.filter(({ list }) => list === name);
      return `"${name}":[${entries.map(({ json }) => json).join(",")}]`;
    });
  }

  /** @type {(name: string, text: string | undefined, json: string, owner: string) => void} */
  #put(name, text, json, owner) {
    const bytes = Buffer.byteLength(json) + 1;
    this.#grow(bytes - (this.fields.get(name)?.bytes ?? 0), owner);
    this.fields.set(name, { text, json, bytes });
  }

  /** @type {(bytes: number, owner: string) => void} */
  #grow(bytes, owner) {
    if (this.#bytes + bytes > MAX_BYTES) {
      throw new RangeError(
        `${owner}: with this, the changes of the turn or step exceed 4 MiB. Spread them over several`,
      );
    }
    this.#bytes += bytes;
  }
}

module.exports = { Changes };
