// What operations reject with, apart from TypeError for a wrong argument.
"use strict";

const MAX_QUOTED_CHARACTERS = 200;

/** @typedef {import("./values.js").Response} Response */

class TroupeError extends Error {
  /**
   * @param {string} message
   * @param {string} code
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

// It has no `status`, which Express and Koa would take for that of their own answer.
class ResponseError extends TroupeError {
  #response;

  /**
   * @param {string} message
   * @param {string} code
   * @param {Response} response
   */
  constructor(message, code, response) {
    super(message, code);
    this.#response = response;
  }

  // As a getter, it keeps the answer's headers out of a logged error.
  get response() {
    return this.#response;
  }
}

class VersionConflictError extends ResponseError {}

for (const kind of [TroupeError, ResponseError, VersionConflictError])
  kind.prototype.name = kind.name;

/**
 * @param {string} action
 * @param {Response} response
 */
function errorFor(action, response) {
  const { status, headers } = response;
  const refusal = headers["x-troupe-error"];
  const fields = refusal || headers["x-fission-component"] ? fieldsOf(response) : {};
  const code = refusal ?? fields.reason;
  if (code) {
    const Kind = code === "version_conflict" ? VersionConflictError : ResponseError;
    const cause = fields.error || fields.message || code;
    return new Kind(`${action}: ${cause} (${status} ${code})`, code, response);
  }
  const quoted = response.text.slice(0, MAX_QUOTED_CHARACTERS).replace(/\s+/g, " ").trim();
  const message = `${action}: the function answered ${status}${quoted && ": "}${quoted}`;
  const hint = status >= 500 ? ". Its log says why" : "";
  return new ResponseError(message + hint, "function_status", response);
}

/** @param {Response} response */
function fieldsOf(response) {
  try {
    return response.json() ?? {};
  } catch {
    return {};
  }
}

module.exports = { ResponseError, TroupeError, VersionConflictError, errorFor };
