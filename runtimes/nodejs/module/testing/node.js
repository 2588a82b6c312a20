// `troupe/testing`: a node in memory for unit tests, around the real code of turns and replays.
// testing.d.ts describes it.
"use strict";

const { inspect } = require("node:util");
const { checkFunctionName, milliseconds, refuseOptions } = require("../arguments.js");
const { call, send, signal } = require("../calls.js");
const { ResponseError, errorFor } = require("../errors.js");
const { FORMATS } = require("./formats.js");
const { Ledger } = require("./ledger.js");
const { Refusal } = require("./messages.js");

/** @typedef {import("../testing.js").Node} Declared */

/** @implements {Declared} */
class Node {
  #ledger;

  constructor({ now = new Date(), ...unknown } = {}) {
    refuseOptions(unknown);
    if (!(now?.getTime?.() >= 0)) throw new TypeError(`now must be a Date, not ${inspect(now)}`);
    this.#ledger = new Ledger(now.getTime());
  }

  get now() {
    return new Date(this.#ledger.agenda.now);
  }

  /** @type {Declared["function"]} */
  function(name, code, { keyed = false, alarm, format = "fission", ...unknown } = {}) {
    refuseOptions(unknown);
    if (!Object.hasOwn(FORMATS, format)) {
      const known = Object.keys(FORMATS).join(", ");
      throw new TypeError(`the stand-in has no format ${inspect(format)}. It has ${known}`);
    }
    const exported = /** @type {any} */ (code);
    const handler = exported?.default ?? exported;
    if (typeof handler !== "function" && !(format === "fetch" && handler?.fetch))
      throw new TypeError(`'${name}' needs a function, or a module that exports one as default`);
    const owner = [handler, exported].find((one) => typeof one.alarm === "function");
    this.#ledger.functions.set(checkFunctionName(name), {
      serve: (call, onHead) => FORMATS[format](handler, call, onHead),
      isKeyed: keyed,
      alarm: alarm ?? owner?.alarm.bind(owner),
    });
  }

  /** @type {Declared["mock"]} */
  mock(name, answer) {
    this.function(name, typeof answer === "function" ? answer : () => answer, {
      format: "payload",
    });
  }

  /** @type {Declared["workflow"]} */
  workflow(name, code) {
    const exported = /** @type {any} */ (code);
    const main = exported?.default ?? exported?.main ?? exported;
    if (typeof main !== "function")
      throw new TypeError(`'${name}' needs a function, or a module that exports one as default`);
    this.#ledger.functions.set(checkFunctionName(name), { main });
  }

  /** @type {Declared["call"]} */
  call(name, payload, options) {
    return perform(this.#ledger, () => call(name, payload, options));
  }

  /** @type {Declared["send"]} */
  async send(name, payload, options) {
    await perform(this.#ledger, () => send(name, payload, options));
  }

  /** @type {Declared["start"]} */
  async start(name, input, { id, ...unknown } = {}) {
    refuseOptions(unknown);
    if (!this.#ledger.functions.get(name)?.main)
      throw new TypeError(`there is no workflow '${name}'. Register it with workflow()`);
    return this.run(name, (await this.call(name, input, { key: id })).json().runId);
  }

  /** @type {Declared["run"]} */
  run(name, id) {
    const stored = this.#ledger.findRun(name, id);
    if (!stored) throw new TypeError(`workflow '${name}' has no run '${id}'`);
    return new Run(this.#ledger, name, stored);
  }

  /** @type {Declared["advance"]} */
  async advance(length) {
    await perform(this.#ledger, () =>
      this.#ledger.agenda.runDue(milliseconds("the length", length)),
    );
  }

  /** @type {Declared["state"]} */
  state(name, key) {
    return this.#ledger.key(name, key).values();
  }

  /** @type {Declared["alarm"]} */
  alarm(name, key) {
    const { alarm } = this.#ledger.key(name, key);
    return alarm === undefined ? undefined : new Date(alarm);
  }

  /** @type {Declared["calls"]} */
  calls(name) {
    return this.#ledger.received.filter((call) => call.function === name);
  }

  /** @type {Declared["sent"]} */
  sent(name) {
    return this.#ledger.sent.filter((call) => name === undefined || call.function === name);
  }

  /** @type {Declared["events"]} */
  events(topic) {
    return this.#ledger.events.filter((event) => event.topic === topic);
  }
}

class Run {
  #ledger;
  #workflow;
  #stored;

  /**
   * @param {Ledger} ledger
   * @param {string} workflow
   * @param {import("./stored-run.js").StoredRun} stored
   */
  constructor(ledger, workflow, stored) {
    this.id = stored.id;
    this.#ledger = ledger;
    this.#workflow = workflow;
    this.#stored = stored;
  }

  get state() {
    return this.#stored.state;
  }

  get output() {
    return this.#stored.output;
  }

  get cause() {
    return this.#stored.cause;
  }

  get steps() {
    return this.#stored.steps;
  }

  /** @type {(name: string, value?: unknown) => Promise<void>} */
  signal(name, value) {
    return perform(this.#ledger, () => signal(this.#workflow, this.id, name, value));
  }

  cancel() {
    return perform(this.#ledger, () => this.#stored.cancel());
  }

  retry() {
    return perform(this.#ledger, () => this.#stored.retry());
  }
}

/**
 * Does something as a caller would, and then all that has become due.
 * @template T
 * @param {Ledger} ledger
 * @param {() => T | Promise<T>} request
 * @returns {Promise<T>}
 */
async function perform(ledger, request) {
  try {
    try {
      return await ledger.within({}, undefined, request);
    } finally {
      // A turn that answers 4xx is committed too.
      await ledger.agenda.runDue();
    }
  } catch (error) {
    if (error instanceof Refusal) throw errorFor("the stand-in", error.answer);
    if (error instanceof ResponseError && ledger.thrown.has(error.response)) {
      error.cause = ledger.thrown.get(error.response);
      error.message = error.message.replace(/: Internal server error.*/, () => `: ${error.cause}`);
    }
    throw error;
  }
}

module.exports = { Node };
