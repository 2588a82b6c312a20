// The first page: is anything wrong, and where?

import { get } from "./api.js";
import { charts } from "./chart.js";
import { h } from "./dom.js";
import { NONE, compact, count, milliseconds, plural, qualified, span, sum } from "./format.js";
import { FUNCTION_COLUMNS, firstFunctionAdvice } from "./functions.js";
import { choices } from "./listing.js";
import { currentQuery } from "./page.js";
import { card, emptyState, gapsWarning, pageHeader, table, tiles } from "./widgets.js";

/** @import { Chart } from "./chart.js" */
/** @import { Page, View } from "./page.js" */
/** @import { FunctionRow, History, Overview } from "./types.js" */

const ATTENTION = ["broken", "failing", "building"];

/** @param {Page} page @returns {View<Overview & {leaders: FunctionRow[]}>} */
export function overviewView(page) {
  return {
    title: "Overview",
    async load() {
      const seconds = currentQuery().seconds === "300" ? 300 : 60;
      const overview = await get("/admin/overview", { seconds });
      // The default order puts those that need attention first, and the busiest next.
      const { functions } = await get("/admin/functions", { limit: 10 });
      return { ...overview, leaders: functions };
    },
    render: (data) => [
      pageHeader(
        "Overview",
        inventory(data),
        choices(page, "seconds", [
          ["", "1 min"],
          ["300", "5 min"],
        ]),
      ),
      gapsWarning(data.gaps),
      data.functions.total === 0
        ? h("div.card", {}, firstFunctionAdvice(data.environments > 0))
        : [figures(data), charts(page, trafficCharts(data)), leaderCards(data)],
    ],
  };
}

/** @param {History} calls @returns {Chart} */
export function callsChart(calls) {
  return {
    title: "Calls",
    headline: compact(sum(calls.slice(-5)) / 5),
    note: "per second",
    format: compact,
    series: [{ label: "calls", values: calls, style: "area", tone: "accent" }],
  };
}

/** @param {{calls: History, errors: History}} history @returns {Chart} */
export function errorsChart({ calls, errors }) {
  const share = sum(errors) ? `, ${compact((100 * sum(errors)) / sum(calls))}% of calls` : "";
  return {
    title: "Errors",
    headline: count(sum(errors)),
    note: `in ${span(errors.length)}${share}`,
    format: compact,
    series: [{ label: "errors", values: errors, style: "bars", tone: "bad" }],
  };
}

/** @param {Overview} overview @returns {Chart[]} */
function trafficCharts({ history }) {
  const median = history.p50Ms.findLast((value) => value !== null);
  return [
    callsChart(history.calls),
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
    errorsChart(history),
    {
      title: "Cold starts",
      headline: count(sum(history.coldStarts)),
      note: `in ${span(history.coldStarts.length)}`,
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

/** @param {Overview & {leaders: FunctionRow[]}} overview */
function leaderCards({ functions, leaders }) {
  const needy = leaders.filter((row) => ATTENTION.includes(row.state));
  const busy = leaders.filter((row) => !needy.includes(row) && row.recent.calls > 0);
  const total = functions.broken + functions.failing + functions.building;
  const list = (/** @type {string} */ label, /** @type {FunctionRow[]} */ rows) =>
    table(label, FUNCTION_COLUMNS, rows, qualified);
  return [
    card(
      "Needs attention",
      needy.length > 0
        ? list("Needs attention", needy)
        : emptyState("All is well", "Every function is ready, and none failed in the last minute."),
      total > needy.length && h("a", { href: "#/functions" }, `All ${count(total)}`),
    ),
    busy.length > 0 &&
      card("Busiest", list("Busiest", busy), h("a", { href: "#/functions?sort=calls" }, "All")),
  ];
}
