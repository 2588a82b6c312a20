// Ids that have to be the same in each attempt of a run, and differ between runs.
"use strict";

// With its number and digest, a child's id has to fit into a key.
const MAX_STEM_BYTES = 480;

/** @typedef {import("../turn/stored-fields.js").TurnHeader} TurnHeader */

/** @type {(...parts: unknown[]) => string} */
function digest(...parts) {
  return require("node:crypto").createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

/** @type {(turn: TurnHeader, number: number, name: string) => string} */
const stepKey = ({ key, call }, number, name) => digest(key, call, number, name).slice(0, 32);

/**
 * A retry gets the same id, so that a failed child resumes, unless the child is to get other input.
 * @param {TurnHeader} turn
 * @param {import("./operations.js").Operation} operation
 */
function childId({ key, call }, { number, task, record: { renewal = "" } }) {
  const stem = Buffer.byteLength(key) <= MAX_STEM_BYTES ? key : digest(key);
  return `${stem}.${number}.${digest(call, task.input, renewal).slice(0, 8)}`;
}

module.exports = { childId, stepKey };
