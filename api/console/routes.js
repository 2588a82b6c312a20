// Routes, in the order in which a request is matched against them.

import { h } from "./dom.js";
import { qualified, sum } from "./format.js";
import { getSlice, results, searchBox } from "./listing.js";
import { badge, code, detail, emptyState, functionLink, objectName } from "./widgets.js";
import { pageHeader, table } from "./widgets.js";

/** @import { Slice } from "./listing.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Route } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/** @type {Column<Route>[]} */
const COLUMNS = [
  {
    title: "Path",
    class: "wide",
    cell: (row) => [
      code([row.host && h("span.muted", {}, row.host), row.path]),
      row.isPrefix && [" ", h("span.pill", {}, "prefix")],
      detail(row.message, row.served ? undefined : "bad"),
    ],
  },
  { title: "Methods", class: "wraps", cell: (row) => code(row.methods.join(" ")) },
  { title: "Function", cell: targets },
  { title: "Route", class: "minor wraps", cell: objectName },
  {
    title: "State",
    cell: (row) => (row.served ? badge("good", "Served") : badge("bad", "Not served")),
  },
];

/** @param {Page} page @returns {View<Slice & {routes: Route[]}>} */
export function routesView(page) {
  const command = "troupe route create --url /hello --function hello";
  return {
    title: "Routes",
    load: () => getSlice("/admin/routes"),
    render: (slice) => [
      pageHeader(
        "Routes",
        "In match order: a request takes the first that fits.",
        searchBox(page, "Search names and paths"),
      ),
      results(
        page,
        slice,
        routeTable(slice.routes),
        emptyState("No routes yet", "A route gives a function a URL.", command),
      ),
    ],
  };
}

/** @param {Route[]} routes */
export function routeTable(routes) {
  return table("Routes", COLUMNS, routes, qualified);
}

/** @param {Route} route */
function targets({ namespace, functions }) {
  const total = sum(functions.map(({ weight }) => weight)) || 1;
  return functions.map(({ name, weight }) =>
    h(
      "div",
      {},
      functionLink({ namespace, name }),
      functions.length > 1 && h("span.muted", {}, ` ${Math.round((100 * weight) / total)}%`),
    ),
  );
}
