// One attempt of a step, as the code inside it sees it.
"use strict";

const { TroupeError } = require("../errors.js");
const { Changes } = require("../turn/changes.js");

/** @type {(...parts: unknown[]) => string} */
function digest(...parts) {
  return require("node:crypto").createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

class Step {
  /** @readonly */
  kind = "step";
  /** What it has sent, which is committed with its result. */
  changes = new Changes();
  hasEnded = false;
  #call;
  #number;

  /**
   * @param {import("../turn/stored-fields.js").TurnHeader} turn
   * @param {number} number
   * @param {string} name
   */
  constructor({ key, call }, number, name) {
    this.id = key;
    this.name = name;
    this.#call = call;
    this.#number = number;
  }

  get key() {
    return digest(this.id, this.#call, this.#number, this.name).slice(0, 32);
  }

  /** @type {(list: import("../turn/changes.js").List, name: string, entry: object) => void} */
  post(list, name, entry) {
    if (this.hasEnded) {
      const message = `${list} '${name}': step '${this.name}' has ended. Await this in the step`;
      throw new TroupeError(message, "turn_ended");
    }
    this.changes.add(list, entry, `${list} '${name}'`);
  }
}

module.exports = { Step, digest };
