// A key's fields as they were when the turn began. Small state comes with the turn, and the node is
// asked for the parts of a larger one.
"use strict";

const { queryText } = require("../arguments.js");
const { functionListener, perform } = require("../listener.js");

/**
 * @typedef {object} TurnHeader the content of X-Troupe-Turn
 * @property {"call" | "alarm" | "run"} type
 * @property {string} key
 * @property {string} version
 * @property {number} [alarm]
 * @property {number} [timeout] the function's, in seconds
 * @property {Record<string, string>} [fields] each as JSON
 * @property {boolean} [complete]
 * @property {string} [call]
 */

class StoredFields {
  #turn;
  /** @type {Map<string, string | Promise<string | undefined>> | undefined} */
  #known;

  /** @param {TurnHeader} turn */
  constructor(turn) {
    this.#turn = turn;
  }

  /** @param {string} name */
  get(name) {
    if (this.#turn.complete) return ownField(this.#turn, name);
    const known = (this.#known ??= new Map());
    if (!known.has(name)) {
      const reading = this.#read(`read of field '${name}'`, { name });
      known.set(
        name,
        reading.then(
          (page) => ownField(page, name),
          (error) => {
            known.delete(name);
            throw error;
          },
        ),
      );
    }
    return known.get(name);
  }

  /**
   * @param {string} prefix
   * @param {{values: boolean}} wanted without values, the texts may be empty
   * @returns {Promise<[string, string][]>} in no order
   */
  async list(prefix, { values }) {
    const { complete, fields = {} } = this.#turn;
    if (complete) return Object.entries(fields).filter(([name]) => name.startsWith(prefix));
    /** @type {[string, string][]} */
    const found = [];
    const query = { prefix: prefix || undefined, values: values ? undefined : false };
    for (let page; !page || page.more;) {
      page = await this.#read("listing of fields", { ...query, after: page?.last });
      found.push(...Object.entries(page.fields));
    }
    if (values) for (const [name, text] of found) (this.#known ??= new Map()).set(name, text);
    return found;
  }

  /**
   * @param {string} action
   * @param {Record<string, string | boolean | undefined>} query
   * @returns {Promise<{fields: Record<string, string>, more?: boolean, last?: string}>}
   */
  async #read(action, query) {
    const { key, version } = this.#turn;
    const target = `/v1/turn/fields${queryText({ key, version, ...query })}`;
    const request = { action, method: "GET", target, isRepeatable: true };
    return JSON.parse((await perform(functionListener(), request)).body.toString());
  }
}

/** @type {(owner: {fields?: Record<string, string>}, name: string) => string | undefined} */
const ownField = ({ fields }, name) =>
  fields && Object.hasOwn(fields, name) ? fields[name] : undefined;

module.exports = { StoredFields };
