// The pools of workers that wait for a function to load.

import { getSlice, results, searchBox } from "./listing.js";
import { badge, detail, emptyState, figure, pageHeader, table } from "./widgets.js";

/** @import { Slice } from "./listing.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Pool } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/** @type {Column<Pool>[]} */
const COLUMNS = [
  { title: "Pool", class: "wide", cell: (row) => [row.name, detail(row.trouble, "bad")] },
  { title: "State", cell: state },
  { title: "Node", class: "minor wraps", cell: (row) => row.node },
  { title: "Size", class: "number", cell: (row) => figure(row.size) },
  { title: "Ready", class: "number", cell: (row) => figure(row.ready) },
  { title: "Waiting", class: "number", cell: (row) => figure(row.waiting, "warn") },
];

/** @param {Page} page @returns {View<Slice & {pools: Pool[]}>} */
export function poolsView(page) {
  const command = "troupe env create --name python --image ghcr.io/fission/python-env";
  return {
    title: "Pools",
    load: () => getSlice("/admin/pools"),
    render: (slice) => [
      pageHeader(
        "Pools",
        "Workers started ahead, so that a cold start only has to load the code.",
        searchBox(page, "Search pools"),
      ),
      results(
        page,
        slice,
        poolTable(slice.pools),
        emptyState("No pools yet", "Each environment has one.", command),
      ),
    ],
  };
}

/** @param {Pool[]} pools */
export function poolTable(pools) {
  return table("Pools", COLUMNS, pools, (row) => `${row.node} ${row.name}`);
}

/** @param {Pool} pool */
function state({ trouble, size, ready, waiting }) {
  if (trouble) return badge("bad", "In trouble");
  if (ready < size || waiting > 0) return badge("info", "Filling");
  return size > 0 ? badge("good", "Full") : badge("quiet", "On demand");
}
