// The state of keys and runs, which a session may read only if its link says so.

import { ApiError, get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { sessionToken } from "./session.js";
import { callout, code, detail } from "./widgets.js";

/** @import { Query } from "./api.js" */

const SHOWN_CHARACTERS = 4096;

/** A session's rights never change, so it is refused only once. @type {string | null | undefined} */
let refusedSession;

/**
 * Resolves to nothing if the session may not read state.
 * @param {string} target @param {Query} query
 */
export async function getState(target, query) {
  const session = sessionToken();
  if (session === refusedSession) return undefined;
  try {
    return await get(target, query);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 403) throw error;
    refusedSession = session;
    return undefined;
  }
}

/** @param {string} what That which is left out, in the plural. */
export function hiddenStateNotice(what) {
  const wayOut = ["To see ", what, ", sign in with a link from ", code("troupe console --state")];
  return callout("quiet", "This session may not read state", h("p", {}, wayOut, "."));
}

/** JSON is shown as it is stored, since parsing would round long numbers. @param {string} text */
export function storedValue(text) {
  const note = `The first ${count(SHOWN_CHARACTERS)} of ${count(text.length)} characters`;
  return [
    h("pre.cause", {}, text.slice(0, SHOWN_CHARACTERS)),
    detail(text.length > SHOWN_CHARACTERS && note, "warn"),
  ];
}
