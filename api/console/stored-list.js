// The stored calls in one state, a page at a time.

import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes } from "./format.js";
import { PAGE_SIZE, PageTrail } from "./listing.js";
import { storedCallAddress } from "./page.js";
import { ACTIONS_OF_STATE, RUNS, actionOnAll, actionsOnOne, shortId } from "./stored-actions.js";
import { originOf, reasonOf } from "./stored-call.js";
import { card, code, detail, emptyState, excerpt, figure, objectName } from "./widgets.js";
import { table, timestamp } from "./widgets.js";

/** @import { Page } from "./page.js" */
/** @import { StoredCall } from "./types.js" */
/** @import { Column } from "./widgets.js" */
/** @typedef {keyof typeof LISTS} ListedState */
/** @typedef {{state: ListedState, trail: string[], messages: StoredCall[], nextToken: string}} Calls */

const LISTS = {
  dead: {
    title: "Dead letters",
    empty: emptyState("No dead letters", "A call that fails for good is kept here for 30 days."),
  },
  waiting: { title: "Waiting calls", empty: emptyState("No call waits") },
  running: { title: "Running calls", empty: emptyState("No stored call runs") },
};

/** Without a time, a run waits for a signal or a child, and a keyed call for an earlier one. */
function dueOf(/** @type {StoredCall} */ { dueAt, trigger }) {
  if (dueAt) return timestamp(dueAt);
  return trigger === RUNS ? "when woken" : "in its turn";
}

export class CallList {
  #page;
  #fn;
  #pages;

  /** @param {Page} page @param {{namespace: string, name: string}} [fn] */
  constructor(page, fn) {
    this.#page = page;
    this.#fn = fn;
    this.#pages = new PageTrail(page);
  }

  /** @param {ListedState} state @returns {Promise<Calls>} */
  async load(state) {
    const query = { namespace: this.#fn?.namespace, function: this.#fn?.name, state };
    const read = (/** @type {string | undefined} */ token) =>
      get("/admin/stored-calls/list", { ...query, limit: PAGE_SIZE, token });
    return { ...(await this.#pages.load(state, "messages", read)), state };
  }

  /**
   * @param {ListedState} state @param {Calls | undefined} calls
   * @param {number} affected How many calls an action on all would take. @param {string} trouble
   */
  render(state, calls, affected, trouble) {
    const { title, empty } = LISTS[state];
    if (calls?.state !== state) {
      return card(title, emptyState(trouble ? "The ledger cannot be read" : "Loading…"));
    }
    if (calls.messages.length === 0) return card(title, empty);
    const fn = this.#fn;
    const rows = table(title, this.#columns(state), calls.messages, (row) => row.id);
    const hasRuns = calls.messages.some((call) => call.trigger === RUNS);
    const tools =
      fn &&
      ACTIONS_OF_STATE[state]?.map((action) =>
        actionOnAll(this.#page, action, fn, affected, hasRuns),
      );
    return card(title, [rows, this.#pager(calls)], h("div.tools", {}, tools));
  }

  /** @param {ListedState} state @returns {Column<StoredCall>[]} */
  #columns(state) {
    /** @type {Record<ListedState, Column<StoredCall>[]>} */
    const times = {
      dead: [{ title: "Died", cell: (row) => row.diedAt && timestamp(row.diedAt) }],
      waiting: [{ title: "Due", cell: dueOf }],
      running: [],
    };
    return [
      { title: "Call", class: "wraps", cell: (row) => this.#name(row) },
      {
        title: state === "dead" ? "Reason" : "Last failure",
        class: "wide",
        cell: (row) => [state === "dead" && reasonOf(row), excerpt(row.cause)],
      },
      { title: "Attempts", class: "number", cell: (row) => figure(row.attempts) },
      { title: "Size", class: "number minor", cell: (row) => bytes(row.bytes) },
      {
        title: "Accepted",
        class: state === "running" ? undefined : "minor",
        cell: (row) => timestamp(row.enqueuedAt),
      },
      ...times[state],
      {
        title: "Action",
        class: "number actions",
        cell: (row) => actionsOnOne(this.#page, row, { class: "small" }),
      },
    ];
  }

  /** @param {StoredCall} call */
  #name(call) {
    const owner = !this.#fn && [objectName({ ...call, name: call.function }), " "];
    const link = { href: storedCallAddress(call), title: call.id };
    return [h(owner ? "a.name" : "a", link, owner, code(shortId(call.id))), detail(originOf(call))];
  }

  /** @param {Calls} calls */
  #pager({ state, trail, nextToken }) {
    const first = state === "waiting" ? "soonest" : "oldest";
    return this.#pages.pager(trail, nextToken, `${this.#fn ? "" : "by function, "}${first} first`);
  }
}
