// Shows the view that the address names, and keeps it fresh.

import { dismissDialog } from "./actions.js";
import { ApiError, messageOf } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { drainedOwnNode, loadNodes } from "./drains.js";
import { handleShortcut } from "./keyboard.js";
import { joinOtherTabs } from "./other-tabs.js";
import { currentPath } from "./page.js";
import { Poller } from "./poller.js";
import { enterHistoryEntry, restoreScroll } from "./scrolling.js";
import { viewOf } from "./sections.js";
import { sessionEvents, sessionToken, signIn, takeTokenFromAddress } from "./session.js";
import { applyTheme, shell } from "./shell.js";
import { signInPage } from "./sign-in.js";
import { callout, emptyState, pageHeader } from "./widgets.js";

/** @import { Page, View } from "./page.js" */
/** @typedef {{path: string, view: View, data?: unknown, problem?: ApiError}} Visit */

// After this long without an answer, the page no longer claims to be live.
const LATE_MS = 2500;

/** None without a session. @type {Visit | undefined} */
let visit;
let signInProblem = "";
let isLate = false;

const poller = new Poller(refresh);
/** @type {Page} */
const page = { redraw, reload: () => poller.now() };

async function refresh() {
  const current = visit;
  if (!current) return;
  const address = location.hash;
  const lateTimer = setTimeout(() => {
    isLate = true;
    redraw();
  }, LATE_MS);
  try {
    current.data = await current.view.load();
    current.problem = undefined;
    if (drainedOwnNode()) await loadNodes();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    current.problem = error;
  } finally {
    clearTimeout(lateTimer);
    isLate = false;
  }
  if (current !== visit) return;
  redraw();
  if (current.data && address === location.hash) restoreScroll();
}

/** @param {Visit} visit */
function connectionOf({ problem }) {
  if (problem?.status === 0) return drainedOwnNode() ? "Drained" : "Offline";
  return isLate ? "Waiting" : "Live";
}

/** @param {Visit} visit */
function warningOf(visit) {
  const { data, problem } = visit;
  const age = data ? "What you see is from before. " : "";
  if (connectionOf(visit) === "Drained") {
    const next = `It exits once its calls have ended. ${age}The console goes on when it is back.`;
    const notice = callout("info", `${drainedOwnNode()} was drained`, h("p", {}, next));
    return h("div", { role: "status" }, notice);
  }
  if (!problem) return undefined;
  const advice = h("p", {}, `${age}The console keeps trying.`);
  return h("div", { role: "alert" }, callout("bad", problem.message, advice));
}

function redraw() {
  const content = visit
    ? shell(page, poller, connectionOf(visit), contentOf(visit))
    : signInPage(signInProblem, submitToken);
  patch(byId("app"), content);
}

/** @param {Visit} visit */
function contentOf(visit) {
  const { path, view, data, problem } = visit;
  if (problem?.status === 404) {
    return [
      pageHeader(view.title, ""),
      h("div.card", {}, emptyState("Not found", problem.message)),
    ];
  }
  return [
    warningOf(visit),
    h(
      "div.stack",
      { key: path, "aria-busy": !data },
      data ? view.render(data) : pageHeader(view.title, problem ? "" : "Loading…"),
    ),
  ];
}

function navigate() {
  takeTokenFromAddress();
  enterHistoryEntry();
  const path = sessionToken() ? currentPath() : undefined;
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
joinOtherTabs(navigate);
