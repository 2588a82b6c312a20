// Charts of one value per second. Those on a page share a cursor, moved by pointer or arrow keys.

import { h } from "./dom.js";
import { NONE, span } from "./format.js";

/** @import { Page } from "./page.js" */
/** @import { History } from "./types.js" */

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

/** How many seconds before the newest value. @type {number | undefined} */
let cursor;

/** @param {Page} page @param {Chart[]} list */
export function charts(page, list) {
  const moveCursor = (/** @type {number | undefined} */ to) => {
    if (to === cursor) return;
    cursor = to;
    page.redraw();
  };
  const figures = list.map((one) => chart(one, moveCursor));
  return h("div.charts", { "data-count": list.length }, figures);
}

/** @param {Chart} chart @param {(to: number | undefined) => void} moveCursor */
function chart({ title, headline, note, format, series, leastTop = 2 }, moveCursor) {
  const seconds = series[0].values.length;
  const peak = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const top = roundUp(Math.max(peak, leastTop));
  const at = cursor !== undefined && cursor < seconds ? seconds - 1 - cursor : undefined;
  const reading = (/** @type {number | null} */ value) => (value === null ? NONE : format(value));
  const legend = series.map(({ label, values, tone }) =>
    h("span.key", { class: tone }, label, at !== undefined && h("b", {}, reading(values[at]))),
  );
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${seconds} 100`, preserveAspectRatio: "none", "aria-hidden": true },
    h("path.grid", { d: [0, 50, 100].map((y) => `M0 ${y}H${seconds}`).join("") }),
    series.map((one) => draw(one, top)),
    at !== undefined && h("path.cursor", { d: `M${at + 0.5} 0V100` }),
  );
  const plot = {
    tabindex: 0,
    role: "img",
    "aria-label": `${title} over the last ${span(seconds)}, at most ${format(peak)}`,
    ...cursorHandlers(seconds, moveCursor),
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
      h("span", {}, `${span(seconds)} ago`),
      at !== undefined && h("b", {}, `${seconds - at} s ago`),
      h("span", {}, "now"),
    ),
  );
}

/** @param {number} seconds @param {(to: number | undefined) => void} moveCursor */
function cursorHandlers(seconds, moveCursor) {
  const moveWithin = (/** @type {number} */ to) =>
    moveCursor(Math.max(0, Math.min(seconds - 1, to)));
  return {
    onpointermove(/** @type {PointerEvent & {currentTarget: Element}} */ event) {
      const { right, width } = event.currentTarget.getBoundingClientRect();
      moveWithin(Math.floor(((right - event.clientX) / width) * seconds));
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
