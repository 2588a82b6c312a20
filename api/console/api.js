// Requests to the admin endpoint.

import { authorization, endSession } from "./session.js";

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

const PATIENCE_MS = 15_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A tag for templates of paths, which escapes each value as one segment. */
export function path(/** @type {TemplateStringsArray} */ parts, /** @type {string[]} */ ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Leaves out empty parameters. @param {string} target @param {Query} query */
export function withQuery(target, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  const fields = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return fields.length ? `${target}?${fields.join("&")}` : target;
}

/** @param {string} target @param {Query} [query] */
export function get(target, query = {}) {
  return exchange("GET", withQuery(target, query));
}

/**
 * @param {string} target @param {Query} [query]
 * @param {object | string} [document] Sent as JSON, which a string already is.
 */
export function post(target, query = {}, document) {
  return exchange("POST", withQuery(target, query), document);
}

/**
 * Yields an answer's JSON lines, a batch for each piece that arrives. The first batch is empty.
 * @param {string} target @param {AbortSignal} signal
 * @returns {AsyncGenerator<any[]>}
 */
export async function* streamLines(target, signal) {
  const { body } = await send("GET", target, signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  yield [];
  for (let rest = ""; reader;) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    yield lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} method @param {string} target @param {object | string} [document]
 * @returns {Promise<any>}
 */
async function exchange(method, target, document) {
  const json = typeof document === "object" ? JSON.stringify(document) : document;
  const body = json ? new Blob([json], { type: "application/json" }) : undefined;
  const response = await send(method, target, AbortSignal.timeout(PATIENCE_MS), body);
  return response.json().catch(noAnswer);
}

/** @param {string} method @param {string} target @param {AbortSignal} signal @param {Blob} [body] */
async function send(method, target, signal, body) {
  const headers = authorization();
  const response = await fetch(target, { method, headers, body, signal, cache: "no-store" }).catch(
    noAnswer,
  );
  if (response.ok) return response;
  // A late answer to an earlier session says nothing about this one.
  if (response.status === 401 && headers.Authorization === authorization().Authorization) {
    endSession("Your session has expired, or is not for this installation.");
  }
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.message ?? `The node answered ${response.status}.`);
}

/** @returns {never} */
function noAnswer() {
  throw new ApiError(0, "The node does not answer.");
}
