// A run's changes that the node has not committed yet, and the checkpoints that commit them.
"use strict";

const { ResponseError } = require("../errors.js");
const { currentCall, functionListener, perform } = require("../listener.js");
const { Changes } = require("../turn/changes.js");
const { SILENCE_SECONDS, exchangeBriefly } = require("./brief-exchange.js");

/** @type {import("../listener.js").Listener | undefined} kept, since the token is in a file */
let node;

class Journal {
  /** @type {Changes[]} each as large as one commit may be */
  #unsaved = [];
  #target;

  /** @param {import("../turn/stored-fields.js").TurnHeader} turn */
  constructor({ key, version }) {
    this.#target = `/v1/turn/checkpoint?key=${encodeURIComponent(key)}&version=${version}`;
  }

  /** How many commits the unsaved changes need. */
  get commits() {
    return this.#unsaved.length;
  }

  /** @param {Changes} changes are committed all or none */
  add(changes) {
    if (!this.#unsaved.at(-1)?.absorb(changes)) this.#unsaved.push(changes);
  }

  /** @type {(list: "children" | "cancelChildren", entry: object) => void} */
  addEntry(list, entry) {
    const changes = new Changes();
    changes.add(list, entry, "a child");
    this.add(changes);
  }

  take() {
    return this.#unsaved.shift();
  }

  /** Commits the oldest changes. */
  checkpoint() {
    const changes = /** @type {Changes} */ (this.take());
    const listener =
      currentCall()?.standIn ?? (node ??= { ...functionListener(), exchange: exchangeBriefly });
    const request = {
      action: "checkpoint",
      method: "POST",
      target: this.#target,
      headers: { "content-type": "application/json" },
      body: Buffer.from(changes.encode()),
      isRepeatable: changes.entries.length === 0,
      passingRefusal: "backlog_full",
    };
    return perform(listener, request, SILENCE_SECONDS);
  }
}

/**
 * Whether the node would refuse the same checkpoint in any later attempt.
 * @param {unknown} error
 * @returns {error is ResponseError}
 */
function isRefusedForGood(error) {
  if (!(error instanceof ResponseError)) return false;
  return error.code === "turn_failed" || [400, 404, 413, 422, 508].includes(error.response.status);
}

module.exports = { Journal, isRefusedForGood };
