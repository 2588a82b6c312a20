// Follows a function's or a build's log, while it is on the screen.

import { messageOf, streamLines, withQuery } from "./api.js";
import { h, withValue } from "./dom.js";
import { clock, count } from "./format.js";
import { callout, card, emptyState } from "./widgets.js";

/** @import { Child, ElementShape } from "./dom.js" */
/** @import { Page } from "./page.js" */
/** @import { LogLine } from "./types.js" */

const KEPT_LINES = 1000;
// A build's log ends with the build, and is read again in case another has begun.
const REREAD_MS = 5000;

export class LogFollower {
  #page;
  /** @type {string | undefined} */
  #target;
  /** @type {AbortController | undefined} */
  #stream;
  /** Each is made once, so that a patch passes over it. @type {{text: string, row: ElementShape}[]} */
  #lines = [];
  #notBefore = 0;
  #problem = "";
  #filter = "";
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
   */
  follow(target) {
    if (target !== this.#target) {
      this.#stop();
      this.#target = target;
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
    const nothing = this.#lines.length > 0 ? emptyState("No line matches") : whenEmpty;
    return [
      this.#problem && callout("warn", "The log cannot be read", h("p", {}, this.#problem)),
      card(
        title,
        rows.length > 0 ? this.#scroller(rows) : nothing,
        h("div.tools", {}, isCut && h("span.muted", {}, `Last ${count(KEPT_LINES)} lines`), filter),
      ),
    ];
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
    const query = { follow: true, tail: KEPT_LINES };
    // Every stream starts with the tail, which replaces what the last one left.
    /** @type {{text: string, row: ElementShape}[]} */
    let lines = [];
    let number = 0;
    try {
      for await (const batch of streamLines(withQuery(target, query), signal)) {
        if (signal.aborted) return;
        lines = [...lines, ...batch.map((line) => entry(line, number++))].slice(-KEPT_LINES);
        if (lines.length > 0) this.#lines = lines;
        this.#problem = "";
        this.#page.redraw();
      }
      this.#notBefore = performance.now() + REREAD_MS;
    } catch (error) {
      if (signal.aborted) return;
      this.#problem = messageOf(error);
    }
    if (!signal.aborted) this.#stream = undefined;
  }
}

/** @param {LogLine} line @param {number} key */
function entry({ time, worker = "", text }, key) {
  const row = h(
    "div.log-line",
    { key, class: text.startsWith("troupe:") && "from-node" },
    time && h("time", { title: time }, clock(time)),
    worker && h("span.log-worker", { title: worker }, worker.slice(-8)),
    h("span.log-text", {}, text),
  );
  return { text: `${worker} ${text}`.toLowerCase(), row };
}
