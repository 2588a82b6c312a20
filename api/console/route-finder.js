// The box that tells which route a URL takes. The node only looks it up, and calls nothing.

import { ApiError, get } from "./api.js";
import { METHODS } from "./call.js";
import { h, withValue } from "./dom.js";
import { capitalized } from "./format.js";
import { changeQuery, currentQuery } from "./page.js";
import { card } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Page } from "./page.js" */
/** @import { Route } from "./types.js" */
/** @typedef {{route: Route | null, message: string}} Match */

/** For the URL in the address, if there is one. @returns {Promise<Match | undefined>} */
export async function loadMatch() {
  const { url, method } = currentQuery();
  if (!url?.trim()) return undefined;
  try {
    return await get("/admin/routes/match", { url, method });
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 400) throw error;
    return { route: null, message: error.message };
  }
}

/** @param {Page} page @param {Match | undefined} match @param {(route: Route) => Child} describe */
export function routeFinder(page, match, describe) {
  const { url = "", method = METHODS[0] } = currentQuery();
  const setter = (/** @type {string} */ name) =>
    withValue((value) => changeQuery(page, { [name]: value }));
  const controls = [
    h(
      "select",
      { "aria-label": "Method", value: method, onchange: setter("method") },
      METHODS.map((name) => h("option", {}, name)),
    ),
    h("input", {
      "aria-label": "URL",
      placeholder: "/api/orders/7, or https://shop.example/cart",
      spellcheck: "false",
      value: url,
      oninput: setter("url"),
    }),
  ];
  const verdict = match && (match.route ? describe(match.route) : `${capitalized(match.message)}.`);
  return card(
    "Which route takes a URL?",
    h("div.finder", {}, controls, h("div", { role: "status" }, url.trim() && verdict)),
  );
}
