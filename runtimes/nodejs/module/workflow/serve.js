// Turns a run's request into the answer that the node expects.
"use strict";

const { parse } = require("../json.js");
const { Changes } = require("../turn/changes.js");
const { StoredFields } = require("../turn/stored-fields.js");
const { History } = require("./history.js");
const { Run } = require("./run.js");

// Public callers can read this, and so it gives no cause.
const FAILED = '{"error":"the run has failed"}';

/** @typedef {{contentType?: string, text: string}} Input the body of the call that began the run */
/** @typedef {{status: number, body: string, changes: string}} RunAnswer the last two are JSON */

/**
 * Rejects if the attempt can commit nothing more.
 * @param {(input: any) => unknown} main
 * @param {import("../turn/stored-fields.js").TurnHeader} turn
 * @param {Input} request
 * @param {import("./run.js").Host} host
 * @returns {Promise<RunAnswer>}
 */
async function serveRun(main, turn, { contentType = "", text }, host) {
  let input;
  try {
    input = text ? parse(text) : undefined;
  } catch (error) {
    if (/[/+]json *(;|$)/i.test(contentType)) return refuseInput(/** @type {Error} */ (error));
    input = text;
  }
  const history = new History(await new StoredFields(turn).list("", { values: true }));
  const answer = await new Run(turn, history, host).resume(main, input);
  if ("lost" in answer) throw answer.lost;
  return answerWith(answer.changes, answer.output);
}

/** @param {Error} error */
function refuseInput({ message }) {
  const changes = new Changes();
  // Buffer replaces the halves of surrogate pairs, which the message's quote may have cut.
  const cause = `the input is declared as JSON, and is not: ${Buffer.from(message)}`;
  changes.run = { state: "failed", cause };
  return answerWith(changes);
}

/** @type {(changes: Changes, output?: string) => RunAnswer} */
function answerWith(changes, output = "") {
  const state = changes.run?.state;
  if (state === "failed") return { status: 500, body: FAILED, changes: changes.encode() };
  return { status: state === "waiting" ? 202 : 200, body: output, changes: changes.encode() };
}

module.exports = { serveRun };
