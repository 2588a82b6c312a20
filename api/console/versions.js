// A function's versions, and rolling back to one.

import { ask, perform } from "./actions.js";
import { ApiError, get, path, post } from "./api.js";
import { h } from "./dom.js";
import { NONE, capitalized, qualified } from "./format.js";
import { badge, button, callout, card, detail, emptyState, table, timestamp } from "./widgets.js";

/** @import { Page } from "./page.js" */
/** @import { FunctionRow, Version } from "./types.js" */
/** @import { Column, Tone } from "./widgets.js" */
/** @typedef {{versions: Version[], problem?: string}} Versions */

/** @type {Record<string, Tone>} */
const TONES = { live: "good", loading: "info", canary: "info", failed: "bad" };

/** A refusal, such as for a missing CRD, concerns only this tab. @returns {Promise<Versions>} */
export async function loadVersions(/** @type {FunctionRow} */ { namespace, name }) {
  try {
    return await get(path`/admin/functions/${namespace}/${name}/versions`);
  } catch (error) {
    if (!(error instanceof ApiError) || error.status === 0) throw error;
    return { versions: [], problem: error.message };
  }
}

/** @param {Page} page @param {FunctionRow} fn @param {Versions} [loaded] */
export function versionsTab(page, fn, loaded) {
  if (!loaded) return card("Versions", emptyState("Loading…"));
  const { versions, problem } = loaded;
  if (problem) return callout("warn", "The versions cannot be read", h("p", {}, problem));
  return card(
    "Versions",
    versions.length > 0
      ? table("Versions", columns(page, fn), versions, (row) => row.name)
      : emptyState("No versions yet", "Each change of the code or the settings makes one."),
  );
}

/** @param {Page} page @param {FunctionRow} fn @returns {Column<Version>[]} */
function columns(page, fn) {
  return [
    { title: "Version", class: "wide", cell: nameAndMessage },
    { title: "State", cell: (row) => badge(TONES[row.state] ?? "quiet", capitalized(row.state)) },
    { title: "Time", cell: (row) => timestamp(row.time) },
    {
      title: "Changes",
      class: "wraps",
      cell: (row) => [
        row.changes.join(", ") || NONE,
        detail(row.rollbackOf && `back to ${row.rollbackOf}`),
      ],
    },
    {
      title: "Action",
      class: "number",
      cell: (row) =>
        row.canRollBack &&
        button("Roll back", () => rollBack(page, fn, row.name), {
          class: "small",
          "aria-label": `Roll back to ${row.name}`,
        }),
    },
  ];
}

/** @param {Version} version */
function nameAndMessage({ name, aliases, description, message, state }) {
  return [
    h("span.name", {}, name),
    aliases.map((alias) => [" ", h("span.pill.alias", { title: "Alias" }, alias)]),
    detail(description),
    detail(message && h("div.cause", {}, message), state === "failed" ? "bad" : undefined),
  ];
}

/** @param {Page} page @param {FunctionRow} fn @param {string} to */
async function rollBack(page, fn, to) {
  const effect = "Its code and settings become a new version, which gets calls once it has loaded.";
  if (!(await ask(`Roll ${qualified(fn)} back to ${to}?`, effect, "Roll back"))) return;
  await perform(page, async () => {
    const done = await post(path`/admin/functions/${fn.namespace}/${fn.name}/rollback`, { to });
    return `Rolling back to ${done.to}.`;
  });
}
