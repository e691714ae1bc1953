// The series of a question, with a bar for each step. A step that no site covers has none.

import { ceiling, cursorMarks, height, plotAttributes, width } from "./chart.js";
import { html, svg } from "./dom.js";
import { moment, one } from "./format.js";

/** @typedef {import("./chart.js").Period} Period */
/** A part of a bar, and its class. @typedef {Bounds & {kind: string}} Piece */

/** This many keys have a colour. The rest are part of the grey. */
const colouredKeys = 6;
/** Keys that reach less than this share of the total cannot be told apart in its plot. */
const leastShown = 0.25;

/** @param {number} rank */
export const colourOf = rank => rank < colouredKeys ? `hue-${rank}` : "hue-rest";

/** Only a value with a rate adds up, and it is shown as that. @param {FlowAnswer} answer */
export const isSum = answer => answer.value in (answer.rates ?? {});

/** @param {FlowAnswer} answer */
export const unitOf = answer => isSum(answer) ? answer.rates?.[answer.value]?.unit : answer.units[answer.value];

/** What is surely each key's, one on another; then the rest of the total, and what more it may be.
 * @param {FlowAnswer} answer @param {number} step @returns {Piece[]} */
function stacked({ top, series }, step) {
  const total = series[step]?.rate, pieces = [];
  if (!total) return [];
  let level = 0;
  for (const [rank, row] of top.slice(0, colouredKeys).entries()) {
    const sure = row.series[step]?.rate?.lo ?? 0;
    pieces.push({ kind: colourOf(rank), lo: level, hi: level + sure });
    level += sure;
  }
  const sure = Math.max(level, total.lo), kind = top.length ? "hue-rest" : "hue-0";
  pieces.push({ kind, lo: level, hi: sure }, { kind: `${kind} maybe`, lo: sure, hi: total.hi ?? sure });
  return pieces.filter(({ lo, hi }) => hi > lo);
}

/** The range of the total and of each key. @param {FlowAnswer} answer @param {number} step @returns {Piece[]} */
function overlaid({ top, series }, step) {
  const keys = top.slice(0, colouredKeys).map((row, rank) => ({ figure: row.series[step], hue: colourOf(rank) }));
  return [{ figure: series[step], hue: top.length ? "hue-rest" : "hue-0" }, ...keys.toReversed()]
    .flatMap(({ figure, hue }) => figure ? [{ kind: `${hue} level`, lo: figure.lo, hi: figure.hi ?? figure.lo }] : []);
}

/** @param {FlowAnswer} answer @param {FlowStep} step */
export const isWholeStep = ({ coverage }, { sites, partial }) => sites === coverage.expected && !partial;

/** @param {Piece[][]} bars */
const highestOf = bars => Math.max(0, ...bars.flat().map(({ hi }) => hi));

/** Keys that the total dwarfs get a second plot, at their own scale. @param {FlowAnswer} answer @param {Period} period */
export function stack(answer, period) {
  const bars = answer.steps.map((_, step) => (isSum(answer) ? stacked : overlaid)(answer, step));
  const keysAlone = bars.map(pieces => pieces.filter(({ kind }) => !kind.startsWith("hue-rest")));
  const isDwarfed = highestOf(keysAlone) > 0 && highestOf(keysAlone) < leastShown * highestOf(bars);
  const grey = isSum(answer) ? "grey is all other keys" : "grey is the total", size = isDwarfed ? "half" : "";
  const times = [period.from, (period.from + period.to) / 2, period.to];
  return [
    ...plot(answer, period, bars, answer.top.length ? grey : "", size),
    ...isDwarfed ? plot(answer, period, keysAlone, "the largest keys alone", size) : [],
    html("div", { class: "axis" }, times.map(time => html("span", {}, moment(time, period)))),
  ];
}

/** @param {FlowAnswer} answer @param {Period} period @param {Piece[][]} bars @param {string} caption
 * @param {string} size */
function plot(answer, period, bars, caption, size) {
  const highest = highestOf(bars), top = ceiling(highest);
  const x = (/** @type {number} */ at) => width * (at - period.from) / (period.to - period.from);
  const y = (/** @type {number} */ value) => height * (1 - value / top);
  const drawn = answer.steps.flatMap((step, i) => {
    const left = x(Date.parse(step.since)), wide = x(Date.parse(step.until)) - left, space = Math.min(2, wide / 8);
    const shade = isWholeStep(answer, step) ? "" : step.sites ? "warn" : "faint uncovered";
    return [
      shade && svg("rect", { class: `shade ${shade}`, x: left, width: wide, height }),
      ...bars[i].map(({ kind, lo, hi }) => svg("rect", {
        class: `piece ${kind}`, x: left + space / 2, width: wide - space, y: y(hi), height: Math.max(y(lo) - y(hi), 0.01),
      })),
    ];
  });
  const label = `${answer.value} over time. The arrow keys move through it, with Shift over a stretch, and Enter zooms in.`;
  return [
    html("div", { class: "top" }, highest > 0 && [one(unitOf(answer), top), caption].filter(Boolean).join("; ")),
    svg("svg", { ...plotAttributes(label), class: size },
      svg("path", { class: "grid", d: `M0 ${height / 2}H${width}` }), drawn, cursorMarks(period)),
  ];
}
