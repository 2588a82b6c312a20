// Buttons that redrive, purge or cancel one stored call, or all of a function.

import { ask, perform } from "./actions.js";
import { post } from "./api.js";
import { plural, qualified } from "./format.js";
import { button } from "./widgets.js";

/** @import { Page } from "./page.js" */
/** @import { StoredCall } from "./types.js" */
/** @typedef {keyof typeof ACTIONS} Action */

const ACTIONS = {
  redrive: {
    target: "/admin/dlq/redrive",
    verb: "Redrive",
    done: "Redrove",
    noun: "dead letter",
    effect: "The function is called again with each request, and attempts are counted anew.",
    effectOnRun: "A workflow's run resumes at its failed step.",
  },
  purge: {
    target: "/admin/dlq/purge",
    verb: "Purge",
    done: "Purged",
    noun: "dead letter",
    effect: "The request and the last answer are deleted. This cannot be undone.",
    effectOnRun: "A workflow's run loses its history too.",
  },
  cancel: {
    target: "/admin/stored-calls/cancel",
    verb: "Cancel",
    done: "Cancelled",
    noun: "call",
    effect: "No further attempt begins. One that is under way runs on. This cannot be undone.",
    effectOnRun: "A workflow's run goes on until its clean-up code has ended.",
  },
};

/** @type {Partial<Record<StoredCall["state"], Action[]>>} */
export const ACTIONS_OF_STATE = {
  dead: ["redrive", "purge"],
  waiting: ["cancel"],
  running: ["cancel"],
};

// The triggers of the backlogs that hold keys' alarms and workflows' runs.
export const ALARMS = "(alarms)";
export const RUNS = "(runs)";

/** Enough of an id to tell calls apart. @param {string} id */
export function shortId(id) {
  return id.slice(-8);
}

/**
 * @param {Page} page @param {StoredCall} call
 * @param {{class?: string, onDone?: (action: Action) => void}} [options]
 */
export function actionsOnOne(page, call, { class: className, onDone } = {}) {
  return (ACTIONS_OF_STATE[call.state] ?? []).map((action) => {
    const { verb, noun } = ACTIONS[action];
    const onclick = async (/** @type {MouseEvent} */ event) => {
      // By a double click's second half, the next row has moved under the pointer.
      if (event.detail > 1) return;
      const question = `${verb} the ${noun} ${shortId(call.id)} of ${call.function}?`;
      const isRun = call.trigger === RUNS;
      if (action !== "redrive" && !(await confirm(action, question, isRun))) return;
      await perform(page, async () => {
        const outcome = await act(action, call.namespace, { ids: [call.id] });
        onDone?.(action);
        return outcome;
      });
    };
    const label = `${verb} ${shortId(call.id)}`;
    return button(verb, onclick, { key: action, class: className, "aria-label": label });
  });
}

/**
 * @param {Page} page @param {Action} action @param {{namespace: string, name: string}} fn
 * @param {number} size @param {boolean} hasRuns
 */
export function actionOnAll(page, action, fn, size, hasRuns) {
  const { verb, noun } = ACTIONS[action];
  const onclick = async () => {
    const question = `${verb} ${plural(size, noun)} of ${qualified(fn)}?`;
    if (!(await confirm(action, question, hasRuns))) return;
    await perform(page, () => act(action, fn.namespace, { function: fn.name }));
  };
  const label = `${verb} all of ${qualified(fn)}`;
  return button(`${verb} all`, onclick, { key: action, class: "small", "aria-label": label });
}

/** @param {Action} action @param {string} question @param {boolean} hasRuns */
function confirm(action, question, hasRuns) {
  const { verb, effect, effectOnRun } = ACTIONS[action];
  const effects = [effect, hasRuns && ` ${effectOnRun}`];
  // Two buttons that say "Cancel" would leave the user guessing.
  return action === "cancel"
    ? ask(question, effects, "Yes, cancel", "No, keep")
    : ask(question, effects, verb);
}

/** @param {Action} action @param {string} namespace @param {object} selection */
async function act(action, namespace, selection) {
  const { target, done, noun } = ACTIONS[action];
  const { count } = await post(target, { namespace }, selection);
  return count > 0 ? `${done} ${plural(count, noun)}.` : `No ${noun} was left to ${action}.`;
}
