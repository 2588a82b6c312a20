// One turn of a run: replays the workflow's code over its history, and goes on until it has to wait.
//
// Operations are numbered as the code begins them. That is repeatable because the code is shown one
// end at a time, each only when all promise callbacks have run, and in a recorded order. To suspend
// or stop the code, its promises are left unsettled, so no `catch` or `finally` runs.
"use strict";

const { PermanentError, TroupeError } = require("../errors.js");
const { parse, stringify } = require("../json.js");
const { callStorage, currentCall } = require("../listener.js");
const { Changes } = require("../turn/changes.js");
const failures = require("./failures.js");
const { FAILURE } = require("./history.js");
const { childId } = require("./ids.js");
const { Journal, isRefusedForGood } = require("./journal.js");
const { Operation, childTask, sleepTask, stepTask, waitTask } = require("./operations.js");
const { Queue } = require("./queue.js");
const { Step } = require("./step.js");

const MAX_OPERATIONS = 10_000;
const LONGEST_BUDGET_MS = 5000;
// A signal's value is copied into its wait's record only for people to see.
const MAX_COPIED_CHARACTERS = 64 * 1024;
const SETTLED = Promise.resolve();

/** @typedef {import("./history.js").StepRecord} StepRecord */
/** @typedef {import("../index.js").Duration} Duration */
/**
 * @typedef {object} Host the runtime or the stand-in
 * @property {() => number} now
 * @property {(time: number, wake: () => void) => NodeJS.Timeout} wakeAt may wake early
 * @property {(error: unknown) => string} placeOf as `file:line`, or empty
 * @property {(...values: unknown[]) => void} log
 */
/**
 * @typedef {{state: "succeeded", output: string, graceEnd: number}
 *   | {state: "failed", error: unknown}
 *   | {state: "broken", cause: string}} Outcome `broken` is a failure that the code cannot see
 */
/** @typedef {{changes: Changes, output?: string} | {lost: unknown}} Answer */

class Run {
  /** @readonly */
  kind = "run";
  #turn;
  #history;
  #host;
  #journal;
  #call = /** @type {import("../listener.js").Context} */ (currentCall());
  #startedAt;
  /** For how long the turn starts steps, so that each has most of the function's timeout. */
  #budget;

  #count = 0;
  #lastSeenOrder = 0;
  /** @type {Queue<Operation>} ended, but not yet for the code; by order */
  #ended = new Queue();
  /** @type {Set<Operation>} all that have not ended */
  #open = new Set();
  /** @type {Operation[]} open, and not yet in one of the next two */
  #fresh = [];
  /** @type {Queue<Operation>} by the time of what ends them, or of a step's next attempt */
  #due = new Queue();
  /** @type {Operation[]} */
  #startable = [];
  /** @type {Operation[]} */
  #failed = [];
  #running = 0;
  /** A wait times out only in a turn that began after that, and so has seen each timely signal. */
  #nextTimeout = Infinity;

  #isReplaying = true;
  #hasStartedStep = false;
  #needsCheckpoint = false;
  #isSaving = false;
  #isScheduled = false;
  #hasShownCancel = false;
  /** The code has thrown `Cancelled`, and other branches may still clean up. */
  #isCancelled = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {Outcome | undefined} */
  #outcome;
  /** Whether the turn's answer is decided. */
  #isOver = false;
  /** @type {(answer: Answer) => void} */
  #answer = () => {};

  /**
   * @param {import("../turn/stored-fields.js").TurnHeader} turn
   * @param {import("./history.js").History} history
   * @param {Host} host
   */
  constructor(turn, history, host) {
    this.id = turn.key;
    this.#turn = turn;
    this.#history = history;
    this.#host = host;
    this.#journal = new Journal(turn);
    this.#startedAt = host.now();
    this.#budget = Math.min(LONGEST_BUDGET_MS, ((turn.timeout || Infinity) * 1000) / 4);
  }

