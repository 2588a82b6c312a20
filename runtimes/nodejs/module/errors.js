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

class StepError extends TroupeError {
  /**
   * @param {string} step
   * @param {number} attempts
   * @param {string} error
   */
  constructor(step, attempts, error) {
    const count = `${attempts} attempt${attempts === 1 ? "" : "s"}`;
    super(`step '${step}' failed after ${count}: ${error}`, "step_failed");
    this.step = step;
    this.attempts = attempts;
    this.error = error;
  }
}

class ChildError extends TroupeError {
  /**
   * @param {string} workflow
   * @param {string} runId
   * @param {string | undefined} error nothing if the child was cancelled
   */
  constructor(workflow, runId, error) {
    const end = error === undefined ? "was cancelled" : `failed: ${error}`;
    const code = error === undefined ? "child_cancelled" : "child_failed";
    super(`child '${workflow}' (run '${runId}') ${end}`, code);
    this.workflow = workflow;
    this.runId = runId;
    this.error = error;
  }
}

class PermanentError extends Error {}

class Cancelled extends Error {}

const KINDS = {
  Cancelled,
  ChildError,
  PermanentError,
  ResponseError,
  StepError,
  TroupeError,
  VersionConflictError,
};

// The runtime's copy of this module runs the turns of a function that bundles a copy of its own, so
// `instanceof` has to hold between copies.
for (const [name, kind] of Object.entries(KINDS)) {
  const brand = Symbol.for(`troupe.${name}`);
  kind.prototype.name = name;
  Object.defineProperty(kind.prototype, brand, { value: true });
  Object.defineProperty(kind, Symbol.hasInstance, {
    value(/** @type {any} */ value) {
      if (this === kind) return value?.[brand] === true;
      return Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}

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

module.exports = {
  Cancelled,
  ChildError,
  PermanentError,
  ResponseError,
  StepError,
  TroupeError,
  VersionConflictError,
  errorFor,
};
