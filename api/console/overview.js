// The first page: is anything wrong, and where?

import { get } from "./api.js";
import { charts, reachOf } from "./chart.js";
import { h } from "./dom.js";
import {
  NONE,
  capitalized,
  compact,
  count,
  milliseconds,
  plural,
  qualified,
  sum,
} from "./format.js";
import { FUNCTION_COLUMNS, firstFunctionAdvice } from "./functions.js";
import { currentQuery } from "./page.js";
import { poolTable } from "./pools.js";
import { pastLoader, rangeChoices, storedRange } from "./ranges.js";
import { isInTrouble, triggerTable } from "./triggers.js";
import { callout, card, emptyState, gapsWarning, pageHeader, table, tiles } from "./widgets.js";

/** @import { Chart } from "./chart.js" */
/** @import { Page, View } from "./page.js" */
/** @import { FunctionRow, Gap, History, Overview, Past, Pool, Timeline, Trigger } from "./types.js" */
/** @typedef {{badPools: Pool[], badTriggers: Trigger[], gaps: Gap[], keptUntil: number}} Troubles */
/** @typedef {Overview & Troubles & {leaders: FunctionRow[], past?: Past<Overview["history"]>}} Data */

const ATTENTION = /** @type {const} */ ([
  "broken",
  "stuck",
  "outdated",
  "failing",
  "building",
  "releasing",
]);
const LISTED = 10;
// Each pool and trigger costs the node a message, so many of them are asked less often.
const REST_PER_ACTOR_MS = 20;
const LONGEST_REST_MS = 20_000;

/** @param {Page} page @returns {View<Data>} */
export function overviewView(page) {
  /** @type {Troubles | undefined} */
  let known;
  const loadPast = pastLoader();
  return {
    title: "Overview",
    async load() {
      const seconds = currentQuery().seconds === "300" ? 300 : 60;
      const [overview, { functions }, troubles, past] = await Promise.all([
        get("/admin/overview", { seconds }),
        // The default order puts those that need attention first, and the busiest next.
        get("/admin/functions", { limit: LISTED }),
        known && performance.now() < known.keptUntil ? known : loadTroubles(),
        loadPast(storedRange()),
      ]);
      known = troubles;
      const gaps = onePerNode(troubles.gaps, past?.gaps, overview.gaps);
      return { ...overview, ...troubles, gaps, leaders: functions, past };
    },
    render: (data) => [
      pageHeader(
        "Overview",
        inventory(data),
        rangeChoices(page, [
          ["", "1 min"],
          ["300", "5 min"],
        ]),
      ),
      gapsWarning(data.gaps),
      data.problems?.map((problem) => callout("bad", capitalized(problem))),
      data.functions.total === 0
        ? [h("div.card", {}, firstFunctionAdvice(data.environments > 0)), troubleCards(data)]
        : [figures(data), charts(page, trafficCharts(data), data.past), leaderCards(data)],
    ],
  };
}

/** @returns {Promise<Troubles>} */
async function loadTroubles() {
  const all = { limit: "0" };
  const [pools, triggers] = await Promise.all([
    get("/admin/pools", all),
    get("/admin/triggers", all),
  ]);
  const rest = Math.min(REST_PER_ACTOR_MS * (pools.total + triggers.total), LONGEST_REST_MS);
  return {
    badPools: pools.pools.filter((/** @type {Pool} */ pool) => pool.trouble),
    badTriggers: triggers.triggers.filter(isInTrouble),
    gaps: [...pools.gaps, ...triggers.gaps],
    keptUntil: performance.now() + rest,
  };
}

/** @param {...(Gap[] | undefined)} lists */
export function onePerNode(...lists) {
  const gaps = lists.flatMap((list) => list ?? []);
  return [...new Map(gaps.map((gap) => [gap.node, gap])).values()];
}

/** @param {History} calls @param {Timeline} [past] @returns {Chart} */
export function callsChart(calls, past) {
  return {
    title: "Calls",
    headline: past ? count(sum(calls)) : compact(sum(calls.slice(-5)) / 5),
    note: past ? `in ${reachOf(calls, past)}` : "per second",
    format: compact,
    series: [{ label: "calls", values: calls, style: "area", tone: "accent" }],
  };
}

