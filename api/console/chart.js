// Charts of one value per step of time. Those on a page share a cursor, moved by pointer or arrow keys.

import { h } from "./dom.js";
import { NONE, clock, span } from "./format.js";

/** @import { Page } from "./page.js" */
/** @import { History, Timeline } from "./types.js" */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} headline
 * @property {string} note What the headline is.
 * @property {(value: number) => string} format
 * @property {number} [leastTop] The axis reaches at least this.
 * @property {Series[]} series
 */

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {History} values
 * @property {"area" | "line" | "bars"} style
 * @property {"accent" | "info" | "warn" | "bad"} tone
 */

/** How many steps before the newest value. @type {number | undefined} */
let cursor;

/** @param {Page} page @param {Chart[]} list @param {Timeline} [timeline] */
export function charts(page, list, timeline = {}) {
  const moveCursor = (/** @type {number | undefined} */ to) => {
    if (to === cursor) return;
    cursor = to;
    page.redraw();
  };
  const figures = list.map((one) => chart(one, timeline, moveCursor));
  return h("div.charts", { "data-count": list.length }, figures);
}

/** The time that the values span. @param {History} values @param {Timeline} [timeline] */
export function reachOf(values, { stepSeconds = 1 } = {}) {
  return span(values.length * stepSeconds);
}

/** @param {Chart} chart @param {Timeline} timeline @param {(to: number | undefined) => void} moveCursor */
function chart({ title, headline, note, format, series, leastTop = 2 }, timeline, moveCursor) {
  const steps = series[0].values.length;
  const reach = reachOf(series[0].values, timeline);
  const peak = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const top = roundUp(Math.max(peak, leastTop));
  const at = cursor !== undefined && cursor < steps ? steps - 1 - cursor : undefined;
  const reading = (/** @type {number | null} */ value) => (value === null ? NONE : format(value));
  const legend = series.map(({ label, values, tone }) =>
    h("span.key", { class: tone }, label, at !== undefined && h("b", {}, reading(values[at]))),
  );
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${steps} 100`, preserveAspectRatio: "none", "aria-hidden": true },
    h("path.grid", { d: [0, 50, 100].map((y) => `M0 ${y}H${steps}`).join("") }),
    series.map((one) => draw(one, top)),
    at !== undefined && h("path.cursor", { d: `M${at + 0.5} 0V100` }),
  );
  const plot = {
    tabindex: 0,
    role: "img",
    "aria-label": `${title} over the last ${reach}, at most ${format(peak)}`,
    ...cursorHandlers(steps, moveCursor),
  };
  return h(
    "figure.card.chart",
    { "aria-label": title },
    h(
      "figcaption",
      {},
      h("h2", {}, title),
      (series.length > 1 || at !== undefined) && h("div.legend", {}, legend),
      h("p.headline", {}, h("strong", {}, headline), " ", h("span.muted", {}, note)),
    ),
    h(
      "div.y-axis",
      {},
      [top, top / 2, 0].map((value) => h("span", {}, value ? format(value) : "0")),
    ),
    h("div.plot", plot, drawing),
    h(
      "div.x-axis",
      {},
      h("span", {}, `${reach} ago`),
      axisNote(timeline, steps, at),
      h("span", {}, "now"),
    ),
  );
}

/** The cursor's time, or else what a value spans. @param {Timeline} timeline @param {number} steps @param {number} [at] */
function axisNote({ start, stepSeconds }, steps, at) {
  if (!start || !stepSeconds) return at !== undefined && h("b", {}, `${steps - at} s ago`);
  if (at === undefined) return h("span", {}, `in steps of ${stepSeconds / 60} min`);
  const time = new Date(Date.parse(start) + at * stepSeconds * 1000);
  return h("b", {}, clock(time.toISOString()).replace(/:00$/, ""));
}

/** @param {number} steps @param {(to: number | undefined) => void} moveCursor */
function cursorHandlers(steps, moveCursor) {
  const moveWithin = (/** @type {number} */ to) => moveCursor(Math.max(0, Math.min(steps - 1, to)));
  return {
    onpointermove(/** @type {PointerEvent & {currentTarget: Element}} */ event) {
      const { right, width } = event.currentTarget.getBoundingClientRect();
      moveWithin(Math.floor(((right - event.clientX) / width) * steps));
    },
    onkeydown(/** @type {KeyboardEvent} */ { key }) {
      if (key === "ArrowLeft") moveWithin((cursor ?? -1) + 1);
      if (key === "ArrowRight") moveWithin((cursor ?? 0) - 1);
    },
    onpointerleave: () => moveCursor(undefined),
    // The blur may come from a patch that removes the chart, which must end before the next.
    onblur: () => queueMicrotask(() => moveCursor(undefined)),
  };
}

/** To a number whose half is round too. @param {number} value */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * ([1, 2, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10);
}

/** @param {Series} series @param {number} top */
function draw({ values, style, tone }, top) {
  const y = (/** @type {number} */ value) => (100 - (100 * value) / top).toFixed(1);
  if (style === "bars") {
    const bars = values.map((value, x) => (value ? `M${x + 0.15} 100V${y(value)}h.7V100z` : ""));
    return h("path.bars", { class: tone, d: bars.join("") });
  }
  // `h0` leaves a dot where a value has no neighbour.
  const steps = values.map((value, x) => {
    if (value === null) return "";
    return (values[x - 1] ?? null) === null
      ? `M${x + 0.5} ${y(value)}h0`
      : `L${x + 0.5} ${y(value)}`;
  });
  const line = steps.join("");
  return [
    style === "area" && h("path.area", { class: tone, d: `${line}V100H.5z` }),
    h("path.line", { class: tone, d: line }),
  ];
}
