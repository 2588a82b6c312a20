// The supervision tree of every node. Only what is unfolded is asked for.

import { ask, perform } from "./actions.js";
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { count, milliseconds, plural } from "./format.js";
import { PAGE_SIZE, getPage, getSlice, pager, results, searchBox } from "./listing.js";
import { partsOf } from "./live-keys.js";
import { currentQuery, keysAddress } from "./page.js";
import { badge, button, callout, figure, gapsWarning, pageHeader, tableOf } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Slice } from "./listing.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Actor } from "./types.js" */
/** @typedef {Slice & {actors: Actor[]}} Actors */
/** @typedef {Actors & {families?: Map<string, Actors>}} Tree Without families, a search's matches. */

const SLOW_MESSAGE_MS = 1000;
const COLUMNS = [
  { title: "Actor" },
  { title: "State", class: "wide" },
  { title: "Mailbox", class: "number" },
  { title: "Handled", class: "number" },
  { title: "Restarts", class: "number" },
  { title: "Action", class: "number" },
];

/**
 * The offset of the children on show, by their parent's key. It outlasts the view, so that Back
 * finds the tree as it was.
 * @type {Map<string, number>}
 */
const unfolded = new Map();

/** @param {Page} page @returns {View<Tree>} */
export function actorsView(page) {
  /** Keys of the actors whose whole state is on show. @type {Set<string>} */
  const inspected = new Set();

  async function loadTree() {
    /** @type {Actors} */
    const top = await get("/admin/actors", { node: "all", depth: 1 });
    const families = new Map();
    for (const actor of top.actors) {
      const offset = unfolded.get(keyOf(actor));
      if (offset === undefined) continue;
      const query = { node: actor.node, parent: actor.kind };
      families.set(keyOf(actor), await getPage("/admin/actors", query, offset));
    }
    return { ...top, families };
  }

  /** @param {Actor} actor @param {number} [offset] Without one, it folds. */
  function unfold(actor, offset) {
    if (offset === undefined) unfolded.delete(keyOf(actor));
    else unfolded.set(keyOf(actor), offset);
    page.redraw();
    page.reload();
  }

  /** @param {Actor} actor */
  function foldButton(actor) {
    const isOpen = unfolded.has(keyOf(actor));
    return button("", () => unfold(actor, isOpen ? undefined : 0), {
      class: "fold",
      "aria-expanded": isOpen,
      "aria-label": `Children of ${actor.kind}`,
    });
  }

  /** @param {Actor} actor @param {number} depth @param {Child} [fold] */
  function row(actor, depth, fold) {
    const key = keyOf(actor);
    const inspect = () => {
      if (!inspected.delete(key)) inspected.add(key);
      page.redraw();
    };
    const name = [
      button(label(actor), inspect, { class: "plain", "aria-expanded": inspected.has(key) }),
      actor.children > 0 && depth > 0 && h("span.pill", {}, count(actor.children)),
    ];
    return h(
      "tr",
      { key, class: actor.error && "stuck" },
      h("td", {}, h("div.branch", { "data-depth": depth }, fold || h("span.fold"), name)),
      h("td.wide", {}, condition(actor), stateOf(actor, inspected.has(key))),
      h("td.number", { "data-title": "Mailbox" }, figure(actor.mailbox, "warn")),
      h("td.number", { "data-title": "Handled" }, figure(actor.handled)),
      h("td.number", { "data-title": "Restarts" }, figure(actor.restarts, "warn")),
      h(
        "td.number",
        {},
        actor.kind === "key" ? keyLink(actor) : actor.parent && restartButton(page, actor),
      ),
    );
  }

  /** @param {Actor} actor @param {Tree} tree */
  function branch(actor, { families }) {
    if (!families || !actor.parent) return row(actor, 0);
    const family = unfolded.has(keyOf(actor)) ? families.get(keyOf(actor)) : undefined;
    const pages =
      family && family.total > PAGE_SIZE && pager(family, (offset) => unfold(actor, offset));
    return [
      row(actor, 1, actor.children > 0 && foldButton(actor)),
      family?.actors.map((child) => row(child, 2)),
      pages && h("tr", { key: `${keyOf(actor)} pages` }, h("td.pages", { colspan: 6 }, pages)),
    ];
  }

  /** @param {Tree} tree */
  function nodeTables(tree) {
    return [...Map.groupBy(tree.actors, (actor) => actor.node)].map(([node, actors]) => {
      const rows = actors.map((actor) => branch(actor, tree));
      return h(
        "section.node",
        { key: node, class: tree.families && "card", tabindex: -1 },
        h("header", {}, h("h2", {}, h("span.muted", {}, "Node "), node)),
        tableOf(`Actors of ${node}`, COLUMNS, rows),
      );
    });
  }

  return {
    title: "Actors",
    load: () => (currentQuery().search ? getSlice("/admin/actors", { node: "all" }) : loadTree()),
    render: (tree) => [
      pageHeader(
        "Actors",
        "Each node's supervision tree. Choose an actor to see all of its state.",
        searchBox(page, "Search actors"),
      ),
      stuckWarning(tree),
      tree.families
        ? [gapsWarning(tree.gaps), nodeTables(tree)]
        : results(page, tree, nodeTables(tree), undefined),
    ],
  };
}

