// Shortcuts. Everything that they do can also be reached with Tab.

import { ask } from "./actions.js";
import { h } from "./dom.js";
import { SECTIONS } from "./sections.js";

const ROW_CONTROL = "a, button:not(.fold)";
/** @type {Record<string, number>} */
const ROW_STEPS = { ArrowDown: 1, ArrowUp: -1 };

let previousKey = "";

/** @param {KeyboardEvent} event */
export function handleShortcut(event) {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (hasModifier || document.querySelector("dialog[open]")) return;
  const target = /** @type {HTMLElement} */ (event.target);
  const isTyping = target.matches("input, textarea, select");
  if (isTyping ? leaveSearch(event.key, target) : runShortcut(event.key, target)) {
    event.preventDefault();
  }
  previousKey = isTyping ? "" : event.key;
}

export function showShortcuts() {
  /** @type {[string[], string][]} */
  const shortcuts = [
    [["/"], "Search"],
    [["↑", "↓"], "Move through a table's rows"],
    [["←", "→"], "Fold or unfold an actor; read a chart"],
    [["Ctrl", "Enter"], "Send a test call"],
  ];
  for (const { label } of SECTIONS) shortcuts.push([["g", label[0].toLowerCase()], label]);
  const rows = shortcuts.map(([keys, effect]) => [
    h(
      "dt",
      {},
      keys.map((key) => [h("kbd", {}, key), " "]),
    ),
    h("dd", {}, effect),
  ]);
  ask("Keyboard shortcuts", h("dl.facts", {}, rows));
}

/** Like the functions below, it returns whether it used the key. */
function runShortcut(/** @type {string} */ key, /** @type {HTMLElement} */ target) {
  const section = SECTIONS.find(({ label }) => label[0].toLowerCase() === key);
  if (section && previousKey === "g") location.hash = section.path;
  else if (key === "?") showShortcuts();
  else if (key === "/") return focus(document.querySelector("input[type=search]"));
  else return target.matches("tbody a, tbody button") && moveInTable(key, target);
  return true;
}

/** @param {string} key @param {HTMLElement} target */
function leaveSearch(key, target) {
  const isLeaving = target.matches("[type=search]") && (key === "ArrowDown" || key === "Enter");
  return isLeaving && focus(rowControls()[0]);
}

/** @param {string} key @param {HTMLElement} target */
function moveInTable(key, target) {
  const row = /** @type {HTMLElement} */ (target.closest("tr"));
  if (key in ROW_STEPS) {
    const controls = rowControls();
    return focus(controls[controls.findIndex((one) => row.contains(one)) + ROW_STEPS[key]]);
  }
  if (key !== "ArrowLeft" && key !== "ArrowRight") return false;
  const fold = row.querySelector(`button.fold[aria-expanded="${key === "ArrowLeft"}"]`);
  if (fold instanceof HTMLElement) fold.click();
  return Boolean(fold);
}

function rowControls() {
  const rows = [...document.querySelectorAll("main tbody tr")];
  return rows.flatMap((row) => row.querySelector(ROW_CONTROL) ?? []);
}

/** @param {Element | null | undefined} element */
function focus(element) {
  if (element instanceof HTMLElement) element.focus();
  return Boolean(element);
}
