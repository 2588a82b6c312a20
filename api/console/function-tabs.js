// The tabs of a function that only show what the node said of it.

import { charts } from "./chart.js";
import { h } from "./dom.js";
import { NONE, capitalized, count, milliseconds, plural, span, sum } from "./format.js";
import { callsChart, errorsChart } from "./overview.js";
import { routeTable } from "./routes.js";
import { triggerTable } from "./triggers.js";
import { badge, card, code, detail, emptyState, excerpt, facts, figure } from "./widgets.js";
import { table, tiles, timestamp } from "./widgets.js";

/** @import { Chart } from "./chart.js" */
/** @import { Page } from "./page.js" */
/** @import { ColdStart, Failure, FunctionDetail, LoadedWorker, Router } from "./types.js" */
/** @import { Column, Tone } from "./widgets.js" */

const PHASES = /** @type {const} */ ([
  { label: "Waiting", field: "waitingMs", tone: "warn" },
  { label: "Fetching", field: "fetchingMs", tone: "info" },
  { label: "Loading", field: "loadingMs", tone: "accent" },
]);

/** @type {Record<string, Tone>} */
const WORKER_TONES = { leased: "good", spare: "info", stopping: "warn" };

/** @type {Column<Failure>[]} */
const FAILURE_COLUMNS = [
  { title: "Time", cell: (row) => timestamp(row.time) },
  { title: "Status", cell: (row) => badge("bad", String(row.status)) },
  {
    title: "Cause",
    class: "wide",
    cell: (row) => [h("div.cause", {}, row.cause), detail(code(row.reason))],
  },
  {
    title: "Request",
    class: "wide",
    cell: (row) => [code(`${row.method} ${row.path}`), detail(code(row.requestId))],
  },
  { title: "Worker", cell: (row) => [code(row.worker), detail(`via ${row.node}`)] },
  { title: "Took", class: "number", cell: (row) => milliseconds(row.tookMs) },
];

/** @type {Column<Router>[]} */
const ROUTER_COLUMNS = [
  { title: "Node", class: "wide", cell: (row) => row.node },
  { title: "Leased slots", class: "number", cell: (row) => figure(slotsOf(row.leases)) },
  { title: "In flight", class: "number", cell: (row) => figure(row.inFlight) },
  { title: "Waiting", class: "number", cell: (row) => figure(row.waiting, "warn") },
  { title: "Calls", class: "number", cell: (row) => figure(row.calls) },
  { title: "Errors", class: "number", cell: (row) => figure(row.errors, "bad") },
  { title: "Lookups", class: "number", cell: (row) => figure(row.lookups) },
  { title: "Coalesced", class: "number", cell: (row) => figure(row.coalesced) },
];

/** @param {Page} page @param {FunctionDetail} fn */
export function summaryTab(page, fn) {
  const { history, recent } = fn;
  const wait = recent.meanWaitMs ? `, ${milliseconds(recent.meanWaitMs)} on average` : "";
  return [
    tiles([
      ["Total calls", count(fn.calls), plural(fn.errors, "error")],
      ["In flight", count(fn.inFlight), `${count(fn.waiting)} waiting${wait}`],
      ["Workers", count(fn.workers), plural(fn.coldStarts, "cold start")],
      ["Lookups", count(fn.lookups), `${plural(fn.coalesced, "call")} coalesced`],
    ]),
    charts(page, [callsChart(history.calls), latencyChart(fn), errorsChart(history)]),
    h("div.columns", {}, coldStartsCard(fn.recentColdStarts), settingsCard(fn)),
  ];
}

/** @param {FunctionDetail} fn */
export function failuresTab({ failures }) {
  const keyOf = (/** @type {Failure} */ row) => `${row.time} ${row.requestId}`;
  return card(
    "Recent failures",
    failures.length > 0
      ? table("Recent failures", FAILURE_COLUMNS, failures, keyOf)
      : emptyState("No failures", "Calls that fail, or answer 500 or more, appear here."),
  );
}

/** @param {FunctionDetail} fn */
export function workersTab(fn) {
  /** @type {Column<LoadedWorker>[]} */
  const columns = [
    { title: "Worker", class: "wide", cell: (row) => code(row.name) },
    {
      title: "Phase",
      cell: (row) => badge(WORKER_TONES[row.phase] ?? "quiet", capitalized(row.phase)),
    },
    {
      title: "Revision",
      cell: (row) => [revision(row), row.revision !== fn.revision && detail("outdated", "warn")],
    },
    { title: "Leases", class: "wide", cell: (row) => leasesOn(row, fn.routers) },
    { title: "Age", class: "number", cell: (row) => span(row.ageSeconds) },
  ];
  return [
    card(
      "Workers",
      fn.workerList.length > 0
        ? table("Workers", columns, fn.workerList, (row) => row.name)
        : emptyState("No workers", "The next call starts one."),
    ),
    fn.routers.length > 0 &&
      card(
        "Routers",
        table("Routers", ROUTER_COLUMNS, fn.routers, (row) => row.node),
      ),
  ];
}

