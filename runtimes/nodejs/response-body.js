// Turns a function's body into what Express and Node send unchanged.
"use strict";

const { Readable, Transform } = require("node:stream");
const { isAnyArrayBuffer, isGeneratorObject } = require("node:util").types;
const express = require("express");
// @ts-ignore: only an installed runtime has this package and its types.
const iconv = require("iconv-lite");
const { stringify } = require("./json.js");

/**
 * @param {string} text
 * @param {string} place names the text in the error
 */
function checkText(text, place) {
  if (!/\p{Surrogate}/u.test(text)) return text;
  throw new TypeError(
    `${place} holds a lone surrogate, which has no UTF-8 form. Cut text between characters, or give a Buffer`,
  );
}

/**
 * Identifies fetch's classes without `instanceof`, since naming one of them loads all of fetch.
 * @param {any} value
 * @returns {string | undefined}
 */
function tagOf(value) {
  return value?.[Symbol.toStringTag];
}

/** @param {unknown} value */
function asBuffer(value) {
  if (isAnyArrayBuffer(value)) return Buffer.from(value);
  if (!ArrayBuffer.isView(value)) return undefined;
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
}

/**
 * @param {any} body
 * @returns {Readable | undefined}
 */
function asStream(body) {
  if (typeof body !== "object" || body === null) return undefined;
  if (body instanceof Readable) return body;
  if (isBlob(body)) return Readable.fromWeb(body.stream());
  if (tagOf(body) === "ReadableStream")
    return Readable.fromWeb(body, { objectMode: true, highWaterMark: 1 });
  return Symbol.asyncIterator in body || isGeneratorObject(body) ? Readable.from(body) : undefined;
}

/** @param {unknown} value */
function isBlob(value) {
  return tagOf(value) === "Blob" || tagOf(value) === "File";
}

/**
 * A stream of objects may hold any value, and a response takes only text and bytes.
 * @param {string | undefined} contentType names the charset of the text
 */
function checkPieces(contentType) {
  const encode = textEncoder(contentType);
  return new Transform({
    objectMode: true,
    highWaterMark: 1,
    transform(piece, _, done) {
      let checked;
      try {
        checked = checkPiece(piece, encode);
      } catch (error) {
        return done(/** @type {Error} */ (error));
      }
      done(null, checked);
    },
  });
}

/**
 * @param {string | undefined} contentType
 * @returns {(text: string) => string | Buffer}
 */
function textEncoder(contentType) {
  const charset = /;\s*charset="?([^\s";]+)/i.exec(contentType ?? "")?.[1];
  if (!charset || /^utf-?8/i.test(charset)) return (text) => text;
  let isFirst = true;
  return (text) => {
    const bytes = iconv.encodingExists(charset) && iconv.encode(text, charset);
    // iconv writes "?" for a character that the charset lacks.
    if (!bytes || iconv.decode(bytes, charset) !== text) {
      throw new TypeError(`a piece of the body cannot be sent as ${charset}. Give a Buffer`);
    }
    if (!isFirst) return iconv.encode(text, charset, { addBOM: false });
    isFirst = false;
    return bytes;
  };
}

/**
 * @param {unknown} piece
 * @param {(text: string) => string | Buffer} encode
 */
function checkPiece(piece, encode) {
  if (typeof piece === "string") return encode(checkText(piece, "a piece of the body"));
  const bytes = asBuffer(piece);
  if (bytes) return bytes;
  throw new TypeError(
    `a piece of the body is of type ${typeof piece}. Give text or bytes, for example from JSON.stringify`,
  );
}

/** Replaces Express's methods, so that the checks also cover a function that responds by itself. */
const bodyMethods = {
  /**
   * @this {express.Response}
   * @param {unknown} body
   */
  send(body) {
    if (typeof body === "function" || typeof body === "symbol") {
      throw new TypeError(`the body is a ${typeof body}. Give text, bytes or plain data`);
    }
    if (typeof body === "bigint") return this.json(body);
    const checked =
      typeof body === "string" ? checkText(body, "the body") : (asBuffer(body) ?? body);
    return express.response.send.call(this, checked);
  },

  /**
   * @this {express.Response}
   * @param {unknown} body
   */
  json(body) {
    const text = stringify(body);
    if (!this.get("Content-Type")) this.set("Content-Type", "application/json");
    return express.response.send.call(this, text);
  },
};

module.exports = { asStream, bodyMethods, checkPieces, checkText, isBlob, tagOf };
