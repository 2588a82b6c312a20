// A line of a log, and the filters that the node applies to a function's log.

import { withQuery } from "./api.js";
import { h, withValue } from "./dom.js";
import { clock } from "./format.js";
import { changeQuery, currentPath, currentQuery } from "./page.js";
import { button } from "./widgets.js";

/** @import { Query } from "./api.js" */
/** @import { Page } from "./page.js" */
/** @import { LogLine } from "./types.js" */

const FILTERS = ["grep", "requestId", "worker", "level", "since"];
const AGES = { "": "Any time", "15m": "15 min", "1h": "1 h", "6h": "6 h", "24h": "24 h" };
const LEVELS = { "": "Any level", info: "Info and up", warn: "Warn and up", error: "Error" };
const LEVEL_TONES = { debug: "quiet", info: "info", warn: "warn", error: "bad" };
const LEVEL_KEYS = ["level", "severity", "levelname"];
const MESSAGE_KEYS = ["message", "msg", "event"];
// A number in JSON that JavaScript may have rounded.
const LONG_NUMBER = /[:,[]\s*-?\d{16}/;

/** Those that the address holds. @returns {Query} */
export function chosenFilters() {
  return Object.fromEntries(FILTERS.map((name) => [name, currentQuery()[name]]));
}

/** @param {Page} page */
function clearFilters(page) {
  changeQuery(page, Object.fromEntries(FILTERS.map((name) => [name, ""])));
}

/** The log of the function that is shown, with only these filters. @param {Query} filters */
export function logAddress(filters) {
  return withQuery(`#${currentPath()}`, {
    tab: "logs",
    seconds: currentQuery().seconds,
    ...filters,
  });
}

/** @param {Page} page */
export function filterControls(page) {
  const query = currentQuery();
  const control = (/** @type {string} */ name, /** @type {string} */ label) => ({
    key: name,
    "aria-label": label,
    value: query[name] ?? "",
    oninput: withValue((value) => changeQuery(page, { [name]: value })),
  });
  /** @type {(name: string, label: string, placeholder: string) => ReturnType<h>} */
  const box = (name, label, placeholder) =>
    h("input", { ...control(name, label), type: "search", placeholder, spellcheck: "false" });
  /** @type {(name: string, label: string, options: Record<string, string>) => ReturnType<h>} */
  const menu = (name, label, options) => {
    // A bookmark may hold any value that the node takes.
    const values = new Set([...Object.keys(options), query[name] ?? ""]);
    const entries = [...values].map((value) =>
      h("option", { value }, Object.hasOwn(options, value) ? options[value] : value),
    );
    return h("select", control(name, label), entries);
  };
  return [
    box("grep", "Search lines", "Regular expression"),
    box("requestId", "Request id", "Request id"),
    query.worker && box("worker", "Worker", "Worker"),
    menu("level", "Level", LEVELS),
    menu("since", "Since", AGES),
    FILTERS.some((name) => query[name]) && button("Show all", () => clearFilters(page)),
  ];
}

/** @param {LogLine} line @param {number} key @param {boolean} canFilter */
export function logRow(line, key, canFilter) {
  const { time, worker, requestId, level, text } = line;
  // Names and ids differ most at their ends.
  const source = (/** @type {string} */ selector, /** @type {string} */ filter, value = "") => {
    const href = value && canFilter ? logAddress({ [filter]: value }) : undefined;
    return h(`${href ? "a" : "span"}.${selector}`, { href, title: value }, value.slice(-8));
  };
  return h(
    "div.log-line",
    { key, class: text.startsWith("troupe:") && "from-node" },
    time && h("time", { title: time }, clock(time)),
    (worker || canFilter) && source("log-worker", "worker", worker),
    canFilter && source("log-request", "requestId", requestId),
    h(
      "span.log-text",
      { title: line.fields && text },
      level && [h("b", { class: LEVEL_TONES[level] }, level), " "],
      contentOf(line),
    ),
  );
}

/** A JSON line as its message and then its other fields. @param {LogLine} line */
function contentOf({ text, fields, level, requestId }) {
  if (!fields || LONG_NUMBER.test(text)) return text;
  const message = MESSAGE_KEYS.find((key) => typeof fields[key] === "string");
  const shown = [
    message,
    requestId && "requestId",
    level && LEVEL_KEYS.find((key) => key in fields),
  ];
  const others = Object.entries(fields).filter(([key]) => !shown.includes(key));
  const parts = others.map(([key, value]) => [
    h("span.muted", {}, `${key}=`),
    typeof value === "string" && value !== "" ? value : JSON.stringify(value),
  ]);
  const all = message ? [String(fields[message]), ...parts] : parts;
  return all.length > 0 ? all.map((part, index) => [index > 0 && "  ", part]) : text;
}
