// The keys that have a turn under way, and the calls that wait for them.

import { get } from "./api.js";
import { h } from "./dom.js";
import { NONE, bytes, capitalized, milliseconds, plural } from "./format.js";
import { PAGE_SIZE } from "./listing.js";
import { keysAddress } from "./page.js";
import { getState } from "./state.js";
import { badge, detail, excerpt, figure, objectName, table } from "./widgets.js";

/** @import { Actor, Listing, LiveKey } from "./types.js" */
/** @import { Column } from "./widgets.js" */
/** @typedef {Listing & {actors: LiveKey[], hidesState: boolean}} LiveKeys */

const BRIEF_CHARACTERS = 400;

/** @type {Column<LiveKey>[]} */
const COLUMNS = [
  { title: "Key", class: "wide", cell: keyAndFunction },
  { title: "Turn", cell: ({ state }) => badge("info", capitalized(state.phase)) },
  { title: "State", class: "wide", cell: sizeAndValues },
  { title: "Busy for", class: "number", cell: (row) => milliseconds(row.busyMs) },
  { title: "Waiting", class: "number", cell: (row) => figure(row.mailbox, "warn") },
  { title: "Turns", class: "number", cell: (row) => figure(row.handled) },
  { title: "Node", class: "minor wraps", cell: (row) => row.node },
];

/**
 * @param {{namespace?: string, search?: string}} filter @param {number} [limit] 0 for all.
 * @returns {Promise<LiveKeys>}
 */
export async function loadLiveKeys(filter, limit = PAGE_SIZE) {
  const query = { node: "all", kind: "key", limit, ...filter };
  const withState = await getState("/admin/actors", { ...query, state: true });
  return { ...(withState ?? (await get("/admin/actors", query))), hidesState: !withState };
}

/** @param {LiveKey[]} keys */
export function liveKeyTable(keys) {
  return table("Live keys", COLUMNS, keys, (row) => `${row.node} ${row.name}`);
}

/** The actor's name is `NAMESPACE/FUNCTION/KEY`, and a key may hold slashes. @param {Actor} actor */
export function partsOf(actor) {
  const [namespace, name, ...rest] = actor.name.split("/");
  return { fn: { namespace, name }, key: rest.join("/") };
}

/** @param {LiveKey} row */
function keyAndFunction(row) {
  const { fn, key } = partsOf(row);
  return [h("a.name", { href: keysAddress(fn, key) }, key), detail(objectName(fn))];
}

/** @param {LiveKey} row */
function sizeAndValues({ state }) {
  if (state.phase === "reading") return NONE;
  const values = Object.entries(state.values ?? {}).map(([name, text]) => `${name}: ${text}`);
  return [
    `${plural(state.fields, "field")}, ${bytes(state.bytes)}`,
    excerpt(values.join(", ").slice(0, BRIEF_CHARACTERS)),
  ];
}
