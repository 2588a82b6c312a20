// The list of functions.

import { h } from "./dom.js";
import { NONE, capitalized, milliseconds, qualified } from "./format.js";
import { choices, getSlice, results, searchBox } from "./listing.js";
import { changeQuery, currentQuery } from "./page.js";
import { STATE_TONES, emptyState, excerpt, figure, functionLink, pageHeader } from "./widgets.js";
import { stateBadge, table } from "./widgets.js";

/** @import { Slice } from "./listing.js" */
/** @import { Page, View } from "./page.js" */
/** @import { FunctionRow } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/** @type {Record<string, string | undefined>} */
const TAB_OF_STATE = {
  failing: "failures",
  outdated: "versions",
  building: "build",
  releasing: "versions",
};

/** @type {(Column<FunctionRow> & {sortKey?: string})[]} */
export const FUNCTION_COLUMNS = [
  { title: "Function", sortKey: "name", class: "wide", cell: nameAndCause },
  { title: "State", sortKey: "attention", cell: (row) => stateBadge(row.state) },
  { title: "Environment", class: "minor wraps", cell: (row) => row.environment || NONE },
  { title: "Workers", class: "number minor", cell: (row) => figure(row.workers) },
  { title: "Waiting", class: "number minor", cell: (row) => figure(row.waiting, "warn") },
  {
    title: "Calls/min",
    sortKey: "calls",
    class: "number",
    cell: (row) => figure(row.recent.calls),
  },
  {
    title: "Errors/min",
    sortKey: "errors",
    class: "number",
    cell: (row) => figure(row.recent.errors, "bad"),
  },
  {
    title: "Mean time",
    sortKey: "latency",
    class: "number",
    cell: ({ recent }) => (recent.calls ? milliseconds(recent.meanMs) : h("span.muted", {}, NONE)),
  },
];

/** @param {Page} page @returns {View<Slice & {functions: FunctionRow[]}>} */
export function functionsView(page) {
  /** @type {[string, string][]} */
  const states = Object.keys(STATE_TONES).map((state) => [state, capitalized(state)]);
  return {
    title: "Functions",
    load: () => getSlice("/admin/functions", { sort: currentQuery().sort }),
    render: (slice) => [
      pageHeader(
        "Functions",
        "In every namespace, with their calls in the last minute.",
        searchBox(page, "Search functions"),
        choices(page, "state", [["", "All"], ...states]),
      ),
      results(
        page,
        slice,
        table("Functions", sortableColumns(page), slice.functions, qualified),
        firstFunctionAdvice(false),
      ),
    ],
  };
}

/** @param {boolean} hasEnvironment */
export function firstFunctionAdvice(hasEnvironment) {
  const commands = [
    "troupe env create --name python --image ghcr.io/fission/python-env",
    `echo 'def main(): return "Hello!"' > hello.py`,
    "troupe fn create --name hello --env python --code hello.py --url /hello",
  ];
  const advice = "Deploy one from a terminal, and it appears here.";
  return emptyState("No functions yet", advice, ...commands.slice(hasEnvironment ? 1 : 0));
}

/** @param {FunctionRow} row */
function nameAndCause(row) {
  return [functionLink(row, TAB_OF_STATE[row.state]), excerpt(row.message || row.reason)];
}

/** @param {Page} page @returns {Column<FunctionRow>[]} */
function sortableColumns(page) {
  const active = currentQuery().sort ?? "attention";
  return FUNCTION_COLUMNS.map(({ sortKey, ...column }) => {
    const sort = {
      isActive: sortKey === active,
      order: sortKey === "name" ? "ascending" : "descending",
      choose: () => changeQuery(page, { sort: sortKey, offset: 0 }),
    };
    return sortKey ? { ...column, sort } : column;
  });
}
