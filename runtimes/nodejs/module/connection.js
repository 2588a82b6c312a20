// One HTTP exchange on a kept connection.
"use strict";

const { isUtf8 } = require("node:buffer");
const http = require("node:http");
const { Response } = require("./values.js");

const CONNECT_MS = 5000;
// Far below the node's limit, so that no request meets a connection just as the node closes it.
const MAX_IDLE_MS = 15_000;
const MAX_HEAD_BYTES = 1024 * 1024;
// setTimeout takes any longer time for none.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

// Unlike the global agent, this one follows no proxy variable.
const agent = new http.Agent({ keepAlive: true, timeout: MAX_IDLE_MS });

/** @typedef {{code: "not_sent" | "answer_lost" | "timeout", cause: string}} Failure */

/**
 * @param {http.RequestOptions} options
 * @param {Uint8Array | undefined} body
 * @param {number} milliseconds may be infinite
 * @returns {Promise<Response | Failure>}
 */
function exchange(options, body, milliseconds) {
  return new Promise((resolve) => {
    const request = http.request({ ...options, agent, maxHeaderSize: MAX_HEAD_BYTES });
    let isConnected = false;
    /** @type {NodeJS.Timeout | undefined} */
    let connecting;
    const deadline =
      milliseconds < LONGEST_TIMER_MS
        ? setTimeout(fail, milliseconds, "timeout", "connecting timed out")
        : undefined;

    /** @param {Response | Failure} outcome */
    function settle(outcome) {
      clearTimeout(connecting);
      clearTimeout(deadline);
      resolve(outcome);
    }
    /** @type {(code: Failure["code"], cause: string) => void} */
    function fail(code, cause) {
      settle({ code: isConnected ? code : "not_sent", cause });
      request.destroy();
    }
    /** @param {NodeJS.ErrnoException} error */
    const lose = (error) => fail("answer_lost", error.message || String(error.code));

    request.on("error", lose);
    request.on("socket", (socket) => {
      isConnected = !socket.pending;
      if (isConnected) return;
      connecting = setTimeout(fail, CONNECT_MS, "not_sent", "connecting timed out");
      socket.once("connect", () => {
        isConnected = true;
        clearTimeout(connecting);
      });
    });
    request.on("response", (answer) => {
      /** @type {Buffer[]} */
      const pieces = [];
      answer.on("error", lose);
      answer.on("data", (piece) => pieces.push(piece));
      answer.on("end", () => {
        const status = Number(answer.statusCode);
        settle(new Response(status, decoded(answer.headers), Buffer.concat(pieces)));
        // The rest of a refused body has no reader.
        if (!request.writableFinished) request.destroy();
      });
    });
    request.end(body);
  });
}

/**
 * Node gives one character for each byte.
 * @param {http.IncomingHttpHeaders} headers
 */
function decoded(headers) {
  /** @param {string} value */
  function decode(value) {
    const bytes = /[\x80-\xff]/.test(value) && Buffer.from(value, "latin1");
    return bytes && isUtf8(bytes) ? bytes.toString() : value;
  }
  for (const [name, value = ""] of Object.entries(headers))
    headers[name] = Array.isArray(value) ? value.map(decode) : decode(value);
  return headers;
}

module.exports = { exchange };
