// Calls a function through the admin listener. Its answer is trusted with nothing.

import { path } from "./api.js";
import { authorization } from "./session.js";

/** @typedef {{method: string, path: string, headers: string, body: string}} Draft */

/**
 * @typedef {object} Answer
 * @property {number} status 0 for a redirect, of which a browser shows nothing.
 * @property {[string, string][]} headers
 * @property {number} tookMs
 * @property {string} text
 * @property {number} size Bytes read, at most `BODY_LIMIT`.
 * @property {boolean} isCut
 */

export const BODY_LIMIT = 64 * 1024;

/** @param {string} method */
export function takesBody(method) {
  return method !== "GET" && method !== "HEAD";
}

/**
 * Throws if the draft is not one that can be sent as typed.
 * @param {string} namespace @param {string} name @param {Draft} draft
 */
export function requestFor(namespace, name, draft) {
  const owner = namespace === "default" ? "" : path`/${namespace}`;
  const base = `/fission-function${owner}` + path`/${name}`;
  const rest = draft.path.trim().replace(/^(?![/?]|$)/, "/");
  const url = new URL(base + rest, location.origin);
  // Dot segments would lead to the rest of the admin listener, token and all.
  if (!`${url.pathname}/`.startsWith(`${base}/`)) throw new Error("The path leaves the function.");
  const request = new Request(url, {
    method: draft.method,
    // As bytes, to which the browser adds no Content-Type of its own.
    body: takesBody(draft.method) ? new TextEncoder().encode(draft.body) : undefined,
    headers: authorization(),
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
  const decoder = new TextDecoder();
  const answer = { status, headers: [...headers], text: "", size: 0, isCut: false };
  for (;;) {
    yield { ...answer, tookMs: performance.now() - began };
    if (answer.isCut) return reader?.cancel();
    const piece = (await reader?.read())?.value;
    if (!piece) return;
    const kept = piece.subarray(0, BODY_LIMIT - answer.size);
    answer.text += decoder.decode(kept, { stream: true });
    answer.size += kept.length;
    answer.isCut = kept.length < piece.length;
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
