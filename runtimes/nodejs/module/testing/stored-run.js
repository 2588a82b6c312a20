// A workflow's run in the stand-in: what the node does around its turns.
"use strict";

const path = require("node:path");
const { parse, stringify } = require("../json.js");
const { Response } = require("../values.js");
const { serveRun } = require("../workflow/serve.js");
const { Refusal } = require("./messages.js");

const FOREIGN_FRAMES = ["node_modules", "node:", path.dirname(__dirname)];

class StoredRun {
  /** @type {"waiting" | "succeeded" | "failed" | "cancelled"} */
  state = "waiting";
  /** @type {string | undefined} */
  cause;
  /** @type {Response | undefined} */
  answer;
  /** @type {StoredRun | undefined} */
  parent;
  #ledger;
  #call;
  #signals = 0;

  /**
   * @param {import("./ledger.js").Ledger} ledger
   * @param {import("./messages.js").Call} call
   * @param {string} callId
   */
  constructor(ledger, call, callId) {
    this.#ledger = ledger;
    this.#call = call;
    this.callId = callId;
    this.id = call.key ?? callId;
    this.key = ledger.key(call.function, this.id);
    ledger.agenda.plan(this.#resume, call.dueAt.getTime());
  }

  get hasEnded() {
    return this.state === "succeeded" || this.state === "cancelled";
  }

  get output() {
    return this.state === "succeeded" ? this.answer?.json() : undefined;
  }

  get steps() {
    const names = [...this.key.fields.keys()].filter((name) => name.startsWith("step/"));
    return names.sort().map((name) => parse(String(this.key.fields.get(name))));
  }

  /** @type {(name: string, value: string) => void} */
  signal(name, value) {
    this.#refuseIfEnded();
    this.#receive({ name, value: parse(value || "null") });
  }

  cancel() {
    this.#refuseIfEnded();
    if (this.state === "failed") throw new Refusal(409, "conflict", `run '${this.id}' has failed`);
    this.key.fields.set("cancel", stringify({ at: this.#ledger.agenda.now }));
    this.#wake();
  }

  retry() {
    if (this.state !== "failed")
      throw new Refusal(409, "conflict", `run '${this.id}' has not failed`);
    [this.state, this.cause, this.answer] = ["waiting", undefined, undefined];
    this.#wake();
  }

  /** @param {StoredRun} parent has asked for this run as its child */
  serveParent(parent) {
    this.parent = parent;
    if (this.state === "failed") this.retry();
    else if (this.hasEnded) this.#report();
  }

  #refuseIfEnded() {
    if (this.hasEnded) throw new Refusal(409, "conflict", `run '${this.id}' has ended`);
  }

  /** @param {object} signal */
  #receive(signal) {
    const field = `signal/${String(++this.#signals).padStart(20, "0")}`;
    this.key.fields.set(field, stringify({ ...signal, at: this.#ledger.agenda.now }));
    this.#wake();
  }

  #report() {
    const { id: child, state, output: value, cause: error, parent } = this;
    if (parent && !parent.hasEnded) parent.#receive({ child, state, value, error });
  }

  #wake() {
    if (this.state === "waiting") this.#ledger.agenda.plan(this.#resume, this.#ledger.agenda.now);
  }

  #resume = () =>
    this.key.takeTurn("run", async (header) => {
      if (this.state !== "waiting") return;
      const { agenda } = this.#ledger;
      const input = { contentType: this.#call.headers["content-type"], text: this.#call.text };
      const main = /** @type {(input: any) => unknown} */ (
        this.#ledger.receiverOf(this.#call).main
      );
      const turn = { ...header, call: this.callId };
      const { status, body, changes } = await this.#ledger.within({}, this, () =>
        serveRun(main, turn, input, hostOn(agenda)),
      );
      const run = this.#commit(JSON.parse(changes));
      if (run.state === "waiting") {
        const isWoken = agenda.timeOf(this.#resume) !== undefined;
        if (!isWoken && run.until !== undefined) agenda.plan(this.#resume, run.until);
        return;
      }
      [this.state, this.cause] = [run.state, run.cause];
      this.answer = new Response(status, { "content-type": "application/json" }, Buffer.from(body));
      this.#report();
    });

  /** @param {Record<string, any>} changes */
  #commit(changes) {
    try {
      this.#ledger.commit(this.key, changes, this);
      return changes.run;
    } catch (error) {
      if (error instanceof Refusal) return { state: "failed", cause: error.message };
      throw error;
    }
  }
}

/**
 * @param {import("./agenda.js").Agenda} agenda
 * @returns {import("../workflow/run.js").Host}
 */
function hostOn(agenda) {
  return {
    now: () => agenda.now,
    // A running step takes real time, and so does a sleep beside it.
    wakeAt: (time, wake) =>
      setTimeout(
        () => {
          agenda.now = Math.max(agenda.now, time);
          wake();
        },
        Math.min(time - agenda.now, 2 ** 31 - 1),
      ),
    placeOf(error) {
      const frames = error instanceof Error ? String(error.stack).split("\n    at ").slice(1) : [];
      const own = frames.filter((frame) => !FOREIGN_FRAMES.some((part) => frame.includes(part)));
      return /([^/\\( ]+:\d+):\d+/.exec(own.join("\n"))?.[1] ?? "";
    },
    log() {},
  };
}

module.exports = { StoredRun };
