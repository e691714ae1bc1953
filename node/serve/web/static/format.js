// Figures for a person. A range is rounded outward, so it still contains the true value.

/** A unit as an answer gives it. @typedef {string | null | undefined} Unit */

/** The units that take a decimal prefix. */
const symbols = new Map([["bytes", "B"], ["bit/s", "bit/s"], ["packets/s", "pps"]]);

const mostDecimals = 4;

/** By the number of decimals. toLocaleString would make a format anew for each figure. */
const formats = Array.from({ length: mostDecimals + 1 }, (_, decimals) =>
  new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals }));

/** A scale writes multiples of 10^power, with three figures for hi or every digit of whole numbers.
 * @param {Unit} unit @param {number} lo @param {number} hi */
function scaleFor(unit, lo, hi) {
  let power = 0, suffix = unit && unit !== "count" && unit !== "severity" ? ` ${unit}` : "";
  let isWhole = unit !== "ms" && !unit?.endsWith("/s") && Number.isInteger(lo) && Number.isInteger(hi);
  if (unit === "ratio") [power, suffix, isWhole] = [-2, "%", false];
  if (unit && symbols.has(unit)) {
    const prefixes = [..."kMGTPE"].filter((_, i) => hi >= 1000 ** (i + 1));
    power = 3 * prefixes.length;
    suffix = ` ${prefixes.at(-1) ?? ""}${symbols.get(unit)}`;
    isWhole = unit !== "packets/s" && power === 0;
  }
  let decimals = 0;
  while (!isWhole && hi > 0 && decimals < mostDecimals && hi < 10 ** (power + 2 - decimals)) decimals++;
  return { power, decimals, suffix };
}

/** @param {ReturnType<scaleFor>} scale @param {number} value @param {-1 | 0 | 1} direction */
function round({ power, decimals }, value, direction) {
  // The division is inexact, so the nearest step is read back, and moved on if it is on the wrong side.
  let steps = Math.round(value / 10 ** (power - decimals));
  if ((Number(`${steps}e${power - decimals}`) - value) * direction < 0) steps += direction;
  return formats[decimals].format(steps / 10 ** decimals);
}

/** One value, to the nearest unless a direction is given. @param {Unit} unit @param {number | null} value @param {-1 | 0 | 1} direction */
export function one(unit, value, direction = 0) {
  if (value === null) return "unknown";
  const scale = scaleFor(unit, value, value);
  return round(scale, value, direction) + scale.suffix;
}

/** "0.99 to 1.01 GB". @param {Unit} unit @param {OpenBounds | null | undefined} bounds */
export function span(unit, bounds) {
  if (!bounds) return "unknown";
  if (bounds.hi === null) return `${one(unit, bounds.lo, -1)} or more`;
  const scale = scaleFor(unit, bounds.lo, bounds.hi);
  const from = round(scale, bounds.lo, -1), to = round(scale, bounds.hi, 1);
  return (from === to ? to : `${from} to ${to}`) + scale.suffix;
}

/** The share that a part has of a total. @param {OpenBounds | null} part @param {OpenBounds | null} total */
export function shareOf(part, total) {
  if (!part || !total?.lo) return null;
  return { lo: part.lo / (total.hi ?? Infinity), hi: Math.min(1, (part.hi ?? Infinity) / total.lo) };
}

/** "1 site" or "1,200 sites". @param {number} n @param {string} noun */
export const counted = (n, noun) => `${one("count", n)} ${noun}${n === 1 ? "" : "s"}`;

/** "45 s", "12 min" or "3.5 h", rounded down. @param {number} ms */
export function lasting(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 360) / 10} h`;
}

/** The time of day in UTC. @param {number | string} time */
export const clock = time => new Date(time).toISOString().slice(11, 19);

/** The date and the time of day in UTC. @param {number} time */
export const dated = time => `${new Date(time).toISOString().slice(0, 10)} ${clock(time)}`;

/** A time within a period, with its date if the period has two. @param {number | string} time @param {{from: number, to: number}} period */
export function moment(time, { from, to }) {
  const date = (/** @type {number | string} */ at) => new Date(at).toISOString().slice(5, 10);
  return date(from) === date(to) ? clock(time) : `${date(time)} ${clock(time)}`;
}
