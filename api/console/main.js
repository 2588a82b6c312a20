// Shows the view that the address names, and keeps it fresh.

import { dismissDialog } from "./actions.js";
import { ApiError, messageOf } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { handleShortcut } from "./keyboard.js";
import { currentPath } from "./page.js";
import { Poller } from "./poller.js";
import { viewOf } from "./sections.js";
import { hasSession, sessionEvents, signIn, takeTokenFromAddress } from "./session.js";
import { applyTheme, shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { callout, emptyState, pageHeader } from "./widgets.js";

/** @import { Page, View } from "./page.js" */
/** @typedef {{path: string, view: View, data?: unknown, problem?: ApiError}} Visit */

/** None without a session. @type {Visit | undefined} */
let visit;
let signInProblem = "";

const poller = new Poller(refresh);
/** @type {Page} */
const page = { redraw, reload: () => poller.now() };

async function refresh() {
  const current = visit;
  if (!current) return;
  try {
    current.data = await current.view.load();
    current.problem = undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    current.problem = error;
  }
  if (current === visit) redraw();
}

function redraw() {
  const content = visit
    ? shell(page, poller, visit.problem?.status === 0, contentOf(visit))
    : signInPage(signInProblem, submitToken);
  patch(byId("app"), content);
}

/** @param {Visit} visit */
function contentOf({ path, view, data, problem }) {
  if (problem?.status === 404) {
    return [
      pageHeader(view.title, ""),
      h("div.card", {}, emptyState("Not found", problem.message)),
    ];
  }
  const advice = `${data ? "What you see is from before. " : ""}The console keeps trying.`;
  return [
    problem && h("div", { role: "alert" }, callout("bad", problem.message, h("p", {}, advice))),
    h(
      "div.stack",
      { key: path, "aria-busy": !data },
      data ? view.render(data) : pageHeader(view.title, problem ? "" : "Loading…"),
    ),
  ];
}

function navigate() {
  takeTokenFromAddress();
  const path = hasSession() ? currentPath() : undefined;
  const isNewView = path !== visit?.path || !path;
  if (isNewView) {
    visit?.view.close?.();
    dismissDialog();
    getSelection()?.removeAllRanges();
    visit = path ? { path, view: viewOf(page, path) } : undefined;
    document.title = `${visit?.view.title ?? "Sign in"} · Troupe`;
  }
  redraw();
  if (isNewView) {
    byId(visit ? "main" : "token").focus();
    scrollTo(0, 0);
  }
  poller.now();
}

/** @param {string} pasted */
async function submitToken(pasted) {
  signInProblem = await signIn(pasted).then(() => "", messageOf);
  navigate();
}

sessionEvents.addEventListener("ended", (event) => {
  signInProblem = /** @type {CustomEvent<string>} */ (event).detail;
  navigate();
});
addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => visit && handleShortcut(event));
applyTheme();
navigate();
