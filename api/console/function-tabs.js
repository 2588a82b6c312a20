// The tabs of a function that only show what the node said of it.

import { charts, reachOf } from "./chart.js";
import { h } from "./dom.js";
import {
  NONE,
  bytes,
  capitalized,
  compact,
  count,
  milliseconds,
  plural,
  span,
  sum,
} from "./format.js";
import { logAddress } from "./log-lines.js";
import { callsChart, errorsChart } from "./overview.js";
import { LISTED_FAILURES, WEEK, rangeChoices, storedRange } from "./ranges.js";
import { routeTable } from "./routes.js";
import { triggerTable } from "./triggers.js";
import { badge, card, code, detail, emptyState, excerpt, facts, figure } from "./widgets.js";
import { table, tiles, timestamp } from "./widgets.js";

/** @import { Chart } from "./chart.js" */
/** @import { Page } from "./page.js" */
/** @import { Cause, ColdStart, Failure, FunctionDetail, LoadedWorker, Past, Router } from "./types.js" */
/** @import { Column, Tone } from "./widgets.js" */
/** @typedef {FunctionDetail & {past?: Past<FunctionDetail["history"]>}} Detail */

const PHASES = /** @type {const} */ ([
  { label: "Waiting", field: "waitingMs", tone: "warn" },
  { label: "Fetching", field: "fetchingMs", tone: "info" },
  { label: "Loading", field: "loadingMs", tone: "accent" },
]);

/** @type {Record<string, Tone>} */
const WORKER_TONES = { leased: "good", spare: "info", staged: "info", stopping: "warn" };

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
    cell: (row) => [code(`${row.method} ${row.path}`), detail(callLink(row.requestId))],
  },
  { title: "Worker", class: "wraps", cell: (row) => [code(row.worker), detail(`via ${row.node}`)] },
  { title: "Took", class: "number", cell: (row) => milliseconds(row.tookMs) },
];

/** @type {Column<Cause>[]} */
const CAUSE_COLUMNS = [
  { title: "Cause", class: "wide", cell: (row) => h("div.cause", {}, row.cause) },
  { title: "Count", class: "number", cell: (row) => figure(row.count, "bad") },
  { title: "Last", cell: (row) => timestamp(row.lastTime) },
  { title: "Last request", class: "wraps", cell: (row) => callLink(row.lastRequestId) },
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

/** @param {Page} page @param {Detail} fn */
export function summaryTab(page, fn) {
  const { past, recent } = fn;
  const { history } = past ?? fn;
  const wait = recent.meanWaitMs ? `, ${milliseconds(recent.meanWaitMs)} on average` : "";
  return [
    tiles([
      ["Total calls", count(fn.calls), plural(fn.errors, "error")],
      ["In flight", count(fn.inFlight), `${count(fn.waiting)} waiting${wait}`],
      ["Workers", count(fn.workers), plural(fn.coldStarts, "cold start")],
      ["Lookups", count(fn.lookups), `${plural(fn.coalesced, "call")} coalesced`],
    ]),
    h("div.tools", {}, rangeChoices(page, [["", "1 min"]])),
    charts(
      page,
      [callsChart(history.calls, past), latencyChart(fn), errorsChart(history, past)],
      past,
    ),
    h("div.columns", {}, coldStartsCard(fn.recentColdStarts), settingsCard(fn)),
  ];
}

/** The stored failures, after the live ones that are too new to be among them. @param {Detail} fn */
function failuresOf({ failures, past }) {
  if (!past) return failures;
  const newest = past.failures[0]?.time ?? past.start;
  const newer = failures.filter(({ time }) => time > newest);
  return [...newer, ...past.failures].slice(0, LISTED_FAILURES);
}

/** @param {Page} page @param {Detail} fn */
export function failuresTab(page, fn) {
  const { causes = [] } = fn;
  const failures = failuresOf(fn);
  const keyOf = (/** @type {Failure} */ row) => `${row.time} ${row.requestId}`;
  const recent = card(
    "Recent failures",
    failures.length > 0
      ? table("Recent failures", FAILURE_COLUMNS, failures, keyOf)
      : emptyState("No failures", "Calls that fail, or answer 500 or more, appear here."),
    h(
      "div.tools",
      {},
      failures.length === LISTED_FAILURES && h("span.muted", {}, `Newest ${LISTED_FAILURES}`),
      rangeChoices(page, [], storedRange() ?? WEEK),
    ),
  );
  const byCause = table("Causes", CAUSE_COLUMNS, causes, (row) => row.cause);
  const reach = h("span.muted", {}, "Since the node started");
  return [causes.length > 0 && card("Causes", byCause, reach), recent];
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
      cell: (row) => [
        revision(row),
        row.revision !== fn.revision && row.phase !== "staged" && detail("outdated", "warn"),
      ],
    },
    { title: "Leases", class: "wide", cell: (row) => leasesOn(row, fn.routers) },
    {
      title: "Memory",
      class: "number",
      cell: ({ memoryBytes }) => (memoryBytes === undefined ? NONE : bytes(memoryBytes)),
    },
    { title: "CPU", class: "number", cell: cpu },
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

/** @param {string} requestId */
function callLink(requestId) {
  return h(
    "a",
    { href: logAddress({ requestId }), title: "Its lines in the log" },
    code(requestId),
  );
}

/** @param {Detail} fn @returns {Chart} */
function latencyChart({ past, recent, ...live }) {
  const { history } = past ?? live;
  const calls = past ? sum(history.calls) : recent.calls;
  const total = sum(history.meanMs.map((mean, at) => (mean ?? 0) * (history.calls[at] ?? 0)));
  const note = past
    ? `mean in ${reachOf(history.calls, past)}`
    : `mean, at most ${milliseconds(recent.maxMs)}`;
  return {
    title: "Latency",
    headline: calls ? milliseconds(past ? total / calls : recent.meanMs) : NONE,
    note: calls ? note : "no calls",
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
      ["Version", fn.version || NONE],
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

/** @param {LoadedWorker} worker */
function cpu({ cpuPercent, cpuSeconds }) {
  return [
    cpuPercent === undefined ? NONE : `${compact(cpuPercent)}%`,
    detail(cpuSeconds !== undefined && `${compact(cpuSeconds)} s in all`),
  ];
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
