// One run of a workflow: its steps, its signals, its input and its output.

import { get } from "./api.js";
import { h } from "./dom.js";
import { sum } from "./format.js";
import { PAGE_SIZE, pager, sliceOf } from "./listing.js";
import { changeQuery, currentQuery, runsAddress, storedCallAddress } from "./page.js";
import { Reading } from "./reading.js";
import { RunActions } from "./run-actions.js";
import { lengthOf, runBadge, workflowOf } from "./runs.js";
import { hiddenStateNotice, storedValue } from "./state.js";
import { shortId } from "./stored-actions.js";
import { timelineCard } from "./timeline.js";
import { badge, callout, card, code, detail, facts, functionLink } from "./widgets.js";
import { pageHeader, table, timestamp } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Named, RunDetail, Signal } from "./types.js" */
/** @import { Column } from "./widgets.js" */

// About what a step or a signal takes in the node's answer, besides its value.
const RECORD_BYTES = 150;

/** @type {Column<Signal>[]} */
const SIGNAL_COLUMNS = [
  {
    title: "Signal",
    class: "wraps",
    cell: ({ name, child, value }) => [
      child ? [h("span.muted", {}, "end of the child "), child] : h("span.name", {}, name),
      detail(value && value !== "null" && storedValue(value)),
    ],
  },
  { title: "Arrived", class: "number", cell: (row) => timestamp(row.at) },
];

/** @param {Page} page @param {Named} fn @param {string} id @returns {View<RunDetail>} */
export function runView(page, fn, id) {
  const query = { namespace: fn.namespace, function: fn.name, id };
  const reading = new Reading(() => get("/admin/runs/show", query), sizeOf);
  const reload = () => {
    reading.expire();
    page.reload();
  };
  const actions = new RunActions({ ...page, reload });
  return {
    title: `Run ${id}`,
    load: () => reading.load(),
    render: (run) => [
      pageHeader(
        `Run ${id}`,
        [
          run.isCancelling && !run.endedAt ? badge("warn", "Cancelling") : runBadge(run.state),
          " ",
          h("a", { href: runsAddress(fn) }, `Runs of ${fn.name}`),
        ],
        actions.buttons(run),
      ),
      diagnosis(run),
      run.hidesState && hiddenStateNotice("the run's input, results, errors and output"),
      timelineCard(page, run),
      h(
        "div.columns.halves",
        {},
        h("div.stack", {}, card("Details", facts(details(run))), textCard("Input", run.input)),
        h(
          "div.stack",
          {},
          textCard("Output", run.state === "succeeded" ? run.output : undefined),
          actions.signalCard(run),
          signalsCard(page, run),
        ),
      ),
    ],
  };
}

/** @param {RunDetail} run */
function sizeOf({ steps, signals, input, output }) {
  const records = [...steps.map((step) => step.result), ...signals.map((signal) => signal.value)];
  const texts = [input, output, ...records];
  return RECORD_BYTES * records.length + sum(texts.map((text) => text?.length ?? 0));
}

/** @param {RunDetail} run */
function diagnosis({ state, cause }) {
  if (!cause || state === "succeeded" || state === "cancelled") return undefined;
  return state === "failed"
    ? callout("bad", "The run failed", h("pre", {}, cause))
    : callout("warn", "The last attempt failed", h("pre", {}, cause));
}

/** @param {RunDetail} run */
function details(run) {
  const { namespace, parent } = run;
  const parentAddress = parent && runsAddress({ namespace, name: parent.function }, parent.id);
  const callAddress = storedCallAddress({ ...run, id: run.call });
  /** @type {[string, Child][]} */
  const entries = [
    ["Workflow", functionLink(workflowOf(run))],
    ["Version", run.version],
    ["Parent", parent && h("a", { href: parentAddress }, `${parent.id} of ${parent.function}`)],
    ["Started", timestamp(run.startedAt)],
    ["Due", run.dueAt && timestamp(run.dueAt)],
    ["Ended", run.endedAt && timestamp(run.endedAt)],
    ["Length", lengthOf(run)],
    ["Stored call", h("a", { href: callAddress, title: run.call }, code(shortId(run.call)))],
  ];
  return entries.filter(([, value]) => value);
}

/** @param {string} title @param {string} [text] */
function textCard(title, text) {
  return text && card(title, h("div.body", {}, storedValue(text)));
}

/** @param {Page} page @param {RunDetail} run */
function signalsCard(page, { signals }) {
  if (signals.length === 0) return undefined;
  const slice = sliceOf(signals, currentQuery().signals);
  return card("Signals received", [
    table("Signals received", SIGNAL_COLUMNS, slice.rows, (row) => String(row.at)),
    signals.length > PAGE_SIZE && pager(slice, (offset) => changeQuery(page, { signals: offset })),
  ]);
}
