// The live keys and the keyed functions, and the stored keys of one function.

import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, qualified } from "./format.js";
import { PAGE_SIZE, PageTrail, pager, searchBox, sliceOf } from "./listing.js";
import { liveKeyTable, loadLiveKeys } from "./live-keys.js";
import { changeQuery, currentQuery, functionAddress, keysAddress } from "./page.js";
import { hiddenStateNotice } from "./state.js";
import { card, code, emptyState, figure, gapsWarning, objectName } from "./widgets.js";
import { pageHeader, stateBadge, table, timestamp } from "./widgets.js";

/** @import { LiveKeys } from "./live-keys.js" */
/** @import { Page, View } from "./page.js" */
/** @import { FunctionRow, Named, StoredKey } from "./types.js" */
/** @import { Column } from "./widgets.js" */

// The node cannot list only the keyed functions, so a long list is asked for less often.
const REST_PER_FUNCTION_MS = 10;
const LONGEST_REST_MS = 20_000;

/** @type {Column<FunctionRow>[]} */
const FUNCTION_COLUMNS = [
  {
    title: "Function",
    class: "wide",
    cell: (row) => h("a.name", { href: keysAddress(row) }, objectName(row)),
  },
  { title: "State", cell: (row) => stateBadge(row.state) },
  { title: "Key from", class: "wraps", cell: (row) => code(row.keyFrom) },
  { title: "Calls/min", class: "number", cell: (row) => figure(row.recent.calls) },
  { title: "Errors/min", class: "number", cell: (row) => figure(row.recent.errors, "bad") },
];

const NO_KEYED_FUNCTIONS = emptyState(
  "No keyed functions yet",
  "A keyed function keeps state for each key, and runs a key's calls one at a time.",
  "troupe fn create --name cart --env python --code cart.py --key-from param:id --url '/cart/{id}'",
);

/** A workflow's keys are its runs, which have pages of their own. @param {FunctionRow} fn */
export function isKeyed({ keyFrom, isWorkflow }) {
  return Boolean(keyFrom) && !isWorkflow;
}

/** @param {Page} page @returns {View<{live: LiveKeys, functions: FunctionRow[]}>} */
export function keysView(page) {
  /** @type {FunctionRow[]} */
  let functions = [];
  let keptUntil = 0;

  async function loadFunctions() {
    if (performance.now() < keptUntil) return;
    /** @type {{functions: FunctionRow[], total: number}} */
    const all = await get("/admin/functions", { sort: "name", limit: "0" });
    functions = all.functions.filter(isKeyed);
    keptUntil = performance.now() + Math.min(REST_PER_FUNCTION_MS * all.total, LONGEST_REST_MS);
  }

  return {
    title: "Keys",
    async load() {
      const search = currentQuery().search?.trim();
      const [live] = await Promise.all([loadLiveKeys({ search }), loadFunctions()]);
      return { live, functions };
    },
    render: ({ live, functions }) => [
      pageHeader(
        "Keys",
        "Choose a function to see its stored keys.",
        searchBox(page, "Search keys and functions"),
      ),
      gapsWarning(live.gaps),
      card(
        "Keyed functions",
        functions.length > 0 ? functionList(page, functions) : NO_KEYED_FUNCTIONS,
      ),
      liveKeysCard(live),
    ],
  };
}

/**
 * @param {Page} page @param {Named} fn
 * @returns {View<{live: LiveKeys, keys: StoredKey[], more: boolean, trail: string[]}>}
 */
export function storedKeysView(page, fn) {
  const pages = new PageTrail(page);
  /** @type {Column<StoredKey>[]} */
  const columns = [
    {
      title: "Key",
      class: "wide",
      cell: ({ key }) => h("a.name", { href: keysAddress(fn, key) }, key),
    },
    { title: "Fields", class: "number", cell: (row) => figure(row.fields) },
    { title: "Size", class: "number", cell: (row) => bytes(row.bytes) },
    { title: "Changed", cell: (row) => timestamp(row.updatedAt) },
    { title: "Alarm", cell: (row) => row.alarmAt && timestamp(row.alarmAt) },
    { title: "Expires", cell: (row) => row.expiresAt && timestamp(row.expiresAt) },
  ];
  return {
    title: `Keys of ${fn.name}`,
    async load() {
      const { namespace, name } = fn;
      const prefix = currentQuery().search ?? "";
      const query = { namespace, function: name, prefix, limit: PAGE_SIZE };
      const [stored, live] = await Promise.all([
        pages.load(prefix, "keys", (after) => get("/admin/keys/list", { ...query, after })),
        loadLiveKeys({ namespace, search: `${qualified(fn)}/${prefix}` }),
      ]);
      return { ...stored, live };
    },
    render({ keys, more, trail, live }) {
      const nothing = currentQuery().search
        ? emptyState("No key starts with that")
        : emptyState("No stored keys", "A key is stored once a turn has changed it.");
      const rows = [
        table("Stored keys", columns, keys, (row) => row.key),
        pages.pager(trail, more ? keys.at(-1)?.key : undefined, "by key"),
      ];
      return [
        pageHeader(
          ["Keys of ", objectName(fn)],
          [
            h("a", { href: keysAddress() }, "All keys"),
            " · ",
            h("a", { href: functionAddress(fn) }, "The function"),
          ],
          searchBox(page, "Keys that start with"),
        ),
        gapsWarning(live.gaps),
        card("Stored keys", keys.length > 0 ? rows : nothing),
        liveKeysCard(live),
      ];
    },
  };
}

/** Goes last on a page, since its rows come and go, and would move what is below. */
function liveKeysCard(/** @type {LiveKeys} */ { actors, total, hidesState }) {
  const share = total > actors.length && `${count(actors.length)} of ${count(total)}`;
  return card(
    "Live keys",
    actors.length > 0
      ? [liveKeyTable(actors), hidesState && hiddenStateNotice("the keys' values")]
      : emptyState("No live keys", "A key is live while one of its turns is under way."),
    h("span.muted", {}, share),
  );
}

/** @param {Page} page @param {FunctionRow[]} functions */
function functionList(page, functions) {
  const search = currentQuery().search?.trim().toLowerCase() ?? "";
  const found = functions.filter((row) => qualified(row).includes(search));
  if (found.length === 0) return emptyState("No function matches");
  const slice = sliceOf(found, currentQuery().offset);
  return [
    table("Keyed functions", FUNCTION_COLUMNS, slice.rows, qualified),
    found.length > PAGE_SIZE && pager(slice, (offset) => changeQuery(page, { offset })),
  ];
}
