// Stored calls: the backlogs of all functions or of one, and the calls in them.

import { ApiError, get } from "./api.js";
import { h } from "./dom.js";
import { NONE, bytes, count, plural, qualified, span, sum } from "./format.js";
import { results, searchBox, sliceOf } from "./listing.js";
import {
  backgroundAddress,
  currentQuery,
  functionAddress,
  keysAddress,
  runsAddress,
} from "./page.js";
import { ALARMS, RUNS, actionOnAll } from "./stored-actions.js";
import { CallList } from "./stored-list.js";
import { callout, detail, emptyState, figure, objectName, pageHeader } from "./widgets.js";
import { tabBar, table, tiles } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Calls, ListedState } from "./stored-list.js" */
/** @import { Backlog, Backlogs, Named } from "./types.js" */
/** @import { Column } from "./widgets.js" */
/** @typedef {{id: "" | ListedState, label: string, field?: Figure}} Tab */
/** @typedef {Exclude<keyof Backlog, "namespace" | "function" | "trigger">} Figure */

/** @type {Tab[]} */
const TABS = [
  { id: "", label: "Backlogs" },
  { id: "dead", label: "Dead letters", field: "deadLetters" },
  { id: "waiting", label: "Waiting", field: "waiting" },
  { id: "running", label: "Running", field: "running" },
];
const LEDGERS = { sqlite: "SQLite", postgresql: "PostgreSQL" };
const WAYS_OUT = {
  sqlite: "Check that the disk with the ledger's file has room, and that the node can write there.",
  postgresql: "Check that PostgreSQL runs and has room, and that the nodes can reach it.",
};

/** @param {Page} page @param {Named} [fn] @returns {View<Backlogs & {calls?: Calls}>} */
export function backgroundView(page, fn) {
  const list = new CallList(page, fn);
  const tabs = fn ? TABS.slice(1) : TABS;
  const shownTab = () => tabs.find(({ id }) => id === currentQuery().tab) ?? tabs[0];
  return {
    title: fn ? `Stored calls of ${fn.name}` : "Background",
    async load() {
      /** @type {Backlogs} */
      const data = await get("/admin/backlogs", { namespace: fn?.namespace, function: fn?.name });
      const state = shownTab().id;
      if (!data.ledger || !state || isUnreadable(data)) return data;
      try {
        return { ...data, calls: await list.load(state) };
      } catch (error) {
        if (!(error instanceof ApiError) || error.status !== 503) throw error;
        return { ...data, trouble: data.trouble || error.message };
      }
    },
    render(data) {
      const { ledger, trouble, backlogs, calls } = data;
      if (!ledger) return [header(fn), NO_LEDGER];
      const warning = trouble && ledgerWarning(trouble, WAYS_OUT[ledger]);
      // Zeros would claim that nothing waits.
      if (isUnreadable(data)) return [header(fn, LEDGERS[ledger]), warning];
      const shown = shownTab();
      const links = tabs.map(({ id, label, field }) => ({
        href: backgroundAddress(fn, id),
        label,
        size: field && total(backlogs, field),
        isBad: id === "dead",
        isShown: id === shown.id,
      }));
      const affected =
        shown.id === "dead"
          ? total(backlogs, "deadLetters")
          : total(backlogs, "waiting") + total(backlogs, "running");
      const content = shown.id
        ? list.render(shown.id, calls, affected, trouble)
        : backlogList(page, backlogs);
      const search = !shown.id && backlogs.length > 0 && searchBox(page, "Search backlogs");
      return [
        header(fn, LEDGERS[ledger], search),
        warning,
        figures(backlogs),
        tabBar("Stored calls", links),
        h("div.stack", { key: shown.id, tabindex: -1 }, content),
      ];
    },
  };
}

const NO_LEDGER = h(
  "div.card",
  {},
  emptyState(
    "There is no ledger to store calls in",
    "Asynchronous calls are refused, and plain calls work. On one machine, start the node " +
      "without --ledger off. On a cluster, set the chart's ledger.existingSecret, which gives " +
      "every node the URL of a PostgreSQL database:",
    "TROUPE_LEDGER=postgres://USER:PASSWORD@HOST/DATABASE",
  ),
);

/** @param {Named} [fn] @param {string} [ledger] @param {Child} [search] */
function header(fn, ledger, search) {
  if (!fn) {
    const place = ledger ? `stored in ${ledger}` : "stored";
    return pageHeader("Background", `Calls that are ${place} until they have run.`, search);
  }
  return pageHeader(
    ["Stored calls of ", objectName(fn)],
    [
      h("a", { href: backgroundAddress() }, "All backlogs"),
      " · ",
      h("a", { href: functionAddress(fn) }, "The function"),
    ],
  );
}

