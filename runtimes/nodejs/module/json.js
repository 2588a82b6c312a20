// JSON by the runtime's rules, without its packages: a big integer is a BigInt, and what has no JSON
// form is refused.
"use strict";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
// JSON.stringify escapes no other surrogates.
const LONE_SURROGATE = /\\ud[89a-f]/;

// While JSON's own functions work, a big integer is a string that begins with such a mark.
const newMark = () => require("node:crypto").randomUUID();

/**
 * @param {unknown} value
 * @param {string} [owner] what errors call a value that is stored, and so cannot be bytes instead
 */
function stringify(value, owner) {
  if (Number.isFinite(value)) return JSON.stringify(value);
  let mark = "";
  let text;
  try {
    text = JSON.stringify(value, function (key, item) {
      if (typeof item === "bigint") return `${(mark ||= newMark())}${item}`;
      // An invalid Date has become null by now.
      if (item === null ? this[key] instanceof Date : !hasJsonForm(item))
        refuse(key, this[key], owner);
      return item;
    });
    if (text === undefined) refuse("", value, owner);
    if (owner && text.includes("\\ud") && LONE_SURROGATE.test(text.replaceAll("\\\\", "__")))
      throw new TypeError("a string holds a lone surrogate. Cut text between characters");
  } catch (error) {
    // JSON's own errors, such as that for a circular value, need the owner too.
    throw owner && error instanceof Error ? new TypeError(`${owner}: ${error.message}`) : error;
  }
  return mark ? text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") : text;
}

/** @param {any} value after its `toJSON`, if it has one */
function hasJsonForm(value) {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || Array.isArray(value)) return true;
  if (Object.getPrototypeOf(value) === Object.prototype || !(value instanceof Object)) return true;
  const hidesContent = [Symbol.iterator, Symbol.asyncIterator, "then"].some((key) => key in value);
  return !hidesContent && !(value instanceof Error) && Object.keys(value).length > 0;
}

/** @type {(key: string, value: any, owner?: string) => never} */
function refuse(key, value, owner) {
  const kind = value instanceof Object ? value.constructor.name : String(value);
  const advice = `Give plain objects, arrays and finite numbers${owner ? "" : ", or bytes"}`;
  throw new TypeError(
    `the ${kind}${key ? ` at "${key}"` : ""} has no JSON form. ` +
      (kind === "Promise" ? "Await it" : advice),
  );
}

/** @param {string} text */
function parse(text) {
  const value = JSON.parse(text);
  if (!/\d{16}/.test(text)) return value;
  const mark = newMark();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(+token) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_, item) =>
    typeof item === "string" && item.startsWith(mark) ? BigInt(item.slice(mark.length)) : item,
  );
}

module.exports = { parse, stringify };
