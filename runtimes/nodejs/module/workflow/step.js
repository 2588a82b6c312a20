// One attempt of a step, as the code inside it sees it.
"use strict";

const { TroupeError } = require("../errors.js");
const { Changes } = require("../turn/changes.js");
const { stepKey } = require("./ids.js");

class Step {
  /** @readonly */
  kind = "step";
  /** What it has sent, which is committed with its result. */
  changes = new Changes();
  hasEnded = false;
  #turn;
  #number;

  /**
   * @param {import("../turn/stored-fields.js").TurnHeader} turn
   * @param {number} number
   * @param {string} name
   */
  constructor(turn, number, name) {
    this.id = turn.key;
    this.name = name;
    this.#turn = turn;
    this.#number = number;
  }

  get key() {
    return stepKey(this.#turn, this.#number, this.name);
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

module.exports = { Step };
