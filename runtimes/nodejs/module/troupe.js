// The `troupe` module that functions import. index.d.ts describes it. `actor` and `workflow` only
// pass on to the current call's turn or run, so a plain function loads none of the code behind them.
"use strict";

const { Receipt, call, publish, send, signal } = require("./calls.js");
const {
  Cancelled,
  ChildError,
  PermanentError,
  ResponseError,
  StepError,
  TroupeError,
  VersionConflictError,
} = require("./errors.js");
const { currentCall } = require("./listener.js");
const state = require("./state.js");

function turn() {
  const scope = currentCall()?.scope;
  if (scope?.kind === "turn") return scope;
  const wayOut = scope
    ? "A workflow keeps its state in the results of its steps"
    : "Give the function a key with 'troupe fn update --name NAME --key-from param:NAME', and use" +
      " actor in its handler. A server needs troupe/server, and a unit test troupe/testing";
  throw new TroupeError(`actor works only in a keyed function's call. ${wayOut}`, "not_configured");
}

function runOrStep() {
  const scope = currentCall()?.scope;
  if (scope && scope.kind !== "turn") return scope;
  throw new TroupeError(
    "workflow works only in a workflow's run. Create the function with --workflow, and use" +
      " workflow in its default export. A unit test needs troupe/testing",
    "not_configured",
  );
}

/**
 * Not async, since a second promise would count as unhandled while the code awaits another first.
 * @param {(run: import("./workflow/run.js").Run) => Promise<any>} operation
 */
function inRun(operation) {
  try {
    const scope = runOrStep();
    if (scope.kind === "run") return operation(scope);
    throw new TroupeError(
      `step '${scope.name}' cannot hold an operation of the workflow. Move that out of the step`,
      "in_step",
    );
  } catch (error) {
    return Promise.reject(error);
  }
}

/** @type {typeof import("./index.js").actor} */
const actor = {
  get key() {
    return turn().key;
  },
  state: {
    get: async (/** @type {string} */ name, /** @type {any} */ fallback = undefined) =>
      turn().get(name, fallback),
    set: (name, value) => turn().set(name, value),
    delete: (name) => turn().delete(name),
    clear: () => turn().clear(),
    keys: async (prefix) => turn().keys(prefix),
    entries: async (prefix) => turn().entries(prefix),
  },
  get alarm() {
    return turn().alarm;
  },
  setAlarm: (when) => turn().setAlarm(when),
  cancelAlarm: () => turn().cancelAlarm(),
  expireIn: (length) => turn().expireIn(length),
};

/** @type {typeof import("./index.js").workflow} */
const workflow = {
  get id() {
    return runOrStep().id;
  },
  get stepKey() {
    const scope = runOrStep();
    if (scope.kind === "step") return scope.key;
    throw new TroupeError("only a step has a stepKey. Read it inside the step", "outside_step");
  },
  step: (name, work, options) => inRun((run) => run.step(name, work, options)),
  sleep: (length) => inRun((run) => run.sleep(length)),
  waitFor: (name, options) => inRun((run) => run.waitFor(name, options)),
  child: (name, input) => inRun((run) => run.child(name, input)),
  Cancelled,
  ChildError,
  PermanentError,
  StepError,
};

// Node finds the names for `import` only in a literal of this form.
module.exports = {
  Cancelled,
  ChildError,
  PermanentError,
  Receipt,
  ResponseError,
  StepError,
  TroupeError,
  VersionConflictError,
  actor,
  call,
  publish,
  send,
  signal,
  state,
  workflow,
};
