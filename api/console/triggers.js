// Timers, watches and queue triggers.

import { h } from "./dom.js";
import { NONE, clock, count, dayAndTime, qualified, sum } from "./format.js";
import { choices, getSlice, results, searchBox } from "./listing.js";
import { badge, code, detail, emptyState, figure, functionLink } from "./widgets.js";
import { objectName, pageHeader, table } from "./widgets.js";

/** @import { Slice } from "./listing.js" */
/** @import { Page, View } from "./page.js" */
/** @import { Trigger } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/** @type {Column<Trigger>[]} */
const COLUMNS = [
  {
    title: "Trigger",
    class: "wide",
    cell: (row) => [objectName(row), detail(row.trouble, "bad"), lastError(row)],
  },
  { title: "State", cell: state },
  { title: "Source", class: "wraps", cell: (row) => [`${row.kind} `, code(row.source)] },
  {
    title: "Function",
    class: "wraps",
    cell: (row) => row.function && functionLink({ namespace: row.namespace, name: row.function }),
  },
  {
    title: "Next run",
    cell: ({ next, missed }) => [
      next ? nextRun(next) : NONE,
      detail(missed && `${count(missed)} missed`, "warn"),
    ],
  },
  { title: "Backlog", class: "number", cell: backlog },
  { title: "Delivered", class: "number", cell: (row) => figure(row.delivered) },
  { title: "Failed", class: "number", cell: (row) => figure(row.failed, "bad") },
];

/** @param {Page} page @returns {View<Slice & {triggers: Trigger[]}>} */
export function triggersView(page) {
  const command = "troupe timer create --name tick --function hello --cron '@every 10s'";
  return {
    title: "Triggers",
    load: () => getSlice("/admin/triggers"),
    render: (slice) => [
      pageHeader(
        "Triggers",
        "Schedules, Kubernetes events and messages that call functions.",
        searchBox(page, "Search triggers"),
        choices(page, "kind", [
          ["", "All"],
          ["timer", "Timers"],
          ["watch", "Watches"],
          ["queue", "Queues"],
        ]),
      ),
      results(
        page,
        slice,
        triggerTable(slice.triggers),
        emptyState("No triggers yet", "A timer calls a function on a schedule.", command),
      ),
    ],
  };
}

/** @param {Trigger[]} triggers */
export function triggerTable(triggers) {
  return table("Triggers", COLUMNS, triggers, (row) => `${row.kind} ${qualified(row)}`);
}

/** @param {Trigger} trigger */
export function isInTrouble({ running, trouble, ready }) {
  return !running || Boolean(trouble) || ready === false;
}

/** @param {Trigger} trigger */
function state(trigger) {
  if (!trigger.running) return badge("bad", "Not running");
  return isInTrouble(trigger) ? badge("warn", "In trouble") : badge("good", "Running");
}

/** @param {Trigger} trigger */
function backlog(trigger) {
  if (trigger.backlog === null) return h("span.muted", {}, "unknown");
  const lag = sum((trigger.lag ?? []).map(({ messages }) => messages));
  return [figure(trigger.backlog), detail(lag && `${count(lag)} at the broker`)];
}

/** @param {Trigger} trigger */
function lastError({ lastError: text, lastErrorTime: time }) {
  return detail(text && `Last error${time ? ` (${clock(time)})` : ""}: ${text}`);
}

/** A run whose time has passed is under way, or waits for the one before it. */
function nextRun(/** @type {string} */ next) {
  const date = new Date(next);
  const [day, time] = dayAndTime(date);
  const lines = date.getTime() > Date.now() ? [day, " ", h("div", {}, time)] : "Due now";
  return h("time", { datetime: next, title: `${day}, ${time}` }, lines);
}
