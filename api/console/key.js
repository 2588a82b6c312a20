// One key: its fields, and its turn if it has one under way.

import { ApiError, get } from "./api.js";
import { h } from "./dom.js";
import { bytes, plural, qualified } from "./format.js";
import { PageTrail } from "./listing.js";
import { liveKeyTable, loadLiveKeys } from "./live-keys.js";
import { keysAddress } from "./page.js";
import { getState, hiddenStateNotice, storedValue } from "./state.js";
import { card, code, emptyState, facts, gapsWarning, pageHeader } from "./widgets.js";
import { table, timestamp } from "./widgets.js";

/** @import { LiveKeys } from "./live-keys.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Named, StoredKey } from "./types.js" */
/** @import { Column } from "./widgets.js" */
/** @typedef {[name: string, json: string]} Field */
/** @typedef {{entry?: StoredKey, values?: Field[], next?: string, trail: string[]}} Stored */

/** @type {Column<Field>[]} */
const COLUMNS = [
  { title: "Field", class: "wide", cell: ([name]) => code(name) },
  { title: "Value", class: "wraps", cell: ([, json]) => storedValue(json) },
];

/** @param {Page} page @param {Named} fn @param {string} key @returns {View<Stored & {live: LiveKeys}>} */
export function keyView(page, fn, key) {
  const pages = new PageTrail(page);
  const actorName = `${qualified(fn)}/${key}`;
  return {
    title: `Key ${key}`,
    async load() {
      const [stored, live] = await Promise.all([
        pages.load("", "values", (after) => loadFields(fn, key, after)),
        loadLiveKeys({ namespace: fn.namespace, search: actorName }, 0),
      ]);
      return { ...stored, live };
    },
    render({ entry, values, next, trail, live }) {
      const turns = live.actors.filter((actor) => actor.name === actorName);
      const fields = values?.length
        ? [
            table("Fields", COLUMNS, values, ([name]) => name),
            (next || trail.length > 0) && pages.pager(trail, next, "by name"),
          ]
        : emptyState("No fields");
      return [
        pageHeader(`Key ${key}`, h("a", { href: keysAddress(fn) }, `Keys of ${fn.name}`)),
        gapsWarning(live.gaps),
        entry
          ? h(
              "div.columns",
              {},
              values ? card("Fields", fields) : hiddenStateNotice("the key's fields"),
              card("Details", details(entry)),
            )
          : NOT_STORED,
        turns.length > 0 && card("Turn under way", liveKeyTable(turns)),
      ];
    },
  };
}

const NOT_STORED = h(
  "div.card",
  {},
  emptyState(
    "Nothing is stored",
    "No turn has changed this key yet, or it expired or was deleted.",
  ),
);

/**
 * Without `values` if the session may not read them, and without `entry` if the key is not stored.
 * @param {Named} fn @param {string} key @param {string} [after]
 * @returns {Promise<Omit<Stored, "trail">>}
 */
async function loadFields({ namespace, name }, key, after) {
  const owner = { namespace, function: name };
  try {
    const shown = await getState("/admin/keys/show", { ...owner, key, after });
    if (shown) {
      /** @type {Field[]} */
      const values = Object.entries(shown.state);
      return { entry: shown, values, next: shown.more ? shown.last : undefined };
    }
    const [first] = (await get("/admin/keys/list", { ...owner, prefix: key, limit: 1 })).keys;
    return first?.key === key ? { entry: first } : {};
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return {};
    throw error;
  }
}

/** @param {StoredKey} entry */
function details({ fields, bytes: size, version, updatedAt, alarmAt, expiresAt }) {
  const noExpiry = alarmAt ? "not while it has an alarm" : "never";
  return facts([
    ["Size", `${plural(fields, "field")}, ${bytes(size)}`],
    ["Version", version],
    ["Changed", timestamp(updatedAt)],
    ["Alarm", alarmAt ? timestamp(alarmAt) : "none"],
    ["Expires", expiresAt ? timestamp(expiresAt) : noExpiry],
  ]);
}
