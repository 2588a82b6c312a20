// Reads a `Response` of the fetch API as a function's answer.
"use strict";

const { keepCookiesApart } = require("./cookie-headers.js");

// These describe the connection that `fetch` read from, or the body before `fetch` unpacked it.
const UPSTREAM_ONLY = /^(connection|keep-alive|transfer-encoding|content-(encoding|length))$/;

/** @param {Response} response */
function readFetchResponse(response) {
  if (response.bodyUsed)
    throw new TypeError("the Response's body was read already. Read a clone()");
  keepCookiesApart();
  const wasFetched = response.url !== "";
  /** @type {Record<string, unknown>} */
  const headers = Object.create(null);
  response.headers.forEach((text, name) => {
    if (wasFetched && UPSTREAM_ONLY.test(name)) return;
    // `fetch` gives one character for each byte.
    const value = wasFetched ? Buffer.from(text, "latin1") : text;
    headers[name] = name in headers ? [headers[name], value].flat() : value;
  });
  return { status: response.status, headers, body: response.body };
}

module.exports = { UPSTREAM_ONLY, readFetchResponse };
