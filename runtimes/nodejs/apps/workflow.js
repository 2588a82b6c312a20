// Serves the turns of a workflow's runs.
"use strict";

const { currentCall } = require("../call-log.js");
const { noteError, placeOf } = require("../causes.js");
const { answerText, base64Of } = require("../module/turn/messages.js");
const { serveRun } = require("../module/workflow/serve.js");

const NOT_A_RUN = "this function is a workflow, which only a node with a ledger can run";
// setTimeout takes any longer time for none.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** @type {import("../module/workflow/run.js").Host} */
const HOST = {
  now: Date.now,
  wakeAt: (time, wake) => setTimeout(wake, Math.min(time - Date.now(), LONGEST_TIMER_MS)),
  placeOf,
  log: (...values) => console.error(...values),
};

/**
 * @param {(input: unknown) => unknown} main
 * @returns {import("./app.js").Listener}
 */
function workflowListener(main) {
  /** @type {(request: import("node:http").IncomingMessage, response: import("node:http").ServerResponse) => void} */
  return (request, response) => {
    const turn = currentCall.getStore()?.run;
    if (!turn) return answerText(response, 400, NOT_A_RUN);
    /** @type {Buffer[]} */
    const pieces = [];
    request.on("data", (piece) => pieces.push(piece));
    request.on("end", () => {
      const text = Buffer.concat(pieces).toString();
      serveRun(main, turn, { contentType: request.headers["content-type"], text }, HOST).then(
        (answer) => send(response, answer),
        (error) => giveUp(response, error),
      );
    });
  };
}

/**
 * @param {import("node:http").ServerResponse} response
 * @param {import("../module/workflow/serve.js").RunAnswer} answer
 */
function send(response, { status, body, changes }) {
  response.writeHead(status, {
    "Content-Type": "application/json",
    "Content-Length": Buffer.byteLength(body),
    "X-Troupe-Changes": base64Of(changes),
  });
  response.end(body);
}

/** @type {(response: import("node:http").ServerResponse, error: unknown) => void} */
function giveUp(response, error) {
  console.error(`troupe: this attempt of the run has stopped: ${error}`);
  noteError(response, error);
  answerText(response, 503, "the attempt has stopped");
}

module.exports = { workflowListener };
