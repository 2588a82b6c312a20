// Calls a function through the admin listener. Its answer is trusted with nothing.

import { limitFor, readBody } from "./answer-body.js";
import { path } from "./api.js";
import { authorization } from "./session.js";

/** @import { Body } from "./answer-body.js" */
/** @typedef {{method: string, path: string, headers: string, body: string}} Draft */

/**
 * @typedef {object} Answer
 * @property {number} status 0 for a redirect, of which a browser shows nothing.
 * @property {[string, string][]} headers
 * @property {number} tookMs
 * @property {Body} body
 * @property {number} size Bytes read.
 * @property {boolean} isOver
 * @property {boolean} isCut
 */

export const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
// A browser hides Set-Cookie, so the node is asked for numbered copies.
const COOKIE_COPY = /^x-troupe-set-cookie-\d+$/;

/** @param {string} method */
export function takesBody(method) {
  return method !== "GET" && method !== "HEAD";
}

/**
 * Throws if the draft is not one that can be sent as typed.
 * @param {string} namespace @param {string} name @param {Draft} draft
 */
export function requestFor(namespace, name, draft) {
  const base = path`/admin/call/${namespace}/${name}`;
  const rest = draft.path.trim().replace(/^(?![/?]|$)/, "/");
  // A browser would cut the path at "#", and turn a backslash into a slash.
  const url = new URL(base + rest.replace(/[#\\]/g, encodeURIComponent), location.origin);
  // Dot segments would lead to the rest of the admin listener, token and all.
  if (!`${url.pathname}/`.startsWith(`${base}/`)) throw new Error("The path leaves the function.");
  const request = new Request(url, {
    method: draft.method,
    // As bytes, to which the browser adds no Content-Type of its own.
    body: takesBody(draft.method) ? new TextEncoder().encode(draft.body) : undefined,
    headers: { ...authorization(), "X-Troupe-Show-Cookies": "true" },
    // So would a redirect.
    redirect: "manual",
    credentials: "omit",
    cache: "no-store",
  });
  for (const line of draft.headers.split("\n")) if (line.trim()) addHeader(request.headers, line);
  return request;
}

/**
 * Yields the answer each time that more of it has come.
 * @param {Request} request @param {AbortSignal} signal
 * @returns {AsyncGenerator<Answer>}
 */
export async function* call(request, signal) {
  const began = performance.now();
  const { status, headers, body } = await fetch(request, { signal });
  const reader = body?.getReader();
  const type = headers.get("Content-Type") ?? "";
  const buffer = new Uint8Array(limitFor(type));
  /** @type {[string, string][]} */
  const shown = [...headers].map(([name, text]) => [name.replace(COOKIE_COPY, "set-cookie"), text]);
  const answer = { status, headers: shown, size: 0, isCut: false, isOver: false };
  for (;;) {
    const tookMs = performance.now() - began;
    const isWhole = answer.isOver && !answer.isCut;
    yield { ...answer, tookMs, body: readBody(buffer.subarray(0, answer.size), type, isWhole) };
    if (answer.isOver) return reader?.cancel();
    const piece = (await reader?.read())?.value;
    const kept = piece?.subarray(0, buffer.length - answer.size) ?? [];
    buffer.set(kept, answer.size);
    answer.size += kept.length;
    answer.isCut = kept.length < (piece?.length ?? 0);
    answer.isOver = answer.isCut || !piece;
  }
}

/** @param {Headers} headers @param {string} line */
function addHeader(headers, line) {
  const [, name, value] = /^\s*([\w!#$%&'*+.^`|~-]+)\s*:([\t -~]*)$/.exec(line) ?? [];
  if (!name) throw new Error(`Write each header in ASCII, as "Name: value". This is not: ${line}`);
  const sentAs = name.toLowerCase() === "authorization" ? "X-Troupe-Authorization" : name;
  headers.append(sentAs, value);
  if (!headers.has(sentAs)) throw new Error(`A browser cannot send ${name}. Use troupe fn test.`);
}