  /** @type {(main: (input: any) => unknown, input: unknown) => Promise<Answer>} */
  resume(main, input) {
    return new Promise((resolve) => {
      this.#answer = resolve;
      callStorage().run({ ...this.#call, scope: this }, () => this.#follow(main, input));
      this.#schedule();
    });
  }

  /** @type {(name: string, work: () => unknown, options?: import("../index.js").StepOptions) => Promise<any>} */
  step(name, work, options) {
    return this.#begin(stepTask(name, work, options));
  }

  /** @param {Duration | Date} length */
  sleep(length) {
    return this.#begin(sleepTask(length, this.#host.now()));
  }

  /** @type {(name: string, options?: import("../index.js").WaitOptions<unknown>) => Promise<any>} */
  waitFor(name, options) {
    return this.#begin(waitTask(name, options, this.#host.now()));
  }

  /** @type {(name: string, input: unknown) => Promise<any>} */
  child(name, input) {
    return this.#begin(childTask(name, input));
  }

  /**
   * Makes a step of a send, an event or a signal, which each replay would otherwise repeat.
   * @type {(list: import("../turn/changes.js").List, name: string, entry: object) => Promise<void>}
   */
  post(list, name, entry) {
    const work = () => currentCall()?.scope?.post(list, name, entry);
    return this.#begin({ kind: "step", name: `${list} ${name}`, work, retries: 0 });
  }

  /** @type {(main: (input: any) => unknown, input: unknown) => Promise<void>} */
  async #follow(main, input) {
    try {
      const output = stringify((await main(input)) ?? null, "the run's output");
      this.#setOutcome({ state: "succeeded", output, graceEnd: this.#host.now() + this.#budget });
    } catch (error) {
      if (this.#hasShownCancel && failures.isCancellation(error)) this.#isCancelled = true;
      else this.#setOutcome({ state: "failed", error });
    }
    this.#schedule();
  }

  /** @param {Outcome} outcome */
  #setOutcome(outcome) {
    if (this.#outcome) return;
    this.#outcome = outcome;
    const skipped = this.#history.firstRecordAfter(this.#count);
    if (!skipped) return;
    const how = outcome.state === "failed" ? `, with ${this.#causeOf(outcome.error)}` : "";
    const instead = `the code now ends before it${how}`;
    const cause = failures.divergence(skipped.number, skipped.record, instead);
    this.#outcome = { state: "broken", cause };
  }

  /** @param {import("./operations.js").Task} task */
  #begin(task) {
    if (this.#isOver && !this.#outcome) this.#host.log(failures.tooLate(task));
    if (this.#isOver || this.#outcome) return new Promise(() => {});
    const { kind, name, until } = task;
    const number = ++this.#count;
    /** @type {StepRecord} */
    const begun = {
      kind,
      name,
      state: "waiting",
      attempts: kind === "step" ? 0 : 1,
      startedAt: this.#host.now(),
      until,
      after: this.#lastSeenOrder,
    };
    const record = this.#history.recordFor(number, begun) ?? begun;
    const operation = new Operation(number, task, record);
    if (record.kind !== kind || record.name !== name)
      this.#break(failures.divergence(number, record, `is now ${failures.titleOf(task)}`));
    else if (number > MAX_OPERATIONS) this.#break(failures.tooMany(MAX_OPERATIONS));
    else if (record.state !== "waiting") this.#queueEnd(operation);
    else {
      this.#open.add(operation);
      this.#fresh.push(operation);
    }
    this.#schedule();
    return operation.promise;
  }

  /** @param {string} cause */
  #break(cause) {
    const place = this.#host.placeOf(new Error());
    this.#outcome = { state: "broken", cause: failures.withPlace(place, cause) };
  }

  /** A tick that a promise callback asks for comes after all other promise callbacks. */
  #schedule() {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    SETTLED.then(this.#askForTick);
  }

  #askForTick = () => process.nextTick(this.#tick);

  #tick = () => {
    this.#isScheduled = false;
    if (this.#isOver || this.#isSaving) return;
    try {
      // The checkpoints that this makes are not the code's own requests.
      callStorage().run(this.#call, this.#advance);
    } catch (error) {
      this.#fail(failures.describeError(error));
    }
  };

  #advance = () => {
    if (this.#needsCheckpoint) return this.#save();
    const ended = this.#outcome ? undefined : this.#ended.take();
    if (ended) return this.#show(ended);
    if (this.#isReplaying) this.#endReplay();

    const now = this.#host.now();
    const outcome = this.#outcome;
    const { isCancelDue } = this.#history;
    if (!outcome && isCancelDue && this.#open.size > 0) return this.#cancel();
    // What the code began just before it returned still happens.
    const goesOn = !outcome || (outcome.state === "succeeded" && !isCancelDue);
    if (goesOn) for (const operation of this.#fresh.splice(0)) this.#arrange(operation);
    while (!outcome && this.#due.nextRank <= now) {
      const operation = /** @type {Operation} */ (this.#due.take());
      if (operation.record.kind !== "step") return this.#endWait(operation);
      this.#startable.push(operation);
    }

    const hasWork = goesOn && this.#startable.length > 0;
    const mayStart = hasWork && (!this.#hasStartedStep || now < this.#startedAt + this.#budget);
    const isStaying = mayStart || this.#running > 0;
    // A step's effects may rest on which wait has ended, so that has to be stored first.
    if (this.#needsCheckpoint || (isStaying && this.#journal.commits > 0)) return this.#save();
    if (mayStart) for (const operation of this.#startable.splice(0)) this.#attempt(operation);

    // A step that throws at once has ended already, and has asked for another tick.
    if (isStaying) this.#awaitSteps(now);
    else if (hasWork) this.#suspend(now);
    else if (outcome) this.#conclude(outcome);
    else if (this.#open.size > 0) this.#suspend(Math.min(this.#due.nextRank, this.#nextTimeout));
    else if (this.#isCancelled) this.#finish({ state: "cancelled" }, "null");
  };

  /** @param {Operation} operation */
  #show(operation) {
    operation.countAtEnd = this.#count;
    this.#lastSeenOrder = Number(operation.record.order);
    if (operation.record.byCancel) this.#hasShownCancel = true;
    operation.settle(this.#history);
    this.#schedule();
  }

  #endReplay() {
    this.#isReplaying = false;
    if (this.#outcome?.state === "broken") return;
    const deletions = this.#history.endReplay(this.#count);
    if (deletions) this.#journal.add(deletions);
  }

  #cancel() {
    this.#history.isCancelDue = false;
    this.#fresh = [];
    const changes = new Changes();
    for (const operation of this.#open) {
      const { name, child } = operation.record;
      operation.record.byCancel = true;
      this.#end(operation, "cancelled", changes);
      if (child !== undefined)
        this.#journal.addEntry("cancelChildren", { function: name, id: child });
    }
    // Last, since a replay that finds these records cancels nothing more.
    this.#journal.add(changes);
    this.#schedule();
  }

  /**
   * Finds what will end an open operation, and when.
   * @param {Operation} operation
   */
  #arrange(operation) {
    const { record, number } = operation;
    const { kind, name, until } = record;
    if (kind === "step") {
      if (until === undefined) this.#startable.push(operation);
      else this.#due.push(until, operation);
      return;
    }
    const isNew = !this.#history.records.has(number);
    if (isNew && kind === "child") this.#nameChild(operation);
    if (isNew) this.#journal.add(operation.write());
    // A refused checkpoint fails the run at once, while a refused answer would be tried again.
    if (isNew && kind === "child") this.#needsCheckpoint = true;
    if (kind === "wait") operation.signal = this.#history.takeSignal(name, until);
    if (kind === "child") operation.signal = this.#history.reportOf(String(record.child));

    if (operation.signal) this.#due.push(Math.min(operation.signal.at, this.#startedAt), operation);
    else if (kind === "child") this.#startChild(operation);
    else if (until === undefined) return;
    else if (kind === "sleep" || until <= this.#startedAt) this.#due.push(until, operation);
    else this.#nextTimeout = Math.min(this.#nextTimeout, until);
  }

  /**
   * A cancelled run cannot resume, so a retry needs a new one, which later retries resume.
   * @param {Operation} operation
   */
  #nameChild(operation) {
    const last = this.#history.forgotten.get(operation.number);
    operation.record.renewal = last?.state === "cancelled" ? this.#turn.version : last?.renewal;
    operation.record.child = childId(this.#turn, operation);
  }

  /**
   * Each turn asks again for a child that has not reported, which is harmless.
   * @param {Operation} operation
   */
  #startChild({ record, task }) {
    this.#journal.addEntry("children", {
      function: record.name,
      id: record.child,
      input: task.input,
    });
  }

  /**
   * Ends a sleep, a wait or a child.
   * @param {Operation} operation
   */
  #endWait(operation) {
    const { record, signal } = operation;
    const state = signal?.state ?? "succeeded";
    /** @type {string | undefined} */
    let copy;
    if (signal) {
      record.signal = signal.field;
      if (state === "succeeded") copy = stringify(signal.value ?? null);
      if (state === "failed") record.error = failures.describeError(signal.error ?? "");
    } else if (record.kind === "wait") {
      record.timedOut = true;
    }
    const shown = Number(copy?.length) <= MAX_COPIED_CHARACTERS ? copy : undefined;
    this.#journal.add(this.#end(operation, state, new Changes(), shown));
    this.#schedule();
  }

  /** @param {Operation} operation */
  async #attempt(operation) {
    const { record, number, task } = operation;
    const step = new Step(this.#turn, number, record.name);
    this.#hasStartedStep = true;
    this.#running++;
    record.attempts++;
    record.until = undefined;
    let hasReturned = false;
    try {
      const work = /** @type {() => unknown} */ (task.work);
      const value = await callStorage().run({ ...this.#call, scope: step }, work);
      hasReturned = true;
      if (!this.#isOver) this.#succeed(operation, step, value);
    } catch (error) {
      if (!this.#isOver) this.#failAttempt(operation, error, hasReturned || isPermanent(error));
    }
    step.hasEnded = true;
    this.#running--;
    this.#schedule();
  }

  /** @type {(operation: Operation, step: Step, value: unknown) => void} */
  #succeed(operation, step, value) {
    const { record } = operation;
    const result = value === undefined ? undefined : stringify(value, "its result");
    record.error = record.place = undefined;
    this.#journal.add(this.#end(operation, "succeeded", step.changes, result));
    if (result !== undefined) record.result = parse(result);
    this.#needsCheckpoint = true;
  }

  /** @type {(operation: Operation, error: unknown, isFinal: boolean) => void} */
  #failAttempt(operation, error, isFinal) {
    const { record, task } = operation;
    this.#host.log(`step '${record.name}' failed in attempt ${record.attempts}:`, error);
    record.error = failures.describeError(error);
    record.place = this.#host.placeOf(error) || undefined;
    if (isFinal || record.attempts > Number(task.retries)) {
      this.#journal.add(this.#end(operation, "failed", new Changes()));
      this.#needsCheckpoint = true;
    } else {
      record.until = this.#host.now() + operation.pause;
      this.#journal.add(operation.write());
      this.#due.push(record.until, operation);
    }
  }

  /** @type {(operation: Operation, state: StepRecord["state"], changes: Changes, result?: string) => Changes} */
  #end(operation, state, changes, result) {
    const { record } = operation;
    record.state = state;
    record.endedAt = this.#host.now();
    record.order = ++this.#history.lastOrder;
    operation.write(changes, result);
    this.#open.delete(operation);
    this.#queueEnd(operation);
    return changes;
  }

  /** @param {Operation} operation */
  #queueEnd(operation) {
    const { state, order, byCancel } = operation.record;
    this.#ended.push(Number(order), operation);
    if (state !== "succeeded" && !byCancel) this.#failed.push(operation);
  }

  #save() {
    this.#isSaving = true;
    this.#needsCheckpoint &&= this.#journal.commits > 1;
    this.#journal.checkpoint().then(this.#onSaved, this.#onUnsaved);
  }

  #onSaved = () => {
    this.#isSaving = false;
    this.#schedule();
  };

  /** @param {unknown} error */
  #onUnsaved = (error) => {
    if (isRefusedForGood(error)) this.#fail(failures.unsaved(error, this.#ended.take()?.record));
    else this.#respond({ lost: error });
  };

  /** @param {number} now */
  #awaitSteps(now) {
    const outcome = this.#outcome;
    let wakeAt = outcome ? Infinity : this.#due.nextRank;
    if (outcome?.state === "succeeded") {
      // A step that has lost a race must not hold the output back for long.
      if (now >= outcome.graceEnd) return this.#conclude(outcome);
      wakeAt = outcome.graceEnd;
    }
    clearTimeout(this.#timer);
    if (wakeAt < Infinity) this.#timer = this.#host.wakeAt(wakeAt, () => this.#schedule());
  }

  /** @param {number} until */
  #suspend(until) {
    this.#finish({ state: "waiting", until: until < Infinity ? until : undefined });
  }

  /** @param {Outcome} outcome */
  #conclude(outcome) {
    if (outcome.state === "broken") return this.#fail(outcome.cause);
    if (outcome.state === "succeeded") {
      // A child goes on, as the work behind any promise does.
      const left = [...this.#open].filter(({ record }) => record.child === undefined);
      for (const operation of left)
        this.#journal.add(this.#end(operation, "cancelled", new Changes()));
      return this.#finish({ state: "succeeded" }, outcome.output);
    }
    const plan = failures.planRetry(this.#failed, outcome.error, this.#count);
    const changes = new Changes();
    changes.set(FAILURE, JSON.stringify(plan), "the failure");
    this.#journal.add(changes);
    this.#finish({ state: "failed", cause: this.#causeOf(outcome.error) });
  }

  /** @param {unknown} error */
  #causeOf(error) {
    const source = this.#failed.find((operation) => error && operation.error === error);
    if (source) return failures.withPlace(source.record.place, String(source.error?.message));
    this.#host.log(error);
    return failures.withPlace(this.#host.placeOf(error), failures.describeError(error));
  }

  /**
   * Fails the run, and leaves its history as the last checkpoint did.
   * @param {string} cause
   */
  #fail(cause) {
    const changes = new Changes();
    changes.run = { state: "failed", cause };
    this.#respond({ changes });
  }

  /** @type {(run: Changes["run"], output?: string) => void} */
  #finish(run, output) {
    this.#isOver = true;
    if (this.#journal.commits > 1) {
      this.#journal.checkpoint().then(() => this.#finish(run, output), this.#onUnsaved);
      return;
    }
    const changes = this.#journal.take() ?? new Changes();
    changes.run = run;
    this.#respond({ changes, output });
  }

  /** @param {Answer} answer */
  #respond(answer) {
    this.#isOver = true;
    clearTimeout(this.#timer);
    this.#answer(answer);
  }
}

/** @param {unknown} error */
function isPermanent(error) {
  return (
    error instanceof PermanentError || (error instanceof TroupeError && error.code === "in_step")
  );
}

module.exports = { Run };
