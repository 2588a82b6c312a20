// JSON that keeps every value: a big integer is a BigInt, and what has no JSON form is refused.
"use strict";

const { isBoxedPrimitive } = require("node:util").types;

// lossless-json is slower than JSON, so it is loaded and used only for big integers.
// @ts-ignore: only an installed runtime has this package and its types.
const lossless = () => require("lossless-json");

/** @type {Record<string, string>} */
const HINTS = {
  Map: "Use Object.fromEntries(map)",
  Set: "Use [...set]",
  Promise: "Await it",
  Date: "Use a valid date or null",
};

/** @param {string} text */
function mayHoldBigInteger(text) {
  return /[:,[]\s*-?\d{16}/.test(text);
}

/** @param {string} text valid JSON */
function parseExactly(text) {
  return lossless().parse(text, null, {
    parseNumber: (/** @type {string} */ digits) =>
      /^-?\d+$/.test(digits) && !Number.isSafeInteger(+digits) ? BigInt(digits) : +digits,
    onDuplicateKey: (/** @type {{newValue: unknown}} */ { newValue }) => newValue,
  });
}

/**
 * @param {unknown} body
 * @returns {string | undefined}
 */
function stringify(body) {
  let hasBigInt = false;
  const text = JSON.stringify(body, function (key, value) {
    if (typeof value === "bigint") {
      hasBigInt = true;
      return null;
    }
    // An invalid Date has become null by now.
    if (value === null ? this[key] instanceof Date : !hasJsonForm(value))
      refuse(key, value ?? this[key]);
    return value;
  });
  return hasBigInt ? lossless().stringify(body) : text;
}

/** @param {any} value after its `toJSON`, if it has one */
function hasJsonForm(value) {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || Array.isArray(value)) return true;
  if (Object.getPrototypeOf(value) === Object.prototype || !(value instanceof Object)) return true;
  if (isBoxedPrimitive(value)) return hasJsonForm(value.valueOf());
  const hidesContent = [Symbol.iterator, Symbol.asyncIterator, "then"].some((key) => key in value);
  return !hidesContent && !(value instanceof Error) && Object.keys(value).length > 0;
}

/**
 * @param {string} key
 * @param {any} value
 */
function refuse(key, value) {
  const kind = typeof value === "number" ? String(value) : value.constructor.name;
  const place = key ? ` at "${key}"` : "";
  throw new TypeError(`the body's ${kind}${place} has no JSON form. ${hintFor(kind, value)}`);
}

/**
 * @param {string} kind
 * @param {unknown} value
 */
function hintFor(kind, value) {
  if (typeof value === "number") return "Use null or a string";
  if (value instanceof Error) return "Use its message";
  return HINTS[kind] ?? "Convert it to plain data, or give it a toJSON method";
}

module.exports = { mayHoldBigInteger, parseExactly, stringify };
