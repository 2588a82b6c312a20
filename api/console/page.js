// What a view is given, and what it gives back. The address holds all that is worth a bookmark:
// `#/functions?search=api` is the view of functions, with that query.

import { path, withQuery } from "./api.js";

/** @import { Query } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Named } from "./types.js" */

/**
 * @template [Data=any]
 * @typedef {object} View
 * @property {string} title
 * @property {() => Promise<Data>} load Runs about once a second.
 * @property {(data: Data) => Child} render Runs after each load and each `redraw`.
 * @property {() => void} [close]
 */

/**
 * @typedef {object} Page
 * @property {() => void} redraw
 * @property {() => void} reload
 */

export function currentPath() {
  return location.hash.slice(1).split("?")[0] || "/";
}

/** @returns {Record<string, string | undefined>} */
export function currentQuery() {
  return Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
}

/** Changes the query without a step in the history. @param {Page} page @param {Query} changes */
export function changeQuery(page, changes) {
  history.replaceState(
    history.state,
    "",
    withQuery(`#${currentPath()}`, { ...currentQuery(), ...changes }),
  );
  page.redraw();
  page.reload();
}

/** @param {{namespace: string, name: string}} fn @param {string} [tab] @param {string} [seconds] */
export function functionAddress({ namespace, name }, tab, seconds) {
  return withQuery(path`#/functions/${namespace}/${name}`, { tab, seconds });
}

/** @param {{namespace: string, name: string}} [fn] By default all. @param {string} [tab] */
export function backgroundAddress(fn, tab) {
  return withQuery(fn ? path`#/background/${fn.namespace}/${fn.name}` : "#/background", { tab });
}

/** @param {Named} [fn] By default all. @param {string} [key] */
export function keysAddress(fn, key) {
  return addressIn("#/keys", fn, key);
}

/** @param {Named} [fn] By default all. @param {string} [id] */
export function runsAddress(fn, id) {
  return addressIn("#/workflows", fn, id);
}

/** The id keeps its slash. @param {{namespace: string, function: string, id: string}} call */
export function storedCallAddress({ namespace, function: name, id }) {
  return `${backgroundAddress({ namespace, name })}/${id}`;
}

/** @param {string} section @param {Named} [fn] @param {string} [item] */
function addressIn(section, fn, item) {
  if (!fn) return section;
  return section + path`/${fn.namespace}/${fn.name}` + (item ? path`/${item}` : "");
}
