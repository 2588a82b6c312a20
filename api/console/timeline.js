// A run's steps in their order, each with a bar for the time that it took.

import { h } from "./dom.js";
import { count, elapsed, plural } from "./format.js";
import { PAGE_SIZE, pager, sliceOf } from "./listing.js";
import { changeQuery, currentQuery, runsAddress } from "./page.js";
import { RUN_TONES, runBadge } from "./runs.js";
import { storedValue } from "./state.js";
import { card, detail, emptyState, table, timestamp } from "./widgets.js";

/** @import { Page } from "./page.js" */
/** @import { RunDetail, Step } from "./types.js" */
/** @import { Column } from "./widgets.js" */

const KINDS = { step: "", sleep: "sleep", wait: "wait for", child: "child" };

/** @param {Page} page @param {RunDetail} run */
export function timelineCard(page, run) {
  const { steps } = run;
  if (steps.length === 0) {
    return card("Timeline", emptyState("No steps", "A step appears once it has ended or waits."));
  }
  const present = run.endedAt ? Date.parse(run.endedAt) : Date.now();
  // The clocks of the node, its workers and the browser may differ.
  const endOf = (/** @type {Step} */ step) => Math.max(step.endedAt ?? present, step.startedAt);
  const slice = sliceOf(steps, currentQuery().offset);
  const first = Math.min(...slice.rows.map((step) => step.startedAt));
  const last = Math.max(...slice.rows.map(endOf));
  const share = (/** @type {number} */ ms) => `${(100 * ms) / (last - first || 1)}%`;
  const bar = (/** @type {Step} */ step) => {
    const style = {
      marginLeft: share(step.startedAt - first),
      width: share(endOf(step) - step.startedAt),
    };
    const look = `${RUN_TONES[step.state] ?? "quiet"} ${step.kind === "step" ? "" : "idle"}`;
    return h("div.phases.span", {}, h("span", { class: look, style }));
  };
  /** @type {Column<Step>[]} */
  const columns = [
    { title: "Step", class: "wide", cell: (step) => [nameOf(step, run), outcomeOf(step, run)] },
    { title: "State", cell: (step) => runBadge(step.state) },
    { title: "Time", class: "wide", cell: bar },
    { title: "Started", cell: (step) => timestamp(step.startedAt) },
    { title: "Length", class: "number", cell: (step) => elapsed(endOf(step) - step.startedAt) },
  ];
  return card(
    "Timeline",
    [
      table("Steps", columns, slice.rows, (step) => String(step.number)),
      steps.length > PAGE_SIZE && pager(slice, (offset) => changeQuery(page, { offset })),
    ],
    h("span.muted", {}, plural(steps.length, "step")),
  );
}

/** @param {Step} step @param {RunDetail} run */
function nameOf({ number, kind, name, child }, { namespace }) {
  const href = child && runsAddress({ namespace, name: name.split(":")[0] }, child);
  return [
    h("span.muted", {}, `${number}. ${KINDS[kind] ?? kind} `),
    name !== kind || kind !== "sleep" ? h(href ? "a" : "span.name", { href }, name) : undefined,
  ];
}

/** @param {Step} step @param {RunDetail} run */
function outcomeOf({ kind, state, attempts = 0, until, timedOut, error, result }, run) {
  const hasPause = state === "waiting" && until && !run.endedAt;
  return [
    detail(attempts > 1 && `${count(attempts)} attempts`),
    detail(hasPause && [kind === "step" ? "next attempt at " : "until ", timestamp(until)]),
    detail(timedOut && "timed out", "warn"),
    detail(error && h("div.cause", {}, error), state === "failed" ? "bad" : "warn"),
    detail(result && result !== "null" && storedValue(result)),
  ];
}
