// Says why a run has failed, and what a retry has to do again.
"use strict";

const { inspect } = require("node:util");
const { Cancelled } = require("../errors.js");

const MAX_TEXT_CHARACTERS = 1000;
const ON_DIVERGENCE =
  "Outside its steps, a workflow must do the same each time: put clocks, random numbers and I/O" +
  " into steps. If the code has changed, retry the run on a version that fits its history";

/** @typedef {import("./history.js").StepRecord} StepRecord */
/** @typedef {import("./operations.js").Operation} Operation */

/**
 * Buffer replaces the halves of surrogate pairs, which the node refuses.
 * @param {string} text
 */
const shorten = (text) => Buffer.from(text.slice(0, MAX_TEXT_CHARACTERS)).toString();

/**
 * @param {any} error whatever was thrown
 * @returns {string} `Type: message`
 */
function describeError(error) {
  try {
    if (typeof error === "string") return shorten(error);
    if (typeof error?.message !== "string")
      return shorten(inspect(error, { breakLength: Infinity }));
    // A subclass that sets no name inherits its parent's.
    const name =
      Object.hasOwn(error, "name") || error.name !== "Error" ? error.name : error.constructor.name;
    return shorten(error.message ? `${name}: ${error.message}` : name);
  } catch {
    return "an error that cannot be shown";
  }
}

/** @type {(place: string | undefined, text: string) => string} */
const withPlace = (place, text) => shorten(place ? `${place}: ${text}` : text);

/** @param {Pick<StepRecord, "kind" | "name">} record */
const titleOf = ({ kind, name }) => (kind === "sleep" ? kind : `${kind} '${name}'`);

/** @type {(number: number, was: StepRecord, instead: string) => string} */
const divergence = (number, was, instead) =>
  `the code took another path on replay: step ${number} was ${titleOf(was)}, and ${instead}. ` +
  ON_DIVERGENCE;

/** @param {number} limit */
const tooMany = (limit) =>
  `a run may have ${limit} steps, sleeps, waits and children. Do more in each step, or hand the` +
  " rest to a child or a new run";

/** @param {Pick<StepRecord, "kind" | "name">} task */
const tooLate = (task) =>
  `troupe: ${titleOf(task)} began after the run had paused, and is ignored. Outside its steps, a` +
  " workflow may await only its own operations: put timers, I/O and import() into steps";

/** @type {(refusal: Error, record?: StepRecord) => string} */
const unsaved = (refusal, record) =>
  shorten(`${record ? titleOf(record) : "the run's history"} cannot be stored: ${refusal.message}`);

/**
 * Promise.any gathers the errors of all its branches.
 * @param {unknown} error
 * @returns {boolean}
 */
const isCancellation = (error) =>
  error instanceof Cancelled ||
  (error instanceof AggregateError && error.errors.some(isCancellation));

/**
 * @param {unknown} error
 * @returns {Set<unknown>} with all that it was caused by or gathers
 */
function errorsBehind(error) {
  /** @type {Set<any>} */
  const found = new Set([error]);
  for (const one of found) {
    if (one?.cause) found.add(one.cause);
    if (Array.isArray(one?.errors)) for (const part of one.errors) found.add(part);
  }
  return found;
}

/**
 * A failure that the code had handled stays, unless nothing has begun since.
 * @param {Operation[]} failed all that have failed in the run
 * @param {unknown} thrown what has failed the run
 * @param {number} count of the operations that have begun
 * @returns {import("./history.js").Failure}
 */
function planRetry(failed, thrown, count) {
  const errors = errorsBehind(thrown);
  const behind = failed.filter(({ error }) => error && errors.has(error));
  const keep = behind.reduce((least, { countAtEnd }) => Math.min(least, countAtEnd), count);
  const redo = failed.filter(({ countAtEnd }) => countAtEnd >= keep).map(({ number }) => number);
  return { redo, keep };
}

module.exports = {
  describeError,
  divergence,
  isCancellation,
  planRetry,
  titleOf,
  tooLate,
  tooMany,
  unsaved,
  withPlace,
};