/** @param {FunctionDetail} fn */
export function triggersTab({ namespace, name, routes, triggers }) {
  const flags = `--function ${name}${namespace === "default" ? "" : ` -n ${namespace}`}`;
  const newRoute = `troupe route create --url /${name} ${flags}`;
  const newTimer = `troupe timer create --name ${name} --cron '@every 1m' ${flags}`;
  return [
    card(
      "Routes",
      routes.length > 0 ? routeTable(routes) : emptyState("No routes", "Give it a URL:", newRoute),
    ),
    card(
      "Triggers",
      triggers.length > 0
        ? triggerTable(triggers)
        : emptyState("No timers, watches or queues", "Call it on a schedule:", newTimer),
    ),
  ];
}

/** @param {FunctionDetail} fn @returns {Chart} */
function latencyChart({ history, recent }) {
  return {
    title: "Latency",
    headline: recent.calls ? milliseconds(recent.meanMs) : NONE,
    note: recent.calls ? `mean, at most ${milliseconds(recent.maxMs)}` : "no calls",
    format: milliseconds,
    leastTop: 1,
    series: [{ label: "mean", values: history.meanMs, style: "line", tone: "accent" }],
  };
}

/** @param {ColdStart[]} starts */
function coldStartsCard(starts) {
  const took = (/** @type {ColdStart} */ start) => sum(PHASES.map(({ field }) => start[field]));
  const longest = Math.max(...starts.map(took)) || 1;
  const bar = (/** @type {ColdStart} */ start) =>
    PHASES.map(({ field, tone }) =>
      h("span", { class: tone, style: { width: `${(100 * start[field]) / longest}%` } }),
    );
  /** @type {Column<ColdStart>[]} */
  const columns = [
    { title: "Time", cell: (row) => timestamp(row.time) },
    {
      title: "Phases",
      class: "wide",
      cell: (row) => [h("div.phases", { title: row.worker }, bar(row)), excerpt(row.error, "bad")],
    },
    ...PHASES.map(({ label, field }) => ({
      title: label,
      class: "number",
      cell: (/** @type {ColdStart} */ row) => milliseconds(row[field]),
    })),
  ];
  const legend = PHASES.map(({ label, tone }) => h("span.key", { class: tone }, label));
  return card(
    "Recent cold starts",
    starts.length > 0
      ? table("Recent cold starts", columns, starts, (row) => `${row.time} ${row.worker}`)
      : emptyState("No cold starts", "A call that finds no free worker causes one."),
    starts.length > 0 && h("div.legend", {}, legend),
  );
}

/** @param {FunctionDetail} fn */
function settingsCard(fn) {
  const { limits } = fn;
  return card(
    "Settings",
    facts([
      ["Package", fn.package || NONE],
      ["Entry point", fn.entryPoint ? code(fn.entryPoint) : "default"],
      ["Revision", revision(fn)],
      ["Workers", `${count(limits.minWorkers)} to ${count(limits.maxWorkers)}`],
      ["Calls per worker", count(limits.slotsPerWorker)],
      ["Timeout", span(limits.timeoutSeconds)],
      ["Idle timeout", span(limits.idleTimeoutSeconds)],
    ]),
  );
}

/** @param {{revision: string}} owner */
function revision(owner) {
  return h("code", { title: owner.revision }, owner.revision.slice(0, 12) || NONE);
}

/** @param {{slots: number}[]} leases */
function slotsOf(leases) {
  return sum(leases.map((lease) => lease.slots));
}

/** The pool manager knows who holds the slots, and only that router how many are in use. */
function leasesOn(/** @type {LoadedWorker} */ worker, /** @type {Router[]} */ routers) {
  const lines = worker.leases.map(({ router, slots }) => {
    const holder = routers.find(({ node }) => node === router);
    const lease = holder?.leases.find((one) => one.worker === worker.name);
    const use = lease ? `, ${count(lease.inUse)} in use${lease.draining ? ", draining" : ""}` : "";
    return h("div", {}, `${router}: ${plural(slots, "slot")}${use}`);
  });
  return lines.length > 0 ? lines : NONE;
}
