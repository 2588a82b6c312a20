// One call: hands the function Express's objects, and sends what it returns or calls back with.
"use strict";

const { inspect } = require("node:util");
const { noteError } = require("./causes.js");
const { keepCookiesApart } = require("./cookie-headers.js");
const { readFetchResponse } = require("./fetch-response.js");
const { asStream, checkPieces, isBlob, tagOf } = require("./response-body.js");

const WHAT_TO_RETURN = 'Return an object such as { status: 200, body: "hello" }';
const LAMBDA_ANSWER = "the function returned a statusCode, as Lambda's do. Use --handler lambda";

/** @typedef {import("express").Request} Request */
/** @typedef {import("express").Response} Response */
/** @typedef {{status?: number, body?: any, headers?: any}} Answer */

/**
 * @param {Function} userFunction
 * @param {Request} request
 * @param {Response} response
 */
async function callFunction(userFunction, request, response) {
  const context = { request, response };
  /** @type {(status?: number, body?: unknown, headers?: Answer["headers"]) => void} */
  const callback = (status, body, headers) => send(response, { status, body, headers });
  try {
    if (userFunction.length >= 2) {
      const returned = await userFunction(context, callback);
      if (isLambdaAnswer(returned) && !hasStarted(response)) fail(response, LAMBDA_ANSWER);
      return;
    }
    const answer = await (userFunction.length === 1 ? userFunction(context) : userFunction());
    // A function may return Express's response, whose `status` is a method and not a code.
    if (answer !== response && answer?.status)
      send(response, tagOf(answer) === "Response" ? readFetchResponse(answer) : answer);
    else if (!hasStarted(response))
      handleMissingStatus(response, answer, userFunction.length === 1);
  } catch (error) {
    fail(response, error);
  }
}

/** @param {any} answer */
function isLambdaAnswer(answer) {
  return answer?.constructor === Object && "statusCode" in answer;
}

/**
 * A stream that is piped into the response listens for `unpipe`, even before its first byte.
 * @param {Response} response
 */
function hasStarted(response) {
  return response.headersSent || response.listenerCount("unpipe") > 0;
}

/**
 * As in Fission, a function that returns no status may respond by itself later. The call fails at
 * once if the returned value looks like a mistaken answer.
 * @param {Response} response
 * @param {unknown} answer
 * @param {boolean} hasContext
 */
function handleMissingStatus(response, answer, hasContext) {
  const mistake = describeMistake(answer) ?? (hasContext ? undefined : "no status");
  if (isLambdaAnswer(answer)) console.error(LAMBDA_ANSWER);
  if (mistake) return fail(response, `the function returned ${mistake}. ${WHAT_TO_RETURN}`);
  response.once("close", () => {
    if (response.headersSent) return;
    console.error(`the function returned no status, and sent no response. ${WHAT_TO_RETURN}`);
  });
}

/** @param {unknown} answer */
function describeMistake(answer) {
  if (answer === undefined || answer === null) return "no answer";
  if (typeof answer === "string" && answer) return "a string";
  if (Buffer.isBuffer(answer)) return "a Buffer";
  // Only a literal: `request.on(...)` returns the request, which has a body too.
  const isLiteral = Object.getPrototypeOf(answer) === Object.prototype;
  return isLiteral && Object.hasOwn(answer, "body") ? "a body without a status" : undefined;
}

/**
 * @param {Response} response
 * @param {Answer} answer without a status, the function finishes the response by itself
 */
function send(response, { status, body, headers }) {
  if (!status) return;
  if (typeof body?.then === "function") {
    Promise.resolve(body).then(
      (settled) => send(response, { status, body: settled, headers }),
      (error) => fail(response, error),
    );
    return;
  }
  try {
    // A status below 200 is provisional, and the caller would wait for the real one.
    if (!Number.isInteger(status) || status < 200 || status > 999) {
      throw new TypeError(`the status is ${inspect(status)}. Give an integer from 200 to 999`);
    }
    response.status(status);
    if (tagOf(body) === "Response") {
      const inner = readFetchResponse(body);
      response.set(inner.headers);
      body = inner.body;
    } else if (isBlob(body)) {
      if (!response.get("Content-Type"))
        response.setHeader("Content-Type", body.type || "application/octet-stream");
    }
    setHeaders(response, headers ?? {});
    const stream = asStream(body);
    if (stream) return sendStream(response, stream);
    response.send(body);
    discardUnreadBody(response.req);
  } catch (error) {
    fail(response, error);
  }
}

/**
 * @param {Response} response
 * @param {any} headers an object, or pairs such as those of a Map or of fetch's Headers
 */
function setHeaders(response, headers) {
  if (typeof headers === "object" && !(Symbol.iterator in headers))
    return void response.set(headers);
  if (headers[Symbol.toStringTag] === "Headers") keepCookiesApart();
  const seen = new Set();
  for (const pair of headers) {
    if (!Array.isArray(pair))
      throw new TypeError("the headers are not pairs. Give { name: value }");
    const [name, value] = pair;
    if (seen.has(name.toLowerCase())) response.append(name, value);
    else response.set(name, value);
    seen.add(name.toLowerCase());
  }
}

/**
 * @param {Response} response
 * @param {import("node:stream").Readable} body
 */
function sendStream(response, body) {
  const mayHoldText = body.readableObjectMode || body.readableEncoding;
  const pieces = mayHoldText ? body.pipe(checkPieces(response.get("Content-Type"))) : body;
  for (const stream of new Set([body, pieces]))
    stream.on("error", (error) => fail(response, error));
  if (response.destroyed) body.destroy();
  response.on("close", () => body.destroy());
  pieces.pipe(response);
}

/**
 * A caller may send its whole body before it reads, and Node only skips it once the answer is out.
 * @param {Request} request
 */
function discardUnreadBody(request) {
  if (request.readableFlowing === null) request.resume();
}

/**
 * @param {Response} response
 * @param {unknown} error
 */
function fail(response, error) {
  console.error(error);
  noteError(response, error);
  if (!response.headersSent) {
    for (const name of response.getHeaderNames()) {
      if (name.startsWith("content-")) response.removeHeader(name);
    }
    response.status(500).send("Internal server error");
  } else if (!response.writableEnded) {
    // Only a broken connection tells the caller that the answer is incomplete.
    response.destroy();
  }
}

module.exports = { callFunction };