/** @param {{calls: History, errors: History}} history @param {Timeline} [past] @returns {Chart} */
export function errorsChart({ calls, errors }, past) {
  const share = sum(errors) ? `, ${compact((100 * sum(errors)) / sum(calls))}% of calls` : "";
  return {
    title: "Errors",
    headline: count(sum(errors)),
    note: `in ${reachOf(errors, past)}${share}`,
    format: compact,
    series: [{ label: "errors", values: errors, style: "bars", tone: "bad" }],
  };
}

/** @param {Data} data @returns {Chart[]} */
function trafficCharts({ past, ...live }) {
  const { history } = past ?? live;
  const median = history.p50Ms.findLast((value) => value !== null);
  return [
    callsChart(history.calls, past),
    {
      title: "Latency",
      headline: median === undefined ? NONE : milliseconds(median),
      note: median === undefined ? "no calls" : "latest median",
      format: milliseconds,
      leastTop: 1,
      series: [
        { label: "p50", values: history.p50Ms, style: "line", tone: "accent" },
        { label: "p99", values: history.p99Ms, style: "line", tone: "warn" },
      ],
    },
    errorsChart(history, past),
    {
      title: "Cold starts",
      headline: count(sum(history.coldStarts)),
      note: `in ${reachOf(history.coldStarts, past)}`,
      format: compact,
      series: [{ label: "starts", values: history.coldStarts, style: "bars", tone: "info" }],
    },
  ];
}

/** @param {Overview} overview */
function inventory({ nodes, environments, routes, triggers }) {
  const counts = { node: nodes, environment: environments, route: routes, trigger: triggers };
  return Object.entries(counts)
    .map(([noun, value]) => plural(value, noun))
    .join(" · ");
}

/** @param {Overview} overview */
function figures({ functions, workers, inFlight, waiting, totals }) {
  return tiles([
    ["Functions", count(functions.total), `${count(functions.warm)} warm`],
    ["Workers", count(workers), plural(totals.coldStarts, "cold start")],
    ["In flight", count(inFlight), `${count(waiting)} waiting`],
    ["Total calls", count(totals.calls), plural(totals.errors, "error")],
  ]);
}

/** @param {Data} data */
function troubleCards({ badPools, badTriggers }) {
  const all = (/** @type {string} */ href, /** @type {unknown[]} */ rows) =>
    rows.length > LISTED && h("a", { href }, `${count(rows.length - LISTED)} more`);
  return [
    badPools.length > 0 &&
      card("Pools in trouble", poolTable(badPools.slice(0, LISTED)), all("#/pools", badPools)),
    badTriggers.length > 0 &&
      card(
        "Triggers in trouble",
        triggerTable(badTriggers.slice(0, LISTED)),
        all("#/triggers", badTriggers),
      ),
  ];
}

/** @param {Data} data */
function leaderCards(data) {
  const { functions, leaders, badPools, badTriggers, gaps, problems = [] } = data;
  const needy = leaders.filter((row) => ATTENTION.some((state) => state === row.state));
  const busy = leaders.filter((row) => !needy.includes(row) && row.recent.calls > 0);
  const total = sum(ATTENTION.map((state) => functions[state]));
  const isWell = total === 0 && [badPools, badTriggers, gaps, problems].flat().length === 0;
  const list = (/** @type {string} */ label, /** @type {FunctionRow[]} */ rows) =>
    table(label, FUNCTION_COLUMNS, rows, qualified);
  const untried = functions.untried
    ? ` Never loaded so far: ${plural(functions.untried, "function")}.`
    : "";
  const calm =
    isWell && emptyState("All is well", `Nothing has failed in the last minute.${untried}`);
  const attention = needy.length > 0 ? list("Needs attention", needy) : calm;
  return [
    attention &&
      card(
        "Needs attention",
        attention,
        total > needy.length && h("a", { href: "#/functions" }, `All ${count(total)}`),
      ),
    troubleCards(data),
    busy.length > 0 &&
      card("Busiest", list("Busiest", busy), h("a", { href: "#/functions?sort=calls" }, "All")),
  ];
}
