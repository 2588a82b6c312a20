// The runs of all workflows, or of one.

import { ApiError, get } from "./api.js";
import { h } from "./dom.js";
import { capitalized, elapsed } from "./format.js";
import { PAGE_SIZE, PageTrail, choices, searchBox } from "./listing.js";
import { currentQuery, functionAddress, runsAddress } from "./page.js";
import { badge, detail, emptyState, excerpt, objectName, pageHeader } from "./widgets.js";
import { table, timestamp } from "./widgets.js";

/** @import { Page, View } from "./page.js" */
/** @import { Named, Run } from "./types.js" */
/** @import { Column, Tone } from "./widgets.js" */

/** Steps have these states too. @type {Record<Run["state"], Tone>} */
export const RUN_TONES = {
  waiting: "info",
  running: "info",
  failed: "bad",
  succeeded: "good",
  cancelled: "quiet",
};

/**
 * @param {Page} page @param {Named} [fn]
 * @returns {View<{runs: Run[], nextToken: string, trail: string[]}>}
 */
export function runsView(page, fn) {
  const pages = new PageTrail(page);
  /** @type {[string, string][]} */
  const states = Object.keys(RUN_TONES).map((state) => [state, capitalized(state)]);
  return {
    title: fn ? `Runs of ${fn.name}` : "Workflows",
    load() {
      const { state = "", search } = currentQuery();
      if (fn && search) return findRun(fn, search, state);
      const query = { namespace: fn?.namespace, function: fn?.name, state, limit: PAGE_SIZE };
      return pages.load(state, "runs", (token) => get("/admin/runs/list", { ...query, token }));
    },
    render({ runs, nextToken, trail }) {
      const rows = [
        table("Runs", columns(fn), runs, (row) => row.call),
        pages.pager(trail, nextToken, fn ? "by state" : "by workflow and state"),
      ];
      const filter = choices(page, "state", [["", "All"], ...states]);
      return [
        fn
          ? pageHeader(
              ["Runs of ", objectName(fn)],
              links(fn),
              searchBox(page, "A run's whole id"),
              filter,
            )
          : pageHeader("Workflows", "Their runs, in every namespace.", filter),
        h("div.card", { tabindex: -1 }, runs.length > 0 ? rows : noRuns(fn)),
      ];
    },
  };
}

/** @param {Run["state"]} state */
export function runBadge(state) {
  return badge(RUN_TONES[state] ?? "quiet", capitalized(state));
}

/** @param {Run} run @returns {Named} */
export function workflowOf({ namespace, function: name }) {
  return { namespace, name };
}

/** Until now, if it is open. @param {Run} run */
export function lengthOf({ startedAt, endedAt }) {
  return elapsed((endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt));
}

/** The node cannot search the runs. @param {Named} fn @param {string} id @param {string} state */
async function findRun({ namespace, name }, id, state) {
  /** @type {Run | undefined} */
  const run = await get("/admin/runs/show", { namespace, function: name, id }).catch((error) => {
    if (!(error instanceof ApiError) || error.status !== 404) throw error;
  });
  return { runs: run && (!state || state === run.state) ? [run] : [], nextToken: "", trail: [] };
}

/** @param {Named} fn */
function links(fn) {
  return [
    h("a", { href: runsAddress() }, "All runs"),
    " · ",
    h("a", { href: functionAddress(fn) }, "The function"),
  ];
}

/** @param {Named} [fn] */
function noRuns(fn) {
  const { state, search } = currentQuery();
  if (fn && search) return emptyState(`No ${state ? `${state} ` : ""}run has that id`);
  if (state) return emptyState(`No ${state} runs`);
  const flag = fn && fn.namespace !== "default" ? ` -n ${fn.namespace}` : "";
  const commands = [
    "troupe fn create --name order --env python --code order.py --workflow",
    `troupe workflow run --name ${fn?.name ?? "order"}${flag}`,
  ];
  const advice = "Each call of a workflow starts a run, whose finished steps outlast a restart.";
  return emptyState("No runs yet", advice, ...commands.slice(fn ? 1 : 0));
}

/** @param {Named} [fn] @returns {Column<Run>[]} */
function columns(fn) {
  /** @type {Column<Run>} */
  const workflow = {
    title: "Workflow",
    class: "wraps",
    cell: (row) => h("a", { href: runsAddress(workflowOf(row)) }, objectName(workflowOf(row))),
  };
  return [
    {
      title: "Run",
      class: "wide",
      cell: (row) => h("a.name", { href: runsAddress(workflowOf(row), row.id) }, row.id),
    },
    { title: "State", cell: (row) => runBadge(row.state) },
    ...(fn ? [] : [workflow]),
    { title: "Note", class: "wide", cell: (row) => [pauseOf(row), excerpt(row.cause)] },
    { title: "Started", cell: (row) => timestamp(row.startedAt) },
    { title: "Length", class: "number", cell: lengthOf },
  ];
}

/** @param {Run} run */
function pauseOf({ state, dueAt }) {
  if (state !== "waiting") return undefined;
  return detail(dueAt ? ["until ", timestamp(dueAt)] : "for a signal or a child");
}
