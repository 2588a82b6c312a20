// One function: why it is not ready, and a tab for each way to look into it.

import { ask, perform } from "./actions.js";
import { get, path, post } from "./api.js";
import { h } from "./dom.js";
import { count, plural, qualified } from "./format.js";
import { failuresTab, summaryTab, triggersTab, workersTab } from "./function-tabs.js";
import { isKeyed } from "./keys.js";
import { chosenFilters } from "./log-lines.js";
import { LogFollower } from "./logs.js";
import { onePerNode } from "./overview.js";
import { currentQuery, functionAddress, keysAddress, runsAddress } from "./page.js";
import { WEEK, pastLoader, storedRange } from "./ranges.js";
import { TestCall } from "./test-call.js";
import { loadVersions, versionsTab } from "./versions.js";
import { button, callout, emptyState, gapsWarning, objectName } from "./widgets.js";
import { pageHeader, stateBadge, tabBar } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Detail } from "./function-tabs.js" */
/** @import { Page, View } from "./page.js" */
/** @import { FunctionDetail } from "./types.js" */
/** @import { Versions } from "./versions.js" */
/** @import { Tone } from "./widgets.js" */
/** @typedef {{id: string, label: string, size?: number, render: () => Child}} Tab */

/** The tab that has more on a reason for not being ready. @type {Record<string, string>} */
const EVIDENCE = { LoadFailed: "logs", PackageBuildFailed: "build", PackageBuildPending: "build" };

/** @param {Page} page @param {string} namespace @param {string} name @returns {View<Detail>} */
export function functionView(page, namespace, name) {
  const log = new LogFollower(page);
  const testCall = new TestCall(page, namespace, name);
  const loadPast = pastLoader({ namespace, name });
  /** Loaded only while their tab is shown. @type {Versions | undefined} */
  let versions;

  /** @param {Detail} fn @returns {Tab[]} */
  const tabsOf = (fn) => [
    { id: "", label: "Summary", render: () => summaryTab(page, fn) },
    {
      id: "failures",
      label: "Failures",
      size: fn.failures.length,
      render: () => failuresTab(page, fn),
    },
    { id: "logs", label: "Logs", render: () => log.render("Log", NO_OUTPUT) },
    { id: "versions", label: "Versions", render: () => versionsTab(page, fn, versions) },
    { id: "workers", label: "Workers", size: fn.workers, render: () => workersTab(fn) },
    {
      id: "triggers",
      label: "Routes and triggers",
      size: fn.routes.length + fn.triggers.length,
      render: () => triggersTab(fn),
    },
    {
      id: "build",
      label: "Build log",
      render: () => (fn.hasBuild ? log.render("Build log", NO_BUILD_OUTPUT) : NO_BUILD),
    },
    { id: "test", label: "Test call", render: () => testCall.render(isKeyed(fn)) },
  ];

  return {
    title: name,
    async load() {
      /** @type {FunctionDetail} */
      const fn = await get(path`/admin/functions/${namespace}/${name}`);
      const { tab } = currentQuery();
      log.follow(logTarget(fn, tab), fn.uid, tab === "logs" ? chosenFilters() : undefined);
      versions = tab === "versions" ? await loadVersions(fn) : undefined;
      const past = await loadPast(storedRange() ?? (tab === "failures" ? WEEK : undefined));
      return { ...fn, past, gaps: onePerNode(past?.gaps, fn.gaps) };
    },
    render(fn) {
      const tabs = tabsOf(fn);
      const shown = tabs.find(({ id }) => id === currentQuery().tab) ?? tabs[0];
      return [
        pageHeader(
          objectName(fn),
          [
            stateBadge(fn.state),
            " ",
            [fn.version, fn.environment, fn.executor].filter(Boolean).join(" · "),
            fn.isWorkflow && [" · ", h("a", { href: runsAddress(fn) }, "Its runs")],
            isKeyed(fn) && [" · ", h("a", { href: keysAddress(fn) }, "Its keys")],
          ],
          button("Recycle workers", () => recycle(page, fn)),
        ),
        gapsWarning(fn.gaps),
        diagnosis(fn, tabs, shown),
        tabBar("Function", tabLinks(fn, tabs, shown)),
        h("div.stack", { key: shown.id }, shown.render()),
      ];
    },
    close() {
      log.close();
      testCall.cancel();
    },
  };
}

