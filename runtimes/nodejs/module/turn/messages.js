// A turn on Node's request and response, for the runtime and for a function's own server.
"use strict";

const { Turn } = require("./turn.js");

const TURN_HEADER = "x-troupe-turn";
const CHANGES_LINE = /^x-troupe-changes:.*\r\n/gim;

/** @typedef {import("node:http").ServerResponse} ServerResponse */
/** @typedef {import("./stored-fields.js").TurnHeader} TurnHeader */

/**
 * Takes the header out of the request, since code that logs or echoes headers would show the state.
 * @param {import("node:http").IncomingMessage} request
 * @returns {TurnHeader}
 */
function takeTurnHeader({ headers, rawHeaders }) {
  const encoded = String(headers[TURN_HEADER]);
  delete headers[TURN_HEADER];
  for (let index = rawHeaders.length - 2; index >= 0; index -= 2) {
    const name = rawHeaders[index];
    // Node reads a fixed number of them again for `headersDistinct`, so the pair has to stay.
    if (name.length === TURN_HEADER.length && name.toLowerCase() === TURN_HEADER)
      rawHeaders[index + 1] = "";
  }
  try {
    const header = JSON.parse(Buffer.from(encoded, "base64").toString());
    if (typeof header.key === "string") return header;
  } catch {
    // The error below says what is expected.
  }
  throw new TypeError("X-Troupe-Turn is not base64 of JSON with a key. Only a node sets it");
}

/**
 * Begins a turn that ends as the response's head is written. The hook is below `writeHead`, which
 * middleware wraps, and before which frameworks may clear the headers.
 * @param {TurnHeader} header
 * @param {any} response
 */
function beginTurn(header, response) {
  const turn = new Turn(header);
  /** @type {(statusLine: string, headers: unknown) => void} */
  response._storeHeader = (statusLine, headers) => {
    const changes = turn.encodeChanges();
    const isCommitted = changes && response.statusCode < 500;
    const start = isCommitted
      ? `${statusLine}X-Troupe-Changes: ${base64Of(changes)}\r\n`
      : statusLine;
    Object.getPrototypeOf(response)._storeHeader.call(response, start, headers);
    // Only now, since Node throws for a bad header, and the code may then answer anew.
    turn.end();
    // A function that passes on another server's headers must not let that server change its key.
    const rest = response._header.slice(start.length);
    if (rest.search(CHANGES_LINE) >= 0) response._header = start + rest.replace(CHANGES_LINE, "");
  };
  return turn;
}

/** @param {string} text */
const base64Of = (text) => Buffer.from(text).toString("base64");

/** @type {(response: ServerResponse, status: number, text: string) => void} */
function answerText(response, status, text) {
  response.statusCode = status;
  response.setHeader("Content-Type", "text/plain; charset=utf-8").end(text);
}

/**
 * @param {() => unknown} alarm
 * @param {ServerResponse} response
 * @param {(error: unknown) => void} report
 */
async function answerAlarm(alarm, response, report) {
  try {
    await alarm();
    response.writeHead(204).end();
  } catch (error) {
    report(error);
    answerText(response, 500, "Internal server error");
  }
}

module.exports = { TURN_HEADER, answerAlarm, answerText, base64Of, beginTurn, takeTurnHeader };
