// Searching, filtering and paging.

import { get } from "./api.js";
import { h, withValue } from "./dom.js";
import { count } from "./format.js";
import { changeQuery, currentQuery } from "./page.js";
import { button, emptyState, gapsWarning } from "./widgets.js";

/** @import { Query } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Page } from "./page.js" */
/** @import { Listing } from "./types.js" */
/** @typedef {Listing & {offset: number, isFiltered: boolean}} Slice */

export const PAGE_SIZE = 50;

/**
 * The page at `offset`, or the last one if the list has become shorter than that.
 * @param {string} target @param {Query} query @param {number} offset
 */
export async function getPage(target, query, offset) {
  const at = async (/** @type {number} */ offset) => ({
    ...(await get(target, { ...query, limit: PAGE_SIZE, offset })),
    offset,
  });
  const slice = await at(offset);
  if (offset === 0 || offset < slice.total) return slice;
  return at(Math.max(0, Math.ceil(slice.total / PAGE_SIZE) - 1) * PAGE_SIZE);
}

/** The page that the address asks for. @param {string} target @param {Query} [extra] */
export async function getSlice(target, extra = {}) {
  const { search, state, kind, offset } = currentQuery();
  const query = { search: search?.trim(), state, kind, ...extra };
  const slice = await getPage(target, query, Math.max(0, Math.trunc(Number(offset)) || 0));
  return { ...slice, isFiltered: Boolean(search || state || kind) };
}

/**
 * A page of a list that the node sends whole.
 * @template Row @param {Row[]} all @param {string} [wanted] The offset, as the address has it.
 */
export function sliceOf(all, wanted) {
  const lastPage = Math.floor((all.length - 1) / PAGE_SIZE) * PAGE_SIZE;
  const offset = Math.max(0, Math.min(Math.trunc(Number(wanted)) || 0, lastPage));
  return { total: all.length, offset, rows: all.slice(offset, offset + PAGE_SIZE) };
}

/** For a list that the node pages only forwards: it keeps each page's token for the way back. */
export class PageTrail {
  #page;
  #filter = "";
  /** @type {string[]} */
  #trail = [];

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  /**
   * The present page with its `trail`, or an earlier one if that has become empty.
   * @param {string} filter Another one starts at the first page.
   * @param {string} rows The answer's member that lists them.
   * @param {(token?: string) => Promise<any>} read
   * @returns {Promise<any>}
   */
  async load(filter, rows, read) {
    if (filter !== this.#filter) this.#trail = [];
    this.#filter = filter;
    const trail = this.#trail;
    const found = await read(trail.at(-1));
    if (found[rows]?.length > 0 || trail.length === 0) return { ...found, trail };
    this.#trail = trail.slice(0, -1);
    return this.load(filter, rows, read);
  }

  /** @param {string[]} trail @param {string} [next] The next page's token. @param {string} [order] */
  pager(trail, next, order) {
    const turnTo = (/** @type {string[]} */ wanted) => () => {
      this.#trail = wanted;
      this.#page.reload();
    };
    return h(
      "div.pager",
      {},
      h("span.muted", {}, `Page ${count(trail.length + 1)}${order ? `, ${order}` : ""}`),
      (trail.length > 0 || next) && [
        pagerStep("Previous", turnTo(trail.slice(0, -1)), trail.length > 0),
        pagerStep("Next", turnTo([...trail, next ?? ""]), Boolean(next)),
      ],
    );
  }
}

/** @param {Page} page @param {string} label */
export function searchBox(page, label) {
  const input = h("input", {
    type: "search",
    "aria-label": label,
    "aria-keyshortcuts": "/",
    placeholder: label,
    spellcheck: "false",
    value: currentQuery().search ?? "",
    oninput: withValue((search) => changeQuery(page, { search, offset: 0 })),
  });
  return h("div.search", {}, input, h("kbd", { "aria-hidden": true }, "/"));
}

/**
 * Buttons that each set one value of a parameter.
 * @param {Page} page @param {string} parameter @param {[value: string, label: string][]} options
 * @param {string} [chosen]
 */
export function choices(page, parameter, options, chosen = currentQuery()[parameter] ?? "") {
  const buttons = options.map(([value, label]) =>
    button(label, () => changeQuery(page, { [parameter]: value, offset: 0 }), {
      "aria-pressed": value === chosen,
    }),
  );
  return h("div.choices", { role: "group", "aria-label": parameter }, buttons);
}

/** @param {{total: number, offset: number}} slice @param {(offset: number) => void} turnTo */
export function pager({ total, offset }, turnTo) {
  const end = Math.min(offset + PAGE_SIZE, total);
  return h(
    "div.pager",
    {},
    h("span.muted", {}, `${count(offset + 1)}–${count(end)} of ${count(total)}`),
    total > PAGE_SIZE && [
      pagerStep("Previous", () => turnTo(Math.max(0, offset - PAGE_SIZE)), offset > 0),
      pagerStep("Next", () => turnTo(end), end < total),
    ],
  );
}

/** @param {string} label @param {() => void} turn @param {boolean} isPossible */
function pagerStep(label, turn, isPossible) {
  // A button that is really disabled would drop the focus.
  return button(label, () => isPossible && turn(), { "aria-disabled": !isPossible });
}

/** @param {Page} page @param {Slice} slice @param {Child} rows @param {Child} whenEmpty */
export function results(page, slice, rows, whenEmpty) {
  const clear = () => changeQuery(page, { search: "", state: "", kind: "" });
  const nothing = slice.isFiltered
    ? emptyState("Nothing matches", button("Show all", clear))
    : whenEmpty;
  const found = [rows, pager(slice, (offset) => changeQuery(page, { offset }))];
  return [gapsWarning(slice.gaps), h("div.card", { tabindex: -1 }, slice.total ? found : nothing)];
}
