// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const zone = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

export const NONE = "–";

/** @param {number} [value] */
export function count(value) {
  return value === undefined ? NONE : whole.format(value);
}

/** @param {number} value */
export function compact(value) {
  return short.format(value < 1 ? Number(value.toFixed(2)) : value);
}

/** @param {number} value @param {string} noun */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function milliseconds(value) {
  return value < 1000 ? `${compact(value)} ms` : `${compact(value / 1000)} s`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

/** Any length of time, from a step's to a run's. @param {number} ms */
export function elapsed(ms) {
  return ms < 60_000 ? milliseconds(Math.max(0, ms)) : span(ms / 1000);
}

/** In the browser's zone, with the date if that is not today. @param {string} time */
export function clock(time) {
  const [date, now] = [new Date(time), new Date()];
  if (Number.isNaN(date.getTime())) return NONE;
  if (date.toDateString() === now.toDateString()) return timeOfDay.format(date);
  const day = date.toDateString().slice(4, date.getFullYear() === now.getFullYear() ? 10 : 15);
  return `${day}, ${timeOfDay.format(date)}`;
}

/** Always with the year and the browser's zone. @param {Date} date */
export function dayAndTime(date) {
  const name = zone.formatToParts(date).find(({ type }) => type === "timeZoneName")?.value;
  return [date.toDateString().slice(4), `${timeOfDay.format(date)} ${name}`];
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return plural(size, "byte");
  if (size < 1000 * 1024) return `${compact(size / 1024)} KiB`;
  return size < 1000 * 2 ** 20
    ? `${compact(size / 2 ** 20)} MiB`
    : `${compact(size / 2 ** 30)} GiB`;
}

/** @param {string} word */
export function capitalized(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** @param {(number | null)[]} values */
export function sum(values) {
  return values.reduce((/** @type {number} */ total, value) => total + (value ?? 0), 0);
}

/** @param {{namespace: string, name: string}} object */
export function qualified({ namespace, name }) {
  return `${namespace}/${name}`;
}
