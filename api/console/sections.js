// The console's sections, and which view an address shows.

import { actorsView } from "./actors.js";
import { backgroundView } from "./background.js";
import { functionView } from "./function.js";
import { functionsView } from "./functions.js";
import { nodesView } from "./nodes.js";
import { overviewView } from "./overview.js";
import { poolsView } from "./pools.js";
import { routesView } from "./routes.js";
import { storedCallView } from "./stored-call.js";
import { triggersView } from "./triggers.js";

/** @import { Page, View } from "./page.js" */

/** An icon is a path in a square of 16. A section's shortcut is `g` and its initial. */
export const SECTIONS = [
  { path: "/", label: "Overview", view: overviewView, icon: "M1.5 8h3l2-5 3 10 2-5h3" },
  {
    path: "/functions",
    label: "Functions",
    view: functionsView,
    icon: "M4 2.5h1.5l6 11H13M8 7l-4.5 6.5",
  },
  {
    path: "/routes",
    label: "Routes",
    view: routesView,
    icon: "M2 8h4l3-4h5m-2-2 2 2-2 2M6 8l3 4h5m-2-2 2 2-2 2",
  },
  { path: "/triggers", label: "Triggers", view: triggersView, icon: "M9 1.5 3 9h5l-1 5.5L13 7H8z" },
  {
    path: "/background",
    label: "Background",
    view: backgroundView,
    icon: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  },
  {
    path: "/pools",
    label: "Pools",
    view: poolsView,
    icon: "M8 2 2 5l6 3 6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  },
  {
    path: "/actors",
    label: "Actors",
    view: actorsView,
    icon: "M6 2h4v3H6zM2 11h4v3H2zM10 11h4v3h-4zM8 5v3M4 11V8h8v3",
  },
  {
    path: "/nodes",
    label: "Nodes",
    view: nodesView,
    icon: "M2 2.5h12v4H2zM2 9.5h12v4H2zM4.5 4.5h.5M4.5 11.5h.5",
  },
];

/** An address that means nothing shows the overview. @param {string} path */
export function sectionOf(path) {
  return SECTIONS.find((section) => section.path === `/${path.split("/")[1]}`) ?? SECTIONS[0];
}

/** @param {Page} page @param {string} path @returns {View} */
export function viewOf(page, path) {
  const [, namespace, name] = /^\/functions\/(\w[\w.-]*)\/(\w[\w.-]*)$/.exec(path) ?? [];
  if (name) return functionView(page, namespace, name);
  return storedCallsViewOf(page, path) ?? sectionOf(path).view(page);
}

/** @param {Page} page @param {string} path */
function storedCallsViewOf(page, path) {
  const pattern = /^\/background\/(\w[\w.-]*)\/(\w[\w.-]*)(?:\/(.+))?$/;
  const [, namespace, name, id] = pattern.exec(path) ?? [];
  if (!name) return undefined;
  const fn = { namespace, name };
  return id ? storedCallView(page, fn, id) : backgroundView(page, fn);
}