/** @param {Actor} actor */
function keyOf({ node, kind, name }) {
  return `${node} ${kind} ${name}`;
}

/** @param {Actor} actor */
function label({ kind, name }) {
  return name === kind ? kind : [h("span.muted", {}, `${kind} `), name];
}

/** @param {Actor} actor */
function title({ kind, name }) {
  return name === kind ? kind : `${kind} ${name}`;
}

/** @param {Tree} tree */
function stuckWarning({ actors, families = new Map() }) {
  const children = [...families.values()].flatMap((family) => family.actors);
  const stuck = [...actors, ...children].filter((actor) => actor.error);
  const names = stuck.slice(0, 5).map((actor) => h("p", {}, `${title(actor)} on ${actor.node}`));
  return (
    stuck.length > 0 && callout("bad", `${plural(stuck.length, "actor")} did not answer`, names)
  );
}

/** @param {Actor} actor */
function condition({ kind, stuck, error, busyMs }) {
  const work = kind === "key" ? "turn" : "message";
  const busy = busyMs >= SLOW_MESSAGE_MS && `in one ${work} for ${milliseconds(busyMs)}`;
  if (!error) return busy && h("div.condition", {}, badge("warn", "Busy"), ` ${busy}`);
  return h("div.condition", {}, badge("bad", stuck ? "Stuck" : "No answer"), ` ${error}`);
}

/** @param {Actor} actor @param {boolean} isWhole */
function stateOf({ state = {} }, isWhole) {
  if (isWhole) return h("pre.state", { tabindex: 0 }, JSON.stringify(state, null, 2));
  const parts = Object.entries(state).flatMap(([name, value]) => {
    const brief = Array.isArray(value) ? value.length : value;
    if (typeof brief === "object" || brief === "") return [];
    const text = name === "revision" ? String(brief).slice(0, 8) : String(brief);
    return [`${name} `, h("b", {}, text), " "];
  });
  return h("div.brief", {}, parts);
}

/** A key cannot be restarted: its state is in the ledger. @param {Actor} actor */
function keyLink(actor) {
  const { fn, key } = partsOf(actor);
  return h(
    "a",
    { href: keysAddress(fn, key), "aria-label": `Fields of ${title(actor)}` },
    "Fields",
  );
}

/** @param {Page} page @param {Actor} actor */
function restartButton(page, actor) {
  const { node, kind, name } = actor;
  async function restart() {
    const effect = [
      h("p", {}, "It is killed, and started again with the actors that depend on it."),
      kind === "launcher" && h("p.bad", {}, "On one machine, every worker and its calls end too."),
    ];
    if (!(await ask(`Restart ${title(actor)} on ${node}?`, effect, "Restart"))) return;
    await perform(page, async () => {
      await post("/admin/actors/restart", { node, kind, name });
      return `Restarted ${title(actor)}.`;
    });
  }
  return button("Restart", restart, { class: "small", "aria-label": `Restart ${title(actor)}` });
}
