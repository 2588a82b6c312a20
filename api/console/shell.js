// What surrounds every view: navigation, the state of the connection, and the theme.

import { byId, h } from "./dom.js";
import { showShortcuts } from "./keyboard.js";
import { signOutEverywhere } from "./other-tabs.js";
import { currentPath } from "./page.js";
import { SECTIONS, sectionOf } from "./sections.js";
import { button } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Page } from "./page.js" */
/** @import { Poller } from "./poller.js" */

const THEME_KEY = "troupe-theme";
const THEMES = ["auto", "light", "dark"];
const CONNECTION_TONES = { Live: "good", Waiting: "warn", Offline: "bad", Drained: "quiet" };

export function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
}

export function brand() {
  return h("div.brand", {}, h("img", { src: "icon.svg", alt: "" }), "Troupe");
}

/**
 * @param {Page} page @param {Poller} poller @param {keyof CONNECTION_TONES} connection
 * @param {Child} content
 */
export function shell(page, poller, connection, content) {
  const togglePause = () => {
    poller.togglePause();
    page.redraw();
  };
  const nextTheme = () => {
    localStorage.setItem(THEME_KEY, THEMES[(THEMES.indexOf(currentTheme()) + 1) % THEMES.length]);
    applyTheme();
    page.redraw();
  };
  const [tone, status] = poller.isPaused
    ? ["warn", "Paused"]
    : [CONNECTION_TONES[connection], connection];
  const footer = h(
    "div.sidebar-footer",
    {},
    button([h("span.dot", { class: tone }), status], togglePause, {
      title: poller.isPaused ? "Resume refreshing" : "Pause refreshing",
    }),
    button(`Theme: ${currentTheme()}`, nextTheme),
    button("Shortcuts", showShortcuts, { class: "minor", "aria-keyshortcuts": "?" }),
    button("Sign out", signOutEverywhere),
  );
  return h(
    "div.shell",
    {},
    button("Skip to content", () => byId("main").focus(), { class: "skip" }),
    h("header.sidebar", {}, brand(), navigation(), footer),
    h("main", { id: "main", tabindex: -1 }, content),
  );
}

function currentTheme() {
  return localStorage.getItem(THEME_KEY) ?? THEMES[0];
}

function navigation() {
  const current = sectionOf(currentPath());
  const links = SECTIONS.map(({ path, label, icon }) =>
    h(
      "a",
      { href: `#${path}`, "aria-current": path === current.path ? "page" : undefined },
      h("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: icon })),
      label,
    ),
  );
  return h("nav", { "aria-label": "Sections" }, links);
}
