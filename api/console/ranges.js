// How far back charts and failures reach. Ranges beyond a few minutes come from the stored history.

import { get } from "./api.js";
import { choices } from "./listing.js";
import { currentQuery } from "./page.js";

/** @import { Query } from "./api.js" */
/** @import { Page } from "./page.js" */

export const WEEK = "604800";
export const LISTED_FAILURES = 100;

/** @type {[seconds: string, label: string][]} */
const STORED = [
  ["3600", "1 h"],
  ["21600", "6 h"],
  ["86400", "24 h"],
  [WEEK, "7 d"],
];
// A week is costly to read, and changes little in a second.
const KEPT_MS = 5000;

/** The seconds of the stored range that the address names, if it names one. */
export function storedRange() {
  return STORED.find(([seconds]) => seconds === currentQuery().seconds)?.[0];
}

/**
 * @param {Page} page
 * @param {[seconds: string, label: string][]} live The ranges that the view has without the history.
 * @param {string} [chosen]
 */
export function rangeChoices(page, live, chosen) {
  return choices(page, "seconds", [...live, ...STORED], chosen);
}

/** Returns what loads a range of the history, or nothing without a range. @param {Query} [subject] */
export function pastLoader(subject) {
  let known = { seconds: "", until: 0, past: /** @type {any} */ (undefined) };
  return async (/** @type {string | undefined} */ seconds) => {
    if (!seconds) return undefined;
    if (seconds !== known.seconds || performance.now() >= known.until) {
      const past = await get("/admin/history", { ...subject, seconds, limit: LISTED_FAILURES });
      known = { seconds, until: performance.now() + KEPT_MS, past };
    }
    return known.past;
  };
}
