// Serves a bare `(req, res)` function. It may be written for Functions Framework, and expect Express's
// methods, `req.body` and `req.rawBody`; or for Node's own server, and read the request as a stream.
"use strict";

const { Readable } = require("node:stream");
const express = require("express");
const { keepBytes } = require("../request-body.js");
const { failCall } = require("./failure.js");

const RETURNED_ANSWER =
  "the function returned its answer, and did not write it to res." +
  " Use --handler fetch for a Response, lambda for a statusCode, or fission for a status";

/** @param {Function} handler */
function httpFunctionListener(handler) {
  // The router has limited the body's size.
  const options = { limit: Number.MAX_SAFE_INTEGER, verify: keepBytes };
  const parse = express
    .Router()
    .use(express.json({ ...options, type: ["application/json", "application/cloudevents+json"] }))
    .use(express.text(options))
    .use(express.urlencoded({ ...options, extended: true }))
    .use(express.raw({ ...options, type: () => true }));

  const app = express().disable("x-powered-by").disable("etag").set("query parser", "extended");
  return app.use(async (request, response, next) => {
    try {
      const bytes = await peekBody(request);
      response.once("finish", () => request.resume());
      await addBody(request, bytes, parse);
      const returned = await handler(request, response, next);
      if (isAnswer(returned) && !response.headersSent) failCall(response, RETURNED_ANSWER);
    } catch (error) {
      if (error instanceof UnreadableBody && !response.headersSent) {
        response.status(error.status).type("text").send(error.message);
      } else failCall(response, error);
    }
  });
}

/** @param {any} value */
function isAnswer(value) {
  if (value?.[Symbol.toStringTag] === "Response") return true;
  return value?.constructor === Object && ("status" in value || "statusCode" in value);
}

/**
 * Reads the whole body, and puts it back before the stream can end.
 * @param {express.Request} request
 * @returns {Promise<Buffer> | undefined}
 */
function peekBody(request) {
  const { "content-length": length, "transfer-encoding": encoding } = request.headers;
  if (!encoding && !Number(length)) return undefined;
  return new Promise((resolve, reject) => {
    /** @type {Buffer[]} */
    const pieces = [];
    function collect() {
      while (request.readableLength > 0) pieces.push(request.read());
      if (!request.complete) return;
      request.off("readable", collect).off("error", reject);
      const bytes = Buffer.concat(pieces);
      if (bytes.length > 0) request.unshift(bytes);
      resolve(bytes);
    }
    request.on("readable", collect).on("error", reject);
  });
}

class UnreadableBody extends Error {
  /** @param {Error & {status?: number}} cause */
  constructor(cause) {
    super(cause.message);
    this.status = cause.status ?? 400;
  }
}

/**
 * A body that cannot be parsed fails only a function that asks for `req.body`.
 * @param {express.Request} request
 * @param {Buffer | undefined} bytes
 * @param {express.Router} parse
 */
async function addBody(request, bytes, parse) {
  if (!bytes?.length) return void (request.body = {});
  const { headers, method, socket, complete } = request;
  /** @type {any} */
  const copy = Object.assign(Readable.from([bytes]), {
    headers,
    method,
    socket,
    complete,
    url: "/",
  });
  const error = await new Promise((resolve) => parse(copy, /** @type {any} */ ({}), resolve));
  Object.assign(request, { rawBody: copy.rawBody ?? bytes, body: copy.body });
  if (!error) return;
  Object.defineProperty(request, "body", {
    get() {
      throw new UnreadableBody(error);
    },
    set(value) {
      Object.defineProperty(request, "body", { value, writable: true });
    },
  });
}

module.exports = { httpFunctionListener };
