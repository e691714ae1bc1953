// Figures for a person. A range is rounded outward, so it still contains the exact value.

/** @typedef {"count" | "bytes" | "bit/s" | "ms" | "percent"} Unit */

/** The unit of a metric's value, by its name. @param {string} name @returns {Unit} */
export function unitOf(name) {
  if (name === "bytes") return "bytes";
  if (name.endsWith("_ms")) return "ms";
  return name === "ratio" ? "percent" : "count";
}

/** @param {string} sign @returns {Unit} */
export const unitOfSign = sign => sign === "rtt" ? "ms" : "percent";

/** A scale writes multiples of 10^power, with three figures for the largest. @param {Unit} unit @param {number} largest */
function scaleFor(unit, largest) {
  let power = unit === "percent" ? -2 : 0, suffix = { count: "", bytes: " B", "bit/s": " bit/s", ms: " ms", percent: "%" }[unit];
  if (unit === "bytes" || unit === "bit/s") {
    const prefixes = [..."kMGTPE"].filter((_, i) => largest >= 1000 ** (i + 1));
    power = 3 * prefixes.length;
    suffix = ` ${prefixes.at(-1) ?? ""}${suffix.trim()}`;
  }
  const whole = power === 0 && (unit === "count" || unit === "bytes") && Number.isInteger(largest);
  let decimals = 0;
  while (!whole && largest > 0 && decimals < 4 && largest < 10 ** (power + 2 - decimals)) decimals++;
  return { power, decimals, suffix };
}

/** @param {ReturnType<scaleFor>} scale @param {number} value @param {-1 | 0 | 1} direction */
function round({ power, decimals }, value, direction) {
  // The division is inexact, so the nearest step is read back, and moved on if it is on the wrong side.
  let steps = Math.round(value / 10 ** (power - decimals));
  if ((Number(`${steps}e${power - decimals}`) - value) * direction < 0) steps += direction;
  return (steps / 10 ** decimals).toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** One value, to the nearest unless a direction is given. @param {Unit} unit @param {number | null} value @param {-1 | 0 | 1} direction */
export function one(unit, value, direction = 0) {
  if (value === null) return "unknown";
  const scale = scaleFor(unit, value);
  return round(scale, value, direction) + scale.suffix;
}

/** "0.99 to 1.01 GB". @param {Unit} unit @param {Bounds | null | undefined} bounds */
export function span(unit, bounds) {
  if (!bounds) return "unknown";
  const scale = scaleFor(unit, bounds.hi), from = round(scale, bounds.lo, -1), to = round(scale, bounds.hi, 1);
  return (from === to ? to : `${from} to ${to}`) + scale.suffix;
}

/** "1 site" or "1,200 sites". @param {number} n @param {string} noun */
export const counted = (n, noun) => `${one("count", n)} ${noun}${n === 1 ? "" : "s"}`;

/** The time of day in UTC. @param {number | string} time */
export const clock = time => new Date(time).toISOString().slice(11, 19);

/** The date and the time of day in UTC. @param {number} time */
export const dated = time => `${new Date(time).toISOString().slice(0, 10)} ${clock(time)}`;

/** A time within a period, with its date if the period has two. @param {number | string} time @param {{from: number, to: number}} period */
export function moment(time, { from, to }) {
  const date = (/** @type {number | string} */ at) => new Date(at).toISOString().slice(5, 10);
  return date(from) === date(to) ? clock(time) : `${date(time)} ${clock(time)}`;
}
