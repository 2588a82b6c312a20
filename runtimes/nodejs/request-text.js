// Decodes a request's URL and headers, which Node gives as Latin-1. `rawHeaders` stays unchanged.
"use strict";

const { isUtf8 } = require("node:buffer");
const querystring = require("node:querystring");

const NOT_ASCII = /[\u0080-\uffff]/;
// What decoding puts in place of bytes that are not text.
const REPLACEMENT = "\ufffd";

/** @param {string} bytes one character for each */
function decodeHeader(bytes) {
  return Buffer.from(bytes, "latin1").toString();
}

/** @param {import("express").Request} request */
function decodeHead(request) {
  if (NOT_ASCII.test(request.url)) {
    request.url = request.originalUrl = request.url.replace(/[\x80-\xff]/g, escape);
  }
  const { headers } = request;
  for (const name in headers) {
    const value = headers[name] ?? "";
    if (!NOT_ASCII.test(String(value))) continue;
    headers[name] = Array.isArray(value) ? value.map(decodeHeader) : decodeHeader(value);
    if (String(headers[name]).includes(REPLACEMENT)) {
      console.error(
        `the header ${name} holds U+FFFD for bytes that are not UTF-8. Read them from request.rawHeaders`,
      );
    }
  }
}

/** @param {string} encoded a query or a form, with one character for each byte */
function escapesAreUtf8(encoded) {
  return isUtf8(Buffer.from(unescape(encoded), "latin1"));
}

/**
 * Express calls this when a function reads `request.query`.
 * @param {string | null} query
 */
function parseQuery(query) {
  if (query?.includes("%") && !escapesAreUtf8(query)) {
    throw new URIError("the query is not UTF-8. Read it from request.url");
  }
  // By default, keys after the thousandth are dropped.
  return querystring.parse(query ?? "", "&", "=", { maxKeys: 0 });
}

module.exports = { NOT_ASCII, REPLACEMENT, decodeHead, decodeHeader, escapesAreUtf8, parseQuery };
