// Signalling, cancelling and retrying a run.

import { ask, perform } from "./actions.js";
import { messageOf, post } from "./api.js";
import { h, withValue } from "./dom.js";
import { button, card, detail, field } from "./widgets.js";

/** @import { Query } from "./api.js" */
/** @import { Page } from "./page.js" */
/** @import { RunDetail } from "./types.js" */

const CANCEL_EFFECT =
  "Its clean-up code runs, and its children are cancelled. This cannot be undone.";
const FORCE_EFFECT = "It ends at once, and the rest of its clean-up code never runs.";
const LATEST_EFFECT =
  "The run moves to the code that serves now, and fails again if that takes other steps than " +
  "those that have finished.";

export class RunActions {
  #page;
  /** Until the user types, it is the signal that the run waits for. @type {string | undefined} */
  #signal;
  #value = "";
  #problem = "";
  #isSending = false;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  /** @param {RunDetail} run */
  buttons(run) {
    if (run.state === "failed") {
      return [
        button("Retry", () => this.#retry(run, false), { key: "retry" }),
        button("Retry on the live version", () => this.#retry(run, true), { key: "latest" }),
      ];
    }
    const label = run.isCancelling ? "Cancel by force" : "Cancel run";
    return !run.endedAt && button(label, () => this.#cancel(run), { key: label });
  }

  /** A failed run keeps a signal for its retry. @param {RunDetail} run */
  signalCard(run) {
    if (run.state === "succeeded" || run.state === "cancelled") return undefined;
    const awaited = run.steps.find(({ kind, state }) => kind === "wait" && state === "waiting");
    const name = this.#signal ?? awaited?.name ?? "";
    const edit = (/** @type {string} */ signal, /** @type {string} */ value) => {
      [this.#signal, this.#value, this.#problem] = [signal, value, ""];
      this.#page.redraw();
    };
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#send(run, name);
    };
    const form = h(
      "form.request",
      { onsubmit },
      field("signal-name", "Signal", "input", {
        value: name,
        required: true,
        oninput: withValue((signal) => edit(signal, this.#value)),
      }),
      field("signal-value", "Value, as JSON", "textarea", {
        value: this.#value,
        rows: 2,
        placeholder: "null",
        oninput: withValue((value) => edit(name, value)),
      }),
      this.#problem && h("div", { role: "alert" }, detail(this.#problem, "bad")),
      h(
        "div.tools",
        {},
        h("button.primary", { type: "submit", "aria-disabled": this.#isSending }, "Send"),
      ),
    );
    return card("Send a signal", form);
  }

  /** The value goes as it was typed, so that long numbers keep their digits. */
  async #send(/** @type {RunDetail} */ run, /** @type {string} */ signal) {
    if (this.#isSending) return;
    const json = this.#value.trim() || "null";
    this.#problem = problemOf(json);
    this.#isSending = !this.#problem;
    this.#page.redraw();
    if (this.#problem) return;
    await perform(this.#page, async () => {
      await act(run, "signal", { signal }, json);
      [this.#signal, this.#value] = [undefined, ""];
      return `Sent ${signal}.`;
    });
    this.#isSending = false;
  }

  /** @param {RunDetail} run */
  async #cancel(run) {
    const force = run.isCancelling;
    const question = `Cancel the run ${run.id}${force ? " by force" : ""}?`;
    const effect = force ? FORCE_EFFECT : CANCEL_EFFECT;
    if (!(await ask(question, effect, "Yes, cancel", "No, keep"))) return;
    await perform(this.#page, async () => {
      const { state } = await act(run, "cancel", { force });
      return `${state === "cancelled" ? "Cancelled" : "Cancelling"} ${run.id}.`;
    });
  }

  /** @param {RunDetail} run @param {boolean} latest */
  async #retry(run, latest) {
    const question = `Retry the run ${run.id} on the live version?`;
    if (latest && !(await ask(question, LATEST_EFFECT, "Yes, retry"))) return;
    await perform(this.#page, async () => {
      await act(run, "retry", { latest });
      return `Retrying ${run.id}.`;
    });
  }
}

/** @param {RunDetail} run @param {string} action @param {Query} query @param {string} [json] */
function act({ namespace, function: name, id }, action, query, json) {
  return post(`/admin/runs/${action}`, { namespace, function: name, id, ...query }, json);
}

/** @param {string} json */
function problemOf(json) {
  try {
    JSON.parse(json);
    return "";
  } catch (error) {
    return `The value is not JSON, in which text needs double quotes: ${messageOf(error)}`;
  }
}
