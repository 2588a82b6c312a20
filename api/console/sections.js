// The console's sections, and which view an address shows.

import { actorsView } from "./actors.js";
import { backgroundView } from "./background.js";
import { functionView } from "./function.js";
import { functionsView } from "./functions.js";
import { keyView } from "./key.js";
import { keysView, storedKeysView } from "./keys.js";
import { nodesView } from "./nodes.js";
import { overviewView } from "./overview.js";
import { poolsView } from "./pools.js";
import { routesView } from "./routes.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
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
    path: "/keys",
    label: "Keys",
    view: keysView,
    icon: "M8 11a3 3 0 1 1-6 0 3 3 0 0 1 6 0M7.2 8.8 13.5 2.5M11.5 4.5l2 2",
  },
  {
    path: "/workflows",
    label: "Workflows",
    view: runsView,
    icon: "M2 2.5h5v2.5H2zM5.5 6.75h5v2.5h-5zM9 11h5v2.5H9z",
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
  const pattern = /^\/(\w+)\/(\w[\w.-]*)\/(\w[\w.-]*)(?:\/(.+))?$/;
  const [, section, namespace, name, rest] = pattern.exec(path) ?? [];
  const [fn, item] = [{ namespace, name }, rest && unescaped(rest)];
  if (section === "functions" && !item) return functionView(page, namespace, name);
  if (section === "background")
    return item ? storedCallView(page, fn, item) : backgroundView(page, fn);
  if (section === "keys") return item ? keyView(page, fn, item) : storedKeysView(page, fn);
  if (section === "workflows") return item ? runView(page, fn, item) : runsView(page, fn);
  return sectionOf(path).view(page);
}

/** A key that was typed into the address may hold a bare percent sign. @param {string} text */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
