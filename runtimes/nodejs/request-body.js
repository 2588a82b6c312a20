// Express's body parsers, changed to reject invalid text and to keep big integers exact.
"use strict";

const { isUtf8 } = require("node:buffer");
const express = require("express");
// @ts-ignore: only an installed runtime has this package and its types.
const iconv = require("iconv-lite");
const { mayHoldBigInteger, parseExactly } = require("./json.js");
const { REPLACEMENT, escapesAreUtf8 } = require("./request-text.js");

/** @typedef {(request: object, response: object, body: Buffer, charset: string) => void} Verify */

/** @type {WeakMap<object, string>} the requests whose JSON has to be parsed again, and its text */
const inexact = new WeakMap();

/** @param {express.Request} request */
function hasBody({ headers }) {
  return "content-length" in headers || "transfer-encoding" in headers;
}

/** @returns {express.RequestHandler[]} */
function bodyParsers() {
  const limit = process.env.BODY_PARSER_LIMIT || "1mb";
  return [
    express.urlencoded({ limit, extended: false, verify: verifyForm }),
    express.json({ limit, verify: verifyJson }),
    express.raw({ limit, verify: keepBytes }),
    express.text({ limit, type: "text/*", verify: verifyText }),
    restoreIntegers,
  ];
}

/**
 * A webhook's signature covers the bytes, which the parsed body cannot give back.
 * @type {(request: object, response: object, body: Buffer) => void}
 */
function keepBytes(request, _response, body) {
  Object.assign(request, { rawBody: body });
}

/** @type {Verify} */
function verifyText(request, response, body, charset) {
  keepBytes(request, response, body);
  const isText =
    charset === "utf-8" ? isUtf8(body) : !iconv.decode(body, charset).includes(REPLACEMENT);
  if (!isText) refuse(charset);
}

/** @type {Verify} */
function verifyForm(request, response, body, charset) {
  verifyText(request, response, body, charset);
  if (charset === "utf-8" && !escapesAreUtf8(body.toString("latin1"))) refuse(charset);
}

/** @type {Verify} */
function verifyJson(request, response, body, charset) {
  verifyText(request, response, body, charset);
  const text = iconv.decode(body, charset);
  if (mayHoldBigInteger(text)) inexact.set(request, text);
}

/** @type {(request: express.Request, _: unknown, next: () => void) => void} */
function restoreIntegers(request, _, next) {
  const text = inexact.get(request);
  if (text) request.body = parseExactly(text);
  next();
}

/** @param {string} charset */
function refuse(charset) {
  const cause =
    `the request's body is not '${charset}' text.` +
    " Name its charset in Content-Type, or send it as application/octet-stream";
  console.error(cause);
  throw Object.assign(new Error(cause), { status: 400 });
}

module.exports = { bodyParsers, hasBody, keepBytes };
