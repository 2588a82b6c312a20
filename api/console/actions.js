// Asking before an action, and telling how it went.

import { messageOf } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { button } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Page } from "./page.js" */

const NOTICE_MS = 8000;
const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
let noticeTimer = 0;

/**
 * Resolves to whether the user chose `verb`. Without one, the dialog only informs.
 * @param {string} title @param {Child} content @param {string} [verb]
 * @param {string} [refusal] The label of the other button.
 * @returns {Promise<boolean>}
 */
export function ask(title, content, verb, refusal = verb ? "Cancel" : "Close") {
  patch(dialog, [
    h("h2", { id: "dialog-title" }, title),
    h("div.dialog-body", {}, content),
    h(
      "div.tools",
      {},
      button(refusal, dismissDialog),
      verb && button(verb, () => dialog.close("yes"), { class: "danger" }),
    ),
  ]);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export function dismissDialog() {
  dialog.close();
}

/** @param {Page} page @param {() => Promise<string>} action Resolves to what to tell the user. */
export async function perform(page, action) {
  const notice = await action().then(
    (outcome) => h("p.notice", {}, outcome),
    (error) => h("p.notice.failed", {}, `That did not work: ${messageOf(error)}`),
  );
  patch(byId("notices"), notice);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => patch(byId("notices"), []), NOTICE_MS);
  page.reload();
}
