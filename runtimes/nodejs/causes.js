// Tells the node what a call threw, in a header of an answer whose status is 500 or more.
"use strict";

const http = require("node:http");
const { inspect } = require("node:util");
const { placeOfError } = require("./load-error.js");
const { stagedPath } = require("./staging.js");

const CAUSE_HEADER = "X-Troupe-Cause";
const MAX_CAUSE_CHARACTERS = 300;

/** @type {{order: import("./load-request.js").LoadRequest, host: import("./protocol.js").Host}} */
let loaded;
/** @type {WeakMap<object, unknown>} by response */
const noted = new WeakMap();
/** @type {Error | undefined} */
let justLogged;
let isHooked = false;

/**
 * @param {import("./load-request.js").LoadRequest} order
 * @param {import("./protocol.js").Host} host
 */
function setLoadedCode(order, host) {
  loaded = { order, host };
}

/**
 * Makes `error` the cause, if `response` goes on to fail.
 * @param {object} response
 * @param {unknown} error
 */
function noteError(response, error) {
  hookHeads();
  noted.set(response, error);
}

/**
 * Hono, and much of users' own code, catches an error, logs it and answers 500. Such an error
 * counts until the callbacks of its promises have run, since no other call arrives meanwhile.
 */
function noteLoggedErrors() {
  const print = console.error;
  console.error = function error(...values) {
    const logged = values.find((value) => value instanceof Error);
    if (logged) {
      hookHeads();
      justLogged = logged;
      queueMicrotask(() => process.nextTick(() => (justLogged = undefined)));
    }
    print(...values);
  };
}

/**
 * Waits for the first error, so that a function which has none pays nothing. The hook is below
 * `writeHead`, which middleware has wrapped by then, and before which frameworks clear the headers.
 */
function hookHeads() {
  if (isHooked) return;
  isHooked = true;
  const prototype = /** @type {any} */ (http.ServerResponse.prototype);
  const store = prototype._storeHeader;
  /** @type {(this: http.ServerResponse, statusLine: string, headers: unknown) => void} */
  prototype._storeHeader = function (statusLine, headers) {
    store.call(this, this.statusCode < 500 ? statusLine : statusLine + causeLines(this), headers);
  };
}

/** @param {http.ServerResponse} response */
function causeLines(response) {
  const error = noted.has(response) ? noted.get(response) : justLogged;
  // The function may run servers of its own, whose callers must not see its code.
  if (error === undefined || !loaded?.host.connections.has(response.req?.socket)) return "";
  // Buffer replaces the halves of surrogate pairs, which encodeURI refuses.
  const text = Buffer.from(describe(error).trim().slice(0, MAX_CAUSE_CHARACTERS)).toString();
  // Any proxy drops a header that Connection names, so no other router passes it on either.
  return `${CAUSE_HEADER}: ${encodeURI(text)}\r\nConnection: ${CAUSE_HEADER}\r\n`;
}

/** @param {unknown} error */
function describe(error) {
  try {
    if (typeof error === "string") return error.split("\n")[0];
    if (!(error instanceof Error)) return inspect(error, { breakLength: Infinity }).split("\n")[0];
    const place = placeOf(error);
    return [place, String(error).split("\n")[0]].filter(Boolean).join(": ");
  } catch {
    return "an error that cannot be shown";
  }
}

/**
 * @param {unknown} error
 * @returns {string} `file:line` in the function's code, or nothing
 */
function placeOf(error) {
  return error instanceof Error ? placeOfError(error, loaded.order, stagedPath()) : "";
}

module.exports = { noteError, noteLoggedErrors, placeOf, setLoadedCode };
