// The parts that views are made of.

import { h } from "./dom.js";
import { capitalized, clock, count } from "./format.js";
import { functionAddress } from "./page.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { FunctionState, Gap } from "./types.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "quiet"} Tone */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [class] `number` aligns right, and `minor` gives way on a narrow screen.
 * @property {{isActive: boolean, order: string, choose: () => void}} [sort]
 */

/** @type {Record<FunctionState, Tone>} */
export const STATE_TONES = {
  broken: "bad",
  stuck: "bad",
  failing: "warn",
  outdated: "warn",
  building: "info",
  releasing: "info",
  warm: "good",
  idle: "quiet",
  untried: "quiet",
};

/** @param {Child} title @param {Child} subtitle @param {...Child} tools */
export function pageHeader(title, subtitle, ...tools) {
  return h(
    "header.page-header",
    {},
    h("div", {}, h("h1", {}, title), h("p.muted", {}, subtitle)),
    h("div.tools", {}, tools),
  );
}

/** @param {string} title @param {Child} content @param {Child} [aside] */
export function card(title, content, aside) {
  return h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), aside),
    content,
  );
}

/** @param {Tone} tone @param {string} text */
export function badge(tone, text) {
  return h("span.badge", { class: tone }, text);
}

/** @param {FunctionState} state */
export function stateBadge(state) {
  return badge(STATE_TONES[state] ?? "quiet", capitalized(state));
}

/** @param {number} status Of HTTP. */
export function statusBadge(status) {
  return badge(status >= 500 ? "bad" : status >= 400 ? "warn" : "good", String(status));
}

/** @param {Child} label @param {(event: MouseEvent) => unknown} onclick @param {Props} [props] */
export function button(label, onclick, props = {}) {
  return h("button", { type: "button", onclick, ...props }, label);
}

/**
 * A form's control with its label.
 * @param {string} id @param {string} label @param {string} tag @param {Props} props
 * @param {Child} [children]
 */
export function field(id, label, tag, props, children) {
  const control = h(tag, { ...props, id, spellcheck: "false" }, children);
  return h("div.field", { key: id, class: id }, h("label", { for: id }, label), control);
}

/** @param {Tone} tone @param {string} title @param {...Child} content */
export function callout(tone, title, ...content) {
  return h("div.callout", { class: tone }, h("strong", {}, title), content);
}

/** @param {Gap[]} [gaps] */
export function gapsWarning(gaps = []) {
  const causes = gaps.slice(0, 5).map(({ node, error }) => h("p", {}, `${node}: ${error}`));
  return gaps.length > 0 && callout("warn", "Not everything answered: figures may be low", causes);
}

/** @param {string} title @param {Child} [advice] @param {...string} commands */
export function emptyState(title, advice, ...commands) {
  return h(
    "div.empty",
    {},
    h("strong", {}, title),
    h("p.muted", {}, advice),
    commands.length > 0 && h("pre.commands", {}, commands.join("\n")),
  );
}

/** @param {[label: string, value: Child, note?: Child][]} entries */
export function tiles(entries) {
  const tile = (/** @type {entries[0]} */ [label, value, note]) =>
    h(
      "div.tile",
      { role: "group", "aria-label": label },
      h("span.muted", {}, label),
      h("strong", {}, value),
      h("small.muted", {}, note),
    );
  return h("div.tiles", {}, entries.map(tile));
}

/**
 * @param {string} title
 * @param {{href: string, label: string, size?: number, isBad: boolean, isShown: boolean}[]} tabs
 */
export function tabBar(title, tabs) {
  const links = tabs.map(({ href, label, size, isBad, isShown }) =>
    h(
      "a",
      { href, "aria-current": isShown ? "page" : undefined },
      label,
      Boolean(size) && [" ", h("span.pill", { class: isBad && "bad" }, count(size))],
    ),
  );
  return h("nav.tabs", { "aria-label": title }, links);
}

/** @param {[term: string, value: Child][]} entries */
export function facts(entries) {
  const rows = entries.map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]);
  return h("dl.facts", {}, rows);
}

/** Zeros fade, so that the eye finds the rest. @param {number} [value] @param {Tone} [tone] */
export function figure(value, tone) {
  return h("span.figure", { class: value ? tone : "muted" }, count(value));
}

/** @param {Child} text */
export function code(text) {
  return h("code", {}, text);
}

/** A second line in a cell. @param {Child} text @param {Tone} [tone] */
export function detail(text, tone) {
  return Boolean(text) && h("div.detail", { class: tone }, text);
}

/** A `detail` that may be long, cut to two lines. @param {string} text @param {Tone} [tone] */
export function excerpt(text, tone) {
  return text && h("div.detail.excerpt", { class: tone, title: text }, text);
}

/** @param {string | number} moment A number is milliseconds since 1970. */
export function timestamp(moment) {
  const time = typeof moment === "string" ? moment : (new Date(moment).toJSON() ?? "");
  return h("time", { datetime: time, title: time }, clock(time));
}

/** @param {{namespace: string, name: string}} object */
export function objectName({ namespace, name }) {
  return [namespace !== "default" && h("span.muted", {}, `${namespace}/`), name];
}

/**
 * @param {{namespace: string, name: string}} fn Its name may go on with `:ALIAS` or `:VERSION`.
 * @param {string} [tab]
 */
export function functionLink(fn, tab) {
  const href = functionAddress({ ...fn, name: fn.name.split(":")[0] }, tab);
  return h("a.name", { href }, objectName(fn));
}

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 */
export function table(label, columns, rows, keyOf) {
  const cells = (/** @type {Row} */ row) =>
    columns.map((column) =>
      h("td", { class: column.class, "data-title": column.title }, column.cell(row)),
    );
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return tableOf(label, columns, body);
}

/** @param {string} label @param {Omit<Column<never>, "cell">[]} columns @param {Child} body */
export function tableOf(label, columns, body) {
  const headings = columns.map(({ title, class: className, sort }) =>
    h(
      "th",
      { scope: "col", class: className, "aria-sort": sort?.isActive ? sort.order : undefined },
      sort ? button(title, sort.choose) : title,
    ),
  );
  const head = h("thead", {}, h("tr", {}, headings));
  return h("div.table", {}, h("table", { "aria-label": label }, head, h("tbody", {}, body)));
}