/** A ledger that is only full still has its lists, from which to purge. @param {Backlogs} data */
function isUnreadable({ trouble, backlogs }) {
  return Boolean(trouble) && backlogs.length === 0;
}

/** @param {string} trouble @param {string} wayOut */
function ledgerWarning(trouble, wayOut) {
  const effect = "Meanwhile new asynchronous calls get 503, and plain calls go on.";
  const lines = [h("pre", {}, trouble), h("p", {}, `${wayOut} ${effect}`)];
  return h("div", { role: "alert" }, callout("bad", "The ledger is in trouble", lines));
}

/** @param {Backlog[]} backlogs @param {Figure} field */
function total(backlogs, field) {
  return sum(backlogs.map((backlog) => backlog[field]));
}

/** @param {Backlog[]} backlogs */
function figures(backlogs) {
  const all = (/** @type {Figure} */ field) => total(backlogs, field);
  const oldest = backlogs.reduce((age, { oldestSeconds }) => Math.max(age, oldestSeconds), 0);
  return tiles([
    ["Waiting", count(all("waiting")), oldest > 0 && `oldest due for ${span(oldest)}`],
    ["Running", count(all("running")), `${plural(all("attempts"), "attempt")} so far`],
    ["Succeeded", count(all("succeeded")), `of ${count(all("accepted"))} accepted`],
    ["Backlog size", bytes(all("bytes")), `with ${plural(all("deadLetters"), "dead letter")}`],
  ]);
}

/** @param {Backlog} backlog @returns {Named} */
function functionOf({ namespace, function: name }) {
  return { namespace, name };
}

/** A function may have several backlogs, which their triggers tell apart. @param {Backlog} row */
function keyOf(row) {
  return `${qualified(functionOf(row))} ${row.trigger}`;
}

/** The node sends all backlogs, so they are searched and paged here. */
function backlogList(/** @type {Page} */ page, /** @type {Backlog[]} */ backlogs) {
  const { search = "", offset: wanted } = currentQuery();
  // Not by the figures themselves, or rows would swap under the pointer.
  const rank = (/** @type {Backlog} */ row) => (row.deadLetters > 0 ? 0 : 1);
  const found = backlogs
    .filter((row) => keyOf(row).includes(search.trim().toLowerCase()))
    .sort((a, b) => rank(a) - rank(b) || keyOf(a).localeCompare(keyOf(b)));
  const slice = sliceOf(found, wanted);
  return results(
    page,
    { ...slice, isFiltered: Boolean(search) },
    table("Backlogs", columns(page, backlogs), slice.rows, keyOf),
    emptyState(
      "No stored calls yet",
      "A call with the header X-Fission-Invoke-Mode: async is answered at once, and runs later.",
      "troupe fn test --name hello --async",
    ),
  );
}

/** @param {Page} page @param {Backlog[]} backlogs @returns {Column<Backlog>[]} */
function columns(page, backlogs) {
  const redriveAll = (/** @type {Backlog} */ row) => {
    const own = backlogs.filter(
      (one) => one.namespace === row.namespace && one.function === row.function,
    );
    const hasRuns = row.trigger === RUNS;
    return actionOnAll(page, "redrive", functionOf(row), total(own, "deadLetters"), hasRuns);
  };
  return [
    { title: "Function", class: "wide", cell: nameAndTrigger },
    { title: "Waiting", class: "number", cell: (row) => figure(row.waiting) },
    { title: "Running", class: "number", cell: (row) => figure(row.running) },
    {
      title: "Oldest",
      class: "number",
      cell: ({ oldestSeconds: age }) => (age > 0 ? span(age) : h("span.muted", {}, NONE)),
    },
    { title: "Size", class: "number minor", cell: (row) => bytes(row.bytes) },
    { title: "Attempts", class: "number minor", cell: (row) => figure(row.attempts) },
    { title: "Succeeded", class: "number minor", cell: (row) => figure(row.succeeded) },
    { title: "Dead letters", class: "number", cell: (row) => figure(row.deadLetters, "bad") },
    { title: "Action", class: "number", cell: (row) => row.deadLetters > 0 && redriveAll(row) },
  ];
}

/** @param {Backlog} row */
function nameAndTrigger(row) {
  const fn = functionOf(row);
  const tab = TABS.find(({ field }) => field && row[field] > 0)?.id;
  return [
    h("a.name", { href: backgroundAddress(fn, tab) }, objectName(fn)),
    detail(contentOf(row)),
  ];
}

/** @param {Backlog} row */
function contentOf(row) {
  const fn = functionOf(row);
  if (row.trigger === ALARMS) return ["alarms of its ", h("a", { href: keysAddress(fn) }, "keys")];
  if (row.trigger === RUNS) return ["the workflow's ", h("a", { href: runsAddress(fn) }, "runs")];
  return row.trigger && `from the trigger ${row.trigger}`;
}
