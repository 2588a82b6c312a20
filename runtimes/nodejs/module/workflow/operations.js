// What a workflow's code can begin and await, with its arguments checked.
"use strict";

const { inspect } = require("node:util");
const {
  checkFunctionName,
  checkKey,
  milliseconds,
  refuseOptions,
  timeOf,
} = require("../arguments.js");
const { Cancelled, ChildError, StepError } = require("../errors.js");
const { stringify } = require("../json.js");
const { Changes } = require("../turn/changes.js");
const { fieldOfRecord } = require("./history.js");

const LONGEST_PAUSE_MS = 3_600_000;
const MAX_INPUT_BYTES = 1024 * 1024;

/** @typedef {import("./history.js").StepRecord} StepRecord */
/** @typedef {import("../index.js").Duration} Duration */
/**
 * @typedef {object} Task what the code asks for
 * @property {StepRecord["kind"]} kind
 * @property {string} name
 * @property {number} [until] of a sleep, or of a wait with a timeout
 * @property {() => unknown} [work] of a step, like the next two
 * @property {number} [retries]
 * @property {number} [backoff] in milliseconds
 * @property {unknown} [fallback] what a wait gives at its timeout
 * @property {string} [input] a child's, as JSON
 */

function ignore() {}

class Operation {
  /** @type {Error | undefined} what its promise has rejected with */
  error;
  /** How many operations had begun when the code saw this one end. */
  countAtEnd = Infinity;
  /** @type {import("./history.js").Signal | undefined} the one that will end it */
  signal;
  /** @type {(value: unknown) => void} */
  #resolve = ignore;
  /** @type {(error: Error) => void} */
  #reject = ignore;
  /** @type {Promise<any>} */
  promise = new Promise((resolve, reject) => {
    this.#resolve = resolve;
    this.#reject = reject;
  });

  /**
   * @param {number} number
   * @param {Task} task
   * @param {StepRecord} record
   */
  constructor(number, task, record) {
    this.number = number;
    this.task = task;
    this.record = record;
  }

  /** How long a step waits after its latest attempt. */
  get pause() {
    const { backoff = 0 } = this.task;
    const doubled = backoff * 2 ** Math.min(this.record.attempts - 1, 32);
    return Math.min(doubled, Math.max(backoff, LONGEST_PAUSE_MS));
  }

  /**
   * @param {Changes} changes gets the record
   * @param {string} [result] as JSON
   */
  write(changes = new Changes(), result) {
    const json = JSON.stringify(this.record);
    const text = result === undefined ? json : `${json.slice(0, -1)},"result":${result}}`;
    changes.set(fieldOfRecord(this.number), text, "its result");
    return changes;
  }

  /**
   * Shows the code what the record says, so that the first time and each replay are alike.
   * @param {import("./history.js").History} history
   */
  settle(history) {
    const { state, signal, timedOut, result } = this.record;
    if (state === "succeeded") {
      if (timedOut) this.#resolve(this.task.fallback);
      else this.#resolve(signal ? history.valueOfSignal(signal) : result);
      return;
    }
    this.error = errorOf(this.record);
    // The code may await it later, or never if it has lost a race.
    this.promise.catch(ignore);
    this.#reject(this.error);
  }
}

/** @param {StepRecord} record */
function errorOf({ name, state, attempts, error = "", child, byCancel }) {
  if (byCancel) return new Cancelled("the run is cancelled");
  if (child === undefined) return new StepError(name, attempts, error);
  return new ChildError(name, child, state === "failed" ? error : undefined);
}

/** @type {(name: string, work: () => unknown, options?: import("../index.js").StepOptions) => Task} */
function stepTask(name, work, { retries = 3, backoff = 1, ...unknown } = {}) {
  checkKey("a step's name", name);
  refuseOptions(unknown);
  if (typeof work !== "function") {
    throw new TypeError(
      `step '${name}' needs a function, such as () => work(), so that a replay can skip the work`,
    );
  }
  if (!(Number.isInteger(retries) || retries === Infinity) || retries < 0)
    throw new TypeError(`retries must be an integer from 0, not ${inspect(retries)}`);
  return { kind: "step", name, work, retries, backoff: milliseconds("backoff", backoff) };
}

/** @type {(length: Duration | Date, now: number) => Task} */
function sleepTask(length, now) {
  return { kind: "sleep", name: "sleep", until: timeOf("a sleep's length", length, now) };
}

/** @type {(name: string, options: import("../index.js").WaitOptions<unknown> | undefined, now: number) => Task} */
function waitTask(name, options = {}, now) {
  checkKey("a signal's name", name);
  if (typeof options !== "object")
    throw new TypeError("waitFor takes an object of options, such as { timeout: 60 }");
  const { timeout, default: fallback, ...unknown } = options;
  refuseOptions(unknown);
  const until = timeout === undefined ? undefined : timeOf("timeout", timeout, now);
  return { kind: "wait", name, until, fallback };
}

/** @type {(name: string, input: unknown) => Task} */
function childTask(name, value) {
  const owner = `the input of child '${checkFunctionName(name)}'`;
  const input = stringify(value ?? null, owner);
  if (Buffer.byteLength(input) > MAX_INPUT_BYTES)
    throw new RangeError(`${owner} exceeds 1 MiB as JSON. Keep it elsewhere, and pass its name`);
  return { kind: "child", name, input };
}

module.exports = { Operation, childTask, sleepTask, stepTask, waitTask };
