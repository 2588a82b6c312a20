// Follows a function's or a build's log, while it is on the screen.

import { messageOf, streamLines, withQuery } from "./api.js";
import { h, withValue } from "./dom.js";
import { count } from "./format.js";
import { filterControls, logRow } from "./log-lines.js";
import { callout, card, emptyState } from "./widgets.js";

/** @import { Query } from "./api.js" */
/** @import { Child, ElementShape } from "./dom.js" */
/** @import { Page } from "./page.js" */

const KEPT_LINES = 1000;
// A build's log ends with the build, and is read again in case another has begun.
const REREAD_MS = 5000;

export class LogFollower {
  #page;
  /** Tells one log, with its filters, from another. */
  #identity = "";
  /** The node applies them. Without any, the lines are filtered here. @type {Query | undefined} */
  #filters;
  /** @type {AbortController | undefined} */
  #stream;
  /** Each is made once, so that a patch passes over it. @type {{text: string, row: ElementShape}[]} */
  #lines = [];
  #notBefore = 0;
  #problem = "";
  #filter = "";
  #hasAnswer = false;
  #isAtEnd = true;
  #isClosed = false;
  #stopIfHidden = () => document.hidden && this.#stop();

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    document.addEventListener("visibilitychange", this.#stopIfHidden);
  }

  /**
   * To be called with each refresh, which is what resumes a stream that has ended.
   * @param {string} [target] Without one, it stops.
   * @param {string} [owner] The function's uid. One that is made again has a log of its own.
   * @param {Query} [filters]
   */
  follow(target, owner, filters) {
    const identity = JSON.stringify([target, owner, filters]);
    if (identity !== this.#identity) {
      this.#stop();
      this.#identity = identity;
      this.#filters = filters;
      this.#hasAnswer = false;
      this.#lines = [];
      this.#problem = this.#filter = "";
      this.#notBefore = 0;
      this.#isAtEnd = true;
    }
    const isDue = !this.#stream && performance.now() >= this.#notBefore;
    if (target && isDue && !this.#isClosed && !document.hidden) this.#read(target);
  }

  close() {
    this.#isClosed = true;
    this.#stop();
    document.removeEventListener("visibilitychange", this.#stopIfHidden);
  }

  /** @param {string} title @param {Child} whenEmpty */
  render(title, whenEmpty) {
    const wanted = this.#filter.toLowerCase();
    const rows = this.#lines.filter(({ text }) => text.includes(wanted)).map(({ row }) => row);
    const filter = h("input", {
      type: "search",
      "aria-label": "Filter lines",
      placeholder: "Filter lines",
      value: this.#filter,
      oninput: withValue((text) => {
        this.#filter = text;
        this.#page.redraw();
      }),
    });
    const isCut = this.#lines.length === KEPT_LINES;
    return card(
      title,
      [
        this.#problem && callout("warn", "The log cannot be read", h("p", {}, this.#problem)),
        rows.length > 0 ? this.#scroller(rows) : !this.#problem && this.#nothing(whenEmpty),
      ],
      h(
        "div.tools",
        {},
        isCut && h("span.muted", {}, `Last ${count(KEPT_LINES)} lines`),
        this.#filters ? filterControls(this.#page) : filter,
      ),
    );
  }

  /** @param {Child} whenEmpty */
  #nothing(whenEmpty) {
    if (!this.#hasAnswer) return emptyState("Reading…");
    const isFiltered = this.#lines.length > 0 || Object.values(this.#filters ?? {}).some(Boolean);
    return isFiltered ? emptyState("No line matches") : whenEmpty;
  }

  /** It stays at the end, unless the user has scrolled up. @param {Child} rows */
  #scroller(rows) {
    const props = {
      role: "log",
      tabindex: 0,
      "aria-label": "Lines",
      onscroll: (/** @type {{target: Element}} */ { target }) => {
        this.#isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 8;
      },
      onpatched: (/** @type {Element} */ element) => {
        if (this.#isAtEnd) element.scrollTop = element.scrollHeight;
      },
    };
    return h("div.log", props, rows);
  }

  #stop() {
    this.#stream?.abort();
    this.#stream = undefined;
  }

  /** @param {string} target */
  async #read(target) {
    const { signal } = (this.#stream = new AbortController());
    const query = { ...this.#filters, follow: true, tail: KEPT_LINES };
    // Every stream starts with the tail, which replaces what the last one left.
    /** @type {{text: string, row: ElementShape}[]} */
    let lines = [];
    let number = 0;
    try {
      for await (const batch of streamLines(withQuery(target, query), signal)) {
        if (signal.aborted) return;
        const more = batch.slice(-KEPT_LINES).map((line) => ({
          text: line.text.toLowerCase(),
          row: logRow(line, number++, Boolean(this.#filters)),
        }));
        lines = [...lines, ...more].slice(-KEPT_LINES);
        if (lines.length > 0) this.#lines = lines;
        this.#problem = "";
        this.#hasAnswer = true;
        this.#page.redraw();
      }
      this.#notBefore = performance.now() + REREAD_MS;
    } catch (error) {
      if (signal.aborted) return;
      this.#problem = messageOf(error);
      this.#page.redraw();
    }
    if (!signal.aborted) this.#stream = undefined;
  }
}
