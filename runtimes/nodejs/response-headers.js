// Sends a response's header values as UTF-8. Node takes one character for each byte.
"use strict";

const { checkText } = require("./response-body.js");
const { NOT_ASCII, REPLACEMENT, decodeHeader } = require("./request-text.js");

/** @typedef {import("express").Response} Response */

/** @type {WeakMap<Response, Map<string, any>>} values beyond ASCII as they were given, by name */
const givenValues = new WeakMap();

/**
 * Sets the methods on each response, since a function's Express app would swap its prototype.
 * @param {Response} response
 */
function encodeHeaders(response) {
  Object.assign(response, { set, header: set, setHeader, appendHeader });
}

/**
 * @this {Response}
 * @param {any} field a name, or an object of names and values
 * @param {unknown} [value]
 * @returns {Response}
 */
function set(field, value) {
  if (typeof field !== "string") {
    for (const name in field) this.set(name, field[name]);
    return this;
  }
  // Express would turn any value into a string first.
  const given = mapValues(value, (one) => printable(field, one));
  if (field.toLowerCase() !== "content-type")
    return this.setHeader(field, /** @type {any} */ (given));
  inherited(this).set.call(this, field, given);
  // Express looks up a value without a slash as a file's extension.
  if (this.getHeader(field) !== "false") return this;
  throw new TypeError(`the Content-Type is "${given}". Give a type such as text/plain`);
}

/**
 * @this {Response}
 * @param {string} name
 * @param {unknown} value
 * @returns {Response}
 */
function setHeader(name, value) {
  if (typeof value === "string" && !NOT_ASCII.test(value) && !givenValues.has(this)) {
    return inherited(this).setHeader.call(this, name, value);
  }
  const given = mapValues(value, (one) => printable(name, one));
  const isAscii = !NOT_ASCII.test(String(given));
  const bytes = mapValues(given, (one) => (isAscii ? String(one) : encode(this.req, name, one)));
  inherited(this).setHeader.call(this, name, Number.isFinite(value) ? value : bytes);
  if (isAscii) givenValues.get(this)?.delete(name.toLowerCase());
  else (givenValues.get(this) ?? preventReencoding(this)).set(name.toLowerCase(), given);
  if (givenValues.has(this)) putLengthLast(this);
  return this;
}

/**
 * Node recodes a Content-Disposition that follows Content-Length.
 * @param {Response} response
 */
function putLengthLast(response) {
  const length = response.getHeader("Content-Length");
  if (length === undefined) return;
  response.removeHeader("Content-Length");
  inherited(response).setHeader.call(response, "Content-Length", length);
}

/**
 * @this {Response}
 * @param {string} name
 * @param {unknown} value
 */
function appendHeader(name, value) {
  const earlier = this.getHeader(name);
  return setHeader.call(this, name, earlier === undefined ? value : [earlier, value].flat());
}

/** @param {Response} response */
function inherited(response) {
  return Object.getPrototypeOf(response);
}

/**
 * @param {unknown} value a header's value, or a list of them
 * @param {(one: any) => string | Buffer} change
 */
function mapValues(value, change) {
  return Array.isArray(value) ? value.map(change) : change(value);
}

/**
 * @param {string} name
 * @param {any} value
 * @returns {string | Buffer}
 */
function printable(name, value) {
  if (typeof value === "string") return value;
  if (value instanceof Uint8Array) return Buffer.from(value);
  const text = value instanceof Date ? value.toUTCString() : String(value);
  if (
    typeof value === "function" ||
    /^(\[object |(undefined|null|NaN|-?Infinity|Invalid Date)$)/.test(text)
  ) {
    throw new TypeError(
      `the header ${name} is ${text}. Give text, a Buffer or a number, or leave the header out`,
    );
  }
  return text;
}

/**
 * @param {Response["req"]} request
 * @param {string} name
 * @param {string | Buffer} value
 */
function encode(request, name, value) {
  if (typeof value !== "string") return value.toString("latin1");
  if (value.includes(REPLACEMENT)) return echoedBytes(request, name, value);
  return Buffer.from(checkText(value, `the header ${name}`)).toString("latin1");
}

/**
 * Finds the original bytes of the request header that was decoded, with loss, to `text`.
 * @param {Response["req"]} request
 * @param {string} name
 * @param {string} text
 */
function echoedBytes({ rawHeaders }, name, text) {
  const matches = rawHeaders.flatMap((bytes, index) =>
    index % 2 && decodeHeader(bytes) === text ? [{ bytes, from: rawHeaders[index - 1] }] : [],
  );
  const sameName = matches.filter(({ from }) => from.toLowerCase() === name.toLowerCase());
  const found = new Set((sameName.length ? sameName : matches).map(({ bytes }) => bytes));
  if (found.size === 1) return [...found][0];
  throw new TypeError(
    `the header ${name} holds U+FFFD in place of bytes that are not UTF-8. Give a Buffer, made from request.rawHeaders`,
  );
}

/**
 * Keeps a response's encoded headers from being encoded again, by Express or by Node.
 * @param {Response} response
 */
function preventReencoding(response) {
  const given = new Map();
  givenValues.set(response, given);
  const { getHeader, getHeaders, write, end } = /** @type {any} */ (response);

  /** Node writes the head in the encoding of a string that follows it. */
  const withBytes =
    (/** @type {Function} */ method) =>
    (/** @type {any[]} */ ...values) => {
      // Once `end` has measured the body, Node recodes Content-Disposition.
      if (!response.headersSent) response.writeHead(response.statusCode);
      if (typeof values[0] === "string") {
        values[0] = Buffer.from(
          values[0],
          typeof values[1] === "string" ? /** @type {any} */ (values[1]) : "utf8",
        );
      }
      return method.apply(response, values);
    };

  Object.assign(response, {
    getHeader: (/** @type {string} */ name) =>
      (response.hasHeader(name) && given.get(name.toLowerCase())) || getHeader.call(response, name),
    getHeaders: () => {
      const headers = getHeaders.call(response);
      for (const name in headers) headers[name] = response.getHeader(name);
      return headers;
    },
    write: withBytes(write),
    end: withBytes(end),
  });
  return given;
}

module.exports = { encodeHeaders };
