// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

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

/** In the browser's zone, with the date if that is not today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return NONE;
  const isToday = date.toDateString() === new Date().toDateString();
  return (isToday ? "" : `${date.toDateString().slice(4, 10)}, `) + timeOfDay.format(date);
}

/** @param {number} size */
export function bytes(size) {
  return size < 1024 ? plural(size, "byte") : `${compact(size / 1024)} KiB`;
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
