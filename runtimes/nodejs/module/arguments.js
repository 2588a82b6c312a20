// Checks what a caller gave, and turns it into the parts of a request.
"use strict";

const { unescape } = require("node:querystring");
const { inspect, types } = require("node:util");
const { stringify } = require("./json.js");

// These describe the caller's own connection, as when it passes on all the headers that it got.
const CONNECTION_HEADERS = new Set([
  ...["host", "connection", "keep-alive", "upgrade", "expect", "te", "trailer"],
  ...["content-length", "transfer-encoding"],
]);
const MAX_KEY_BYTES = 512;
const DAY_MS = 86_400_000;
const CENTURY_MS = 36_500 * DAY_MS;
/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(ms|[smhd])/g;
const UNFIT_IN_PATH = /%(?![0-9a-f]{2})|[^\w/%:@!$&'()*+,;=.~-]+/gi;

/**
 * A misspelt `idempotencyKey` or `ifVersion` would otherwise lose its guarantee without a word.
 * @param {object} unknown the options that are left once the known ones are taken
 */
function refuseOptions(unknown) {
  const [name] = Object.keys(unknown);
  if (name !== undefined)
    throw new TypeError(`there is no option '${name}' here. Options are in camel case`);
}

/** @param {string} name */
function checkFunctionName(name) {
  if (typeof name !== "string" || !/^[a-z0-9][\w.:-]*$/i.test(name)) {
    throw new TypeError(
      `${inspect(name)} is not the name of a function in this namespace. Give NAME, NAME:ALIAS or` +
        " NAME:VERSION, and any path as the option path",
    );
  }
  return name;
}

/**
 * @param {string} what
 * @param {unknown} key or a run's id, which is one
 * @returns {string}
 */
function checkKey(what, key) {
  const isFit = typeof key === "string" && /^[^\p{Cc}\p{Surrogate}]+$/u.test(key);
  if (isFit && Buffer.byteLength(key) <= MAX_KEY_BYTES) return key;
  throw new TypeError(
    `${what} must be text of 1 to ${MAX_KEY_BYTES} bytes without control characters, not` +
      ` ${inspect(key, { maxStringLength: 40 })}`,
  );
}

/** @type {(name: string, path?: string, query?: import("./index.js").Query) => string} */
function callTarget(name, path = "", query = {}) {
  checkFunctionName(name);
  if (path.includes("?"))
    throw new TypeError("path holds a '?'. Use the option query, or write the sign as %3F");
  // Whatever resolves these would reach another function than the one that was named.
  if (/(^|\/)\.\.?(\/|$)/.test(unescape(path)))
    throw new TypeError("path must not have a segment that is '.' or '..'");
  const slash = path && !path.startsWith("/") ? "/" : "";
  const escaped = path.replace(UNFIT_IN_PATH, encodeURIComponent);
  return `/v1/call/${name}${slash}${escaped}${queryText(query)}`;
}

/** @type {(what: string, given: object) => [string, unknown][]} */
function pairsOf(what, given) {
  if (typeof given !== "object" || given === null)
    throw new TypeError(`${what} must be an object, or a list of pairs`);
  return Symbol.iterator in given ? [.../** @type {any} */ (given)] : Object.entries(given);
}

/** @param {import("./index.js").Query} query */
function queryText(query) {
  const text = pairsOf("query", query)
    .flatMap(([name, value]) => [value ?? []].flat().map((item) => [name, String(item)]))
    .map((pair) => pair.map(encodeURIComponent).join("="))
    .join("&");
  return text && `?${text}`;
}

/** @param {import("./index.js").RequestHeaders} headers */
function headerFields(headers = {}) {
  /** @type {Record<string, string>} */
  const fields = {};
  for (const [given, value] of pairsOf("headers", headers)) {
    const name = given.toLowerCase();
    if (value === undefined || CONNECTION_HEADERS.has(name)) continue;
    // The request's own Authorization holds the token. The node gives this one to the function.
    const sentAs = name === "authorization" ? "x-troupe-authorization" : name;
    const items = [value].flat().map((item) => headerValue(`the header ${given}`, item));
    fields[sentAs] = items.join(", ");
  }
  return fields;
}

/**
 * No message quotes the value, which may be a secret.
 * @type {(what: string, value: unknown) => string}
 */
function headerValue(what, value) {
  if (typeof value !== "string" && typeof value !== "number")
    throw new TypeError(`${what} must be text, not ${value === null ? null : typeof value}`);
  if (/[^\t -~\x80-\uffff]/.test(String(value)))
    throw new TypeError(`${what} holds a line break or another control character`);
  // Node writes one byte for each character.
  return Buffer.from(String(value)).toString("latin1");
}

/**
 * @param {Record<string, string>} headers
 * @param {unknown} payload
 */
function withPayload(headers, payload) {
  if (payload === undefined || payload === null) return { headers, body: undefined };
  if (typeof payload === "string" && headers["content-type"])
    return { headers, body: Buffer.from(payload) };
  const { type, body } = encode(payload);
  return { headers: { "content-type": type, ...headers }, body };
}

/** @param {unknown} value */
function encode(value) {
  const type = "application/octet-stream";
  if (types.isAnyArrayBuffer(value)) return { type, body: new Uint8Array(value) };
  if (ArrayBuffer.isView(value))
    return { type, body: new Uint8Array(value.buffer, value.byteOffset, value.byteLength) };
  return { type: "application/json", body: Buffer.from(stringify(value)) };
}

/** @type {(what: string, duration: import("./index.js").Duration) => string} */
function durationText(what, duration) {
  if (typeof duration === "string") return headerValue(what, duration);
  if (!Number.isFinite(duration) || duration < 0)
    throw new TypeError(`${what} must be seconds from 0, or text such as '90s', not ${duration}`);
  // Rounded up, since a ttl of 0 means for ever.
  return `${Math.ceil(duration * 1000)}ms`;
}

/** @type {(what: string, duration: import("./index.js").Duration) => number} */
function milliseconds(what, duration) {
  const length = typeof duration === "number" ? duration * 1000 : parseDuration(duration);
  // Rounded up, since a ttl of 0 means for ever.
  if (length >= 0 && length <= CENTURY_MS) return Math.ceil(length);
  throw new TypeError(
    `${what} must be seconds from 0 up to a century, or text such as '90s', not ${inspect(duration)}`,
  );
}

/** @param {unknown} text */
function parseDuration(text) {
  if (text === "0") return 0;
  if (typeof text !== "string" || !text || text.replace(DURATION_PART, "")) return NaN;
  const parts = [...text.matchAll(DURATION_PART)];
  return parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit], 0);
}

/** @type {(what: string, when: import("./index.js").Duration | Date, now: number) => number} */
function timeOf(what, when, now) {
  if (!types.isDate(when)) return now + milliseconds(what, when);
  if (Number.isNaN(when.getTime())) throw new TypeError(`${what} is an invalid Date`);
  return Math.max(0, when.getTime());
}

/** @type {(what: string, length: number) => number} */
function withinAYear(what, length) {
  if (length <= 366 * DAY_MS) return length;
  throw new RangeError(`${what} is more than 366 days ahead. Lengths are in seconds`);
}

module.exports = {
  callTarget,
  checkFunctionName,
  checkKey,
  durationText,
  encode,
  headerFields,
  headerValue,
  milliseconds,
  queryText,
  refuseOptions,
  timeOf,
  withPayload,
  withinAYear,
};
