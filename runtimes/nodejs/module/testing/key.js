// A key's committed state, and the queue of its turns.
"use strict";

const { parse } = require("../json.js");

class Key {
  /** @type {Map<string, string>} */
  fields = new Map();
  #agenda;
  #onAlarm;
  #version = 0;
  #changedAt = 0;
  #ttl = 0;
  /** @type {Promise<unknown>} */
  #lastTurn = Promise.resolve();

  /**
   * @param {string} name
   * @param {import("./agenda.js").Agenda} agenda
   * @param {import("./agenda.js").Job} onAlarm
   */
  constructor(name, agenda, onAlarm) {
    this.name = name;
    this.#agenda = agenda;
    this.#onAlarm = onAlarm;
  }

  get alarm() {
    return this.#agenda.timeOf(this.#onAlarm);
  }

  /** @returns {Record<string, any>} */
  values() {
    this.#expire();
    return Object.fromEntries([...this.fields].map(([name, text]) => [name, parse(text)]));
  }

  /**
   * Waits for the key's earlier turns.
   * @template T
   * @param {"call" | "alarm" | "run"} type
   * @param {(header: import("../turn/stored-fields.js").TurnHeader) => Promise<T>} serve
   */
  takeTurn(type, serve) {
    const turn = this.#lastTurn.then(() => {
      if (type !== "alarm") this.#expire();
      const fields = Object.fromEntries(this.fields);
      const version = String(++this.#version);
      return serve({ type, key: this.name, version, alarm: this.alarm, fields, complete: true });
    });
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  /** @param {Record<string, any>} changes as X-Troupe-Changes has them */
  commit({ clear, delete: deleted = [], set = {}, alarm, expireIn = this.#ttl }) {
    if (clear) this.fields.clear();
    for (const name of deleted) this.fields.delete(name);
    for (const [name, text] of Object.entries(set)) this.fields.set(name, text);
    if (alarm === null) this.#agenda.drop(this.#onAlarm);
    else if (alarm !== undefined) this.#agenda.plan(this.#onAlarm, alarm);
    this.#ttl = expireIn;
    this.#changedAt = this.#agenda.now;
  }

  #expire() {
    if (!this.#ttl || this.alarm !== undefined) return;
    if (this.#agenda.now >= this.#changedAt + this.#ttl) this.commit({ clear: true, expireIn: 0 });
  }
}

module.exports = { Key };