const NO_OUTPUT = emptyState("No output yet", "What the function prints appears here as it comes.");
const NO_BUILD_OUTPUT = emptyState("No output yet", "The build has not begun, or printed nothing.");
const NO_BUILD = h(
  "div.card",
  {},
  emptyState("Nothing to build", "This function's code is deployed as it is, without --src."),
);

/** @param {FunctionDetail} fn @param {string} [tab] */
function logTarget({ namespace, name, package: code, hasBuild }, tab) {
  if (tab === "logs") return path`/admin/logs/${namespace}/${name}`;
  return tab === "build" && hasBuild ? path`/admin/builds/${namespace}/${code}` : undefined;
}

/**
 * What is wrong with it, if anything, and the tab that has more on that.
 * @param {FunctionDetail} fn
 * @returns {{tone: Tone, title: string, text: string, tab?: string} | undefined}
 */
function troubleOf({ state, reason, message: text, recent, failures }) {
  if (state === "broken") {
    return { tone: "bad", title: `Not ready: ${reason}`, text, tab: EVIDENCE[reason] };
  }
  if (state === "building") {
    return { tone: "info", title: "Its package is being built", text, tab: "build" };
  }
  if (state === "stuck") {
    return { tone: "bad", title: "Callers are queued, and no call ends", text, tab: "logs" };
  }
  if (state === "outdated") {
    const tab = reason === "PackageBuildFailed" ? "build" : "versions";
    return { tone: "warn", title: "An older version serves: the last change failed", text, tab };
  }
  if (state === "releasing") {
    return { tone: "info", title: "A new version is on its way", text, tab: "versions" };
  }
  if (state === "untried") {
    return text ? { tone: "quiet", title: "Its code has never loaded", text } : undefined;
  }
  if (text && state !== "failing") return { tone: "warn", title: "Held up", text };
  if (state !== "failing") return undefined;
  const title = `${count(recent.errors)} of ${plural(recent.calls, "call")} failed in the last minute`;
  return {
    tone: "warn",
    title,
    text: [failures[0]?.cause, text].filter(Boolean).join("\n"),
    tab: "logs",
  };
}

/** @param {FunctionDetail} fn @param {Tab[]} tabs @param {Tab} shown */
function diagnosis(fn, tabs, shown) {
  const trouble = troubleOf(fn);
  if (!trouble) return undefined;
  const evidence = tabs.find((tab) => tab.id === trouble.tab && tab !== shown);
  return callout(
    trouble.tone,
    trouble.title,
    evidence &&
      h("a", { href: functionAddress(fn, evidence.id) }, `See the ${evidence.label.toLowerCase()}`),
    trouble.text && h("pre", {}, trouble.text),
  );
}

/** @param {FunctionDetail} fn @param {Tab[]} tabs @param {Tab} shown */
function tabLinks(fn, tabs, shown) {
  return tabs.map(({ id, label, size }) => ({
    href: functionAddress(fn, id, storedRange()),
    label,
    size,
    isBad: id === "failures",
    isShown: id === shown.id,
  }));
}

/** @param {Page} page @param {FunctionDetail} fn */
async function recycle(page, fn) {
  const effect = "They finish their calls and stop, and new ones load the code. No call fails.";
  if (!(await ask(`Recycle the workers of ${qualified(fn)}?`, effect, "Recycle"))) return;
  await perform(page, async () => {
    const { workers } = await post(path`/admin/functions/${fn.namespace}/${fn.name}/recycle`);
    return `Recycling ${plural(workers, "worker")}.`;
  });
}
