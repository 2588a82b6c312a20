// A request to the node's function listener: its credential, its chain and its retries.
"use strict";

const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { urlToHttpOptions } = require("node:url");
const { exchange } = require("./connection.js");
const { TroupeError, errorFor } = require("./errors.js");
const { Response } = require("./values.js");

// What a request takes over from the call that the function is serving.
const CHAIN_HEADERS = [
  "x-fission-request-id",
  "traceparent",
  "tracestate",
  "x-fission-invocation-depth",
  "x-troupe-chain",
];
// The runtime's call-log.js sets this global, so that a bundled copy of this module finds it too.
const CALL_STORAGE = Symbol.for("troupe.callStorage");
const DEFAULT_TIMEOUT_SECONDS = 30;
const RETRY_MS = 10_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1000;

/**
 * @typedef {object} Request
 * @property {string} action what errors call it
 * @property {string} method
 * @property {string} target
 * @property {Record<string, string>} [headers] with names in lower case
 * @property {Uint8Array} [body]
 * @property {boolean} [isRepeatable] whether arriving twice does no harm
 * @property {string} [passingRefusal] the code of one that changes nothing, and is worth waiting out
 */
/** @typedef {{url: string, token: string, exchange?: typeof exchange}} Listener */
/**
 * @typedef {object} Context the call that the code is serving
 * @property {Record<string, unknown>} headers
 * @property {import("./turn/turn.js").Turn | import("./workflow/run.js").Run
 *   | import("./workflow/step.js").Step} [scope]
 * @property {Listener} [standIn] takes the place of the node
 */

/** @returns {Context | undefined} */
const currentCall = () => /** @type {any} */ (globalThis)[CALL_STORAGE]?.getStore();

/** @returns {import("node:async_hooks").AsyncLocalStorage<Context | undefined>} */
function callStorage() {
  const globals = /** @type {any} */ (globalThis);
  return (globals[CALL_STORAGE] ??= new (require("node:async_hooks").AsyncLocalStorage)());
}

/** @returns {Listener} */
function functionListener() {
  const standIn = currentCall()?.standIn;
  if (standIn) return standIn;
  const { TROUPE_URL: url, TROUPE_TOKEN_PATH: tokenPath } = process.env;
  if (!url || !tokenPath) {
    throw new TroupeError(
      "the troupe module needs TROUPE_URL and TROUPE_TOKEN_PATH, which a node gives to its" +
        " functions. Run this code with 'troupe dev' or 'troupe deploy'. On a cluster, the" +
        " nodes need --function-url",
      "not_configured",
    );
  }
  const token = readOrEmpty(tokenPath).trim();
  if (!token) {
    throw new TroupeError(
      `there is no token in ${tokenPath}. The node writes it as it loads a function, so use` +
        " the troupe module only from a function's code",
      "not_configured",
    );
  }
  return { url, token };
}

/** @param {string} path */
function readOrEmpty(path) {
  try {
    return fs.readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/**
 * Rejects for a status of 400 or more.
 * @param {Listener} listener
 * @param {Request} request
 * @param {number} timeout in seconds
 */
async function perform(listener, request, timeout = DEFAULT_TIMEOUT_SECONDS) {
  if (typeof timeout !== "number" || !(timeout > 0))
    throw new TypeError(`timeout must be a number of seconds above 0, not ${timeout}`);
  const call = currentCall();
  if (call?.scope?.kind === "run") {
    throw new TroupeError(
      `${request.action}: outside a step, this would be repeated whenever the run resumes.` +
        " Put it into workflow.step()",
      "outside_step",
    );
  }
  const options = requestOptions(listener, request, call);
  const send = listener.exchange ?? exchange;
  const start = performance.now();
  const deadline = start + timeout * 1000;
  const giveUpAt = Math.min(deadline, start + RETRY_MS);
  let error;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    const outcome = await send(options, request.body, deadline - performance.now());
    let wait = pause * (1 - Math.random() / 2);
    let mayRepeat;
    if (outcome instanceof Response) {
      if (outcome.status < 400) return outcome;
      // A stored call's result may be a 503 of the function's own.
      const isPassing = outcome.status === 503 && !outcome.headers["x-troupe-call-state"];
      error = errorFor(request.action, outcome);
      mayRepeat = (isPassing && request.isRepeatable) || error.code === request.passingRefusal;
      wait += 1000 * (Number(outcome.headers["retry-after"]) || 0);
    } else {
      const { code } = outcome;
      mayRepeat = code === "not_sent" || (code === "answer_lost" && request.isRepeatable);
      // Once an attempt has left, a later failure to connect must not say that nothing was sent.
      if (code !== "not_sent" || !error)
        error = new TroupeError(`${request.action}: ${explain(outcome, listener, timeout)}`, code);
    }
    if (!mayRepeat || performance.now() + wait >= giveUpAt) throw error;
    await sleep(wait);
  }
}

/** @type {(failure: import("./connection.js").Failure, to: Listener, timeout: number) => string} */
function explain({ code, cause }, { url }, timeout) {
  switch (code) {
    case "not_sent":
      return (
        `the node at ${url} cannot be reached (${cause}), so nothing was sent.` +
        " Check that it runs, and that no network policy is in the way"
      );
    case "answer_lost":
      return (
        `the connection ended before the answer was complete (${cause}).` +
        " The request may have taken effect, so repeat it only if that does no harm"
      );
    case "timeout":
      return (
        `there was no answer within ${timeout} s, though the request may have taken effect.` +
        " To wait longer, raise timeout"
      );
  }
}

/** @type {(to: Listener, request: Request, call?: Context) => import("node:http").RequestOptions} */
function requestOptions({ url, token }, { method, target, headers, body }, call) {
  const { hostname, port } = addressOf(url);
  const all = Object.assign(chainOf(call), headers);
  // Node gives a body no length by itself if the method is GET or DELETE.
  if (body) all["content-length"] = String(body.length);
  all.authorization = `Bearer ${token}`;
  return { hostname, port, method, path: target, headers: all };
}

/** @type {Map<string, import("node:http").RequestOptions>} by URL */
const addresses = new Map();

/** @param {string} url */
function addressOf(url) {
  if (!url.startsWith("http://")) {
    const message = `the node's URL, '${url}', is not http://HOST:PORT. Correct its --function-url`;
    throw new TroupeError(message, "not_configured");
  }
  const address = addresses.get(url) ?? urlToHttpOptions(new URL(url));
  addresses.set(url, address);
  return address;
}

/** @param {Context} [call] */
function chainOf(call) {
  /** @type {Record<string, string>} */
  const headers = {};
  for (const name of CHAIN_HEADERS) {
    const value = call?.headers[name];
    if (typeof value === "string" && /^[ -~]+$/.test(value)) headers[name] = value;
  }
  return headers;
}

module.exports = {
  DEFAULT_TIMEOUT_SECONDS,
  FIRST_PAUSE_MS,
  LONGEST_PAUSE_MS,
  callStorage,
  currentCall,
  functionListener,
  perform,
  readOrEmpty,
};
