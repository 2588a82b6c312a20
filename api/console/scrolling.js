// Brings back the scroll position on Back and Forward. The browser cannot, since a view is empty
// until its data has come.

const KEPT_ENTRIES = 100;

/** By the id that each entry of the history is given. @type {Map<number, number>} */
const positions = new Map();
let entry = 0;
/** @type {number | undefined} */
let wanted;

history.scrollRestoration = "manual";

/** To be called when the address has changed, while the old view is still on the screen. */
export function enterHistoryEntry() {
  positions.delete(entry);
  positions.set(entry, wanted ?? scrollY);
  if (positions.size > KEPT_ENTRIES) positions.delete([...positions.keys()][0]);
  entry = history.state?.entry ?? Math.random();
  history.replaceState({ entry }, "");
  wanted = positions.get(entry);
}

/** To be called once the view shows its data. */
export function restoreScroll() {
  if (wanted !== undefined) scrollTo(0, wanted);
  wanted = undefined;
}
