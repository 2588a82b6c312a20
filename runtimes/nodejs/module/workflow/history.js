// A run's stored state: the records of its operations, and the signals and reports that it has got.
"use strict";

const { parse } = require("../json.js");
const { Changes } = require("../turn/changes.js");

const FAILURE = "failure";

/**
 * @typedef {object} StepRecord
 * @property {"step" | "sleep" | "wait" | "child"} kind
 * @property {string} name
 * @property {"waiting" | "succeeded" | "failed" | "cancelled"} state
 * @property {number} attempts
 * @property {number} startedAt
 * @property {number} after the `order` of the last end that the code saw before it began this
 * @property {number} [order] of its end among all ends, from 1. Replays show ends in this order
 * @property {number} [endedAt]
 * @property {number} [until]
 * @property {unknown} [result]
 * @property {string} [error]
 * @property {string} [place] where the error was thrown, as `file:line`
 * @property {string} [child] the child's run id
 * @property {string} [renewal] sets the child's id apart from that of a cancelled one
 * @property {string} [signal] the field of the signal or report that ended it
 * @property {boolean} [timedOut]
 * @property {boolean} [byCancel] whether the run's own cancelling ended it
 */
/**
 * @typedef {object} Signal or a child's report
 * @property {string} field
 * @property {number} at
 * @property {unknown} [value]
 * @property {string} [name]
 * @property {string} [child]
 * @property {"succeeded" | "failed" | "cancelled"} [state]
 * @property {string} [error]
 */
/**
 * @typedef {object} Failure what a retry has to do again
 * @property {number[]} redo the numbers of failed records
 * @property {number} keep the last number that began before the failure. Later ones may be clean-up
 */

/** @param {number} number */
const fieldOfRecord = (number) => `step/${String(number).padStart(6, "0")}`;

class History {
  /** @type {Map<number, StepRecord>} */
  records = new Map();
  /** @type {Map<number, StepRecord>} those of children that a retry has taken out */
  forgotten = new Map();
  lastOrder = 0;
  isCancelDue = false;
  /** @type {Map<string, Signal>} by field */
  #signals = new Map();
  /** @type {Map<string, Signal[]>} by name, with the next one last */
  #unread = new Map();
  /** @type {Map<string, Signal[]>} by the child's id */
  #reports = new Map();
  /** @type {Changes | undefined} */
  #deletions;
  #lastTrusted = Infinity;

  /** @param {[string, string][]} fields */
  constructor(fields) {
    /** @type {Failure | undefined} */
    let failure;
    for (const [field, text] of fields) {
      if (field.startsWith("step/")) this.#addRecord(Number(field.slice(5)), parse(text));
      else if (field.startsWith("signal/")) this.#addSignal({ ...parse(text), field });
      else if (field === "cancel") this.isCancelDue = true;
      else if (field === FAILURE) failure = JSON.parse(text);
    }
    if (!failure) return;
    this.#delete(FAILURE);
    for (const number of failure.redo) this.#forget(number);
    this.#lastTrusted = failure.keep;
  }

  /**
   * In a retry, a record from after the failure counts only if the code begins the same operation at
   * the same point, without having seen the failure. That keeps other branches' work, and no clean-up.
   * @param {number} number
   * @param {Pick<StepRecord, "kind" | "name" | "after">} begun
   */
  recordFor(number, { kind, name, after }) {
    const record = this.records.get(number);
    if (!record || number <= this.#lastTrusted) return record;
    if (record.kind === kind && record.name === name && record.after === after) return record;
    this.#forgetAfter(number - 1);
    return undefined;
  }

  /**
   * Call this once, when the code has seen every recorded end.
   * @param {number} count of the operations that the code has begun
   * @returns {Changes | undefined} what a retry deletes
   */
  endReplay(count) {
    if (this.#lastTrusted < Infinity) this.#forgetAfter(Math.max(count, this.#lastTrusted));
    if (this.#signals.size === 0 && !this.isCancelDue) return this.#deletions;
    const records = [...this.records.values()];
    if (records.some(({ byCancel }) => byCancel)) this.isCancelDue = false;
    const read = new Set(records.map(({ signal }) => signal));
    for (const field of [...this.#signals.keys()].sort().reverse()) {
      const signal = /** @type {Signal} */ (this.#signals.get(field));
      if (signal.name !== undefined && !read.has(field)) append(this.#unread, signal.name, signal);
    }
    return this.#deletions;
  }

  /** @param {number} count */
  firstRecordAfter(count) {
    let first = Infinity;
    for (const number of this.records.keys()) if (number > count && number < first) first = number;
    const record = first <= this.#lastTrusted ? this.records.get(first) : undefined;
    return record && { number: first, record };
  }

  /** @type {(name: string, until?: number) => Signal | undefined} */
  takeSignal(name, until = Infinity) {
    const unread = this.#unread.get(name);
    return Number(unread?.at(-1)?.at) <= until ? unread?.pop() : undefined;
  }

  /** @param {string} child */
  reportOf(child) {
    return this.#reports.get(child)?.[0];
  }

  /** @param {string} field */
  valueOfSignal(field) {
    return this.#signals.get(field)?.value ?? null;
  }

  /** @type {(number: number, record: StepRecord) => void} */
  #addRecord(number, record) {
    this.records.set(number, record);
    this.lastOrder = Math.max(this.lastOrder, record.order ?? 0);
  }

  /** @param {Signal} signal */
  #addSignal(signal) {
    this.#signals.set(signal.field, signal);
    if (signal.child !== undefined) append(this.#reports, signal.child, signal);
  }

  /** @param {number} last */
  #forgetAfter(last) {
    for (const number of this.records.keys()) if (number > last) this.#forget(number);
    this.#lastTrusted = Infinity;
  }

  /** @param {number} number */
  #forget(number) {
    const record = this.records.get(number);
    this.records.delete(number);
    this.#delete(fieldOfRecord(number));
    if (record?.child === undefined) return;
    this.forgotten.set(number, record);
    for (const { field } of this.#reports.get(record.child) ?? []) this.#delete(field);
    this.#reports.delete(record.child);
  }

  /** @param {string} field */
  #delete(field) {
    (this.#deletions ??= new Changes()).delete(field, "the retry");
  }
}

/** @type {(lists: Map<string, Signal[]>, name: string, signal: Signal) => void} */
function append(lists, name, signal) {
  const list = lists.get(name);
  if (list) list.push(signal);
  else lists.set(name, [signal]);
}

module.exports = { FAILURE, History, fieldOfRecord };
