// Makes an error that an app leaves uncaught fail its own call, and no other.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { noteError } = require("../causes.js");

/** @typedef {import("node:http").ServerResponse} ServerResponse */

/** @type {AsyncLocalStorage<ServerResponse>} */
const currentCall = new AsyncLocalStorage();

// The runtime's own listener logs the error.
process.on("uncaughtException", (error) => {
  const response = currentCall.getStore();
  if (response) answerFailure(response, error);
});

/**
 * Calls a request listener.
 * @param {Function} listener
 * @param {unknown} self
 * @param {unknown} request
 * @param {ServerResponse} response
 */
function guard(listener, self, request, response) {
  try {
    // Express 4 drops the promises of its handlers, so nothing else would see them fail.
    const result =
      "handle" in listener
        ? traceErrors(response, () => listener.call(self, request, response))
        : listener.call(self, request, response);
    if (result instanceof Promise) result.catch((error) => failCall(response, error));
  } catch (error) {
    failCall(response, error);
  }
}

/**
 * Also blames the call for errors in the callbacks and promises that `work` starts. The first use
 * slows down every promise in the process, so frameworks that catch their own errors are spared it.
 * @template T
 * @param {ServerResponse} response
 * @param {() => T} work
 */
function traceErrors(response, work) {
  return currentCall.run(response, work);
}

/**
 * @param {ServerResponse} response
 * @param {unknown} error
 */
function failCall(response, error) {
  console.error(error);
  answerFailure(response, error);
}

/** @type {(response: ServerResponse, error: unknown) => void} */
function answerFailure(response, error) {
  noteError(response, error);
  if (!response.headersSent) {
    for (const name of response.getHeaderNames()) response.removeHeader(name);
    response.writeHead(500, "Internal Server Error", { "Content-Type": "text/plain" });
    response.end("Internal server error");
  } else if (!response.writableEnded) {
    // Only a broken connection tells the caller that the answer is incomplete.
    response.destroy();
  }
}

module.exports = { failCall, guard, traceErrors };
