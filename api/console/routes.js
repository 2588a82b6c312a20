// Routes, in the order in which a request is matched against them.

import { h } from "./dom.js";
import { qualified, sum } from "./format.js";
import { getSlice, results, searchBox } from "./listing.js";
import { loadMatch, routeFinder } from "./route-finder.js";
import { badge, code, detail, emptyState, functionLink, objectName } from "./widgets.js";
import { pageHeader, table } from "./widgets.js";

/** @import { Slice } from "./listing.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Match } from "./route-finder.js" */
/** @import { Route } from "./types.js" */
/** @import { Column } from "./widgets.js" */

const ACCESS = { public: "Public", apiKey: "API key", jwt: "JWT" };
const DEFAULT_ACCESS = h("span.muted", { title: "The node's rule for all routes" }, "Default");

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
  { title: "Function", class: "wraps", cell: targets },
  { title: "Access", cell: (row) => (row.access ? ACCESS[row.access] : DEFAULT_ACCESS) },
  { title: "Route", class: "minor wraps", cell: objectName },
  {
    title: "State",
    cell: (row) => (row.served ? badge("good", "Served") : badge("bad", "Not served")),
  },
];

/** @param {Page} page @returns {View<Slice & {routes: Route[], match?: Match}>} */
export function routesView(page) {
  const command = "troupe route create --url /hello --function hello";
  return {
    title: "Routes",
    load: async () => ({ ...(await getSlice("/admin/routes")), match: await loadMatch() }),
    render: (slice) => [
      pageHeader(
        "Routes",
        "A request takes the first served route that fits. Those that are not served come first.",
        searchBox(page, "Search routes"),
      ),
      routeFinder(page, slice.match, verdict),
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
  return table("Routes", COLUMNS, routes, (row) => `${qualified(row)} ${row.isPrefix}`);
}

/** @param {Route} route */
function verdict(route) {
  const address = code(route.host + route.path);
  const name = h("span.name", {}, objectName(route));
  const kind = route.isPrefix ? "prefix " : "";
  return h(
    "div.verdict",
    {},
    h("span", {}, "The route ", name, ` (${kind}`, address, ") calls"),
    targets(route),
  );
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
