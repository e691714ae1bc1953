// A value over time, as a band from lo to hi. Where there was no answer there is a gap.

import { coverageLine, coveredOf, isPartial } from "./coverage.js";
import { html, note, svg } from "./dom.js";
import { moment, one, span } from "./format.js";

/** @typedef {import("./series.js").Series} Series */
/** @typedef {import("./sight.js").Sight} Sight */
/** The cursor is at the time that is pointed at, or else at the one that the page stays at. A stretch that is
 * being chosen reaches from the anchor to the cursor.
 * @typedef {object} Period
 * @property {number} from
 * @property {number} to
 * @property {number} now
 * @property {number} [pointed]
 * @property {number} [cursor]
 * @property {number} [anchor]
 * @property {number} [stride] of the arrow keys, if the chart has steps
 */
/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {(answer: Answer) => import("./format.js").Unit} unit
 * @property {(answer: Answer) => OpenBounds | null | undefined} of
 * @property {(answer: Answer) => string} detail
 * @property {(summary: Summary) => Reach} reach of all the ticks that a point stands for
 * @property {string} [key] of the metric, if it shows just one
 */

/** The lowest and the highest of many ticks. @typedef {{least?: Mark, most?: Mark}} Reach */
/** @typedef {Bounds & {at: number}} Mark */

export const width = 1000, height = 100;

/** A band has about so many points at most. An hour of ticks would be many to a pixel. */
const columns = 400;

/** A value as a rate if it has one, with its total beneath. @param {string} name @param {Answer} model @returns {Measure} */
export function measureOf(name, model) {
  if (!(name in model.rates)) {
    return { title: name, ...asValue(name), detail: a => `over ${a.window_s} s` };
  }
  return { title: name, ...asRate(name) };
}

/** @param {Extreme | undefined} extreme @param {"range" | "rate"} figure @returns {Mark | undefined} */
export function markOf(extreme, figure) {
  const bounds = extreme?.[figure];
  return extreme && bounds ? { at: Date.parse(extreme.time), lo: bounds.lo, hi: bounds.hi ?? bounds.lo } : undefined;
}

/** @param {string} name @param {"range" | "rate"} figure @returns {Measure["reach"]} */
const reachOf = (name, figure) => ({ lowest, highest }) => ({
  least: markOf(lowest.find(extreme => extreme.name === name), figure),
  most: markOf(highest.find(extreme => extreme.name === name), figure),
});

/** @param {string} name @returns {Omit<Measure, "title" | "detail">} */
export const asValue = name => ({ unit: a => a.units[name], of: a => a.values[name], reach: reachOf(name, "range") });

/** @param {string} name @returns {Omit<Measure, "title">} */
export const asRate = name => ({
  unit: a => a.rates[name]?.unit, of: a => a.rates[name], reach: reachOf(name, "rate"),
  detail: a => `${span(a.units[name], a.values[name])} in ${a.window_s} s`,
});

/** @param {Answer} answer */
const toneOf = answer => isPartial(answer) ? "warn" : answer.coverage.warming ? "faint" : "good";

/** Splits a series wherever a tick or a value is absent, or it covers other sites.
 * @param {Series} series @param {Measure} measure @param {number} from */
export function runsOf(series, measure, from) {
  /** @type {{tone: string, sites: string, marks: Mark[]}[]} */
  const runs = [];
  let previous = -1;
  for (const [index, { at, answer }] of series.points.entries()) {
    const bounds = at >= from && measure.of(answer);
    if (!bounds) continue;
    const tone = toneOf(answer), sites = coveredOf(answer), run = runs.at(-1);
    const mark = { at, lo: bounds.lo, hi: bounds.hi ?? bounds.lo }; // with no hi, a line on the shade of its tone
    if (run?.tone === tone && run.sites === sites && previous === index - 1 && series.isJoined(index)) run.marks.push(mark);
    else runs.push({ tone, sites, marks: [mark] });
    previous = index;
  }
  return runs;
}

/** Joins marks that are closer than a step into one that holds them all. The two ends keep their times.
 * @param {Mark[]} marks @param {number} step */
export function thinned(marks, step) {
  /** @type {Mark[]} */
  const kept = [];
  for (const mark of marks) {
    const last = kept.at(-1);
    if (last && mark !== marks.at(-1) && Math.floor(mark.at / step) === Math.floor(last.at / step)) {
      last.lo = Math.min(last.lo, mark.lo);
      last.hi = Math.max(last.hi, mark.hi);
    } else kept.push({ ...mark });
  }
  return kept;
}

/** Lines from a point's band to the peak and the trough of the ticks that it stands for, each at its own time.
 * @param {Series} series @param {Measure} measure @param {number} from @returns {Mark[]} */
function straysOf(series, measure, from) {
  return series.points.flatMap(({ at, answer, summary }) => {
    if (!summary || at < from || answer.coverage.warming) return [];
    const { least, most } = measure.reach(summary), shown = measure.of(answer), top = shown?.hi ?? shown?.lo ?? 0;
    return [
      ...most && most.lo > top ? [{ ...most, lo: top }] : [],
      ...least && shown && least.hi < shown.lo ? [{ ...least, hi: shown.lo }] : [],
    ];
  });
}

/** A round number a little above the value. @param {number} value */
export function ceiling(value) {
  const decade = 10 ** Math.floor(Math.log10(value || 1));
  return decade * ([1.2, 1.6, 2, 3, 4, 6, 8, 10].find(step => step * decade > 1.05 * value) ?? 12);
}

/** @param {string} label */
export const plotAttributes = label =>
  ({ viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", tabindex: 0, "aria-label": label });

/** @param {Period} period */
export function cursorMarks({ from, to, cursor, anchor }) {
  if (cursor === undefined) return [];
  const x = (/** @type {number} */ at) => width * (at - from) / (to - from);
  return [
    anchor !== undefined && svg("path", { class: "stretch", d: `M${x(anchor)} 0V${height}H${x(cursor)}V0Z` }),
    svg("path", { class: "cursor", d: `M${x(cursor)} 0V${height}` }),
  ];
}

/** @param {Sight} sight @param {Measure} measure @param {Period} period */
function plot({ metric, series, answer, isOld }, measure, period) {
  const { from, to } = period;
  const step = 1000 * Math.ceil((to - from) / columns / 1000); // whole seconds, so that columns seldom move
  const runs = runsOf(series, measure, from).map(run => ({ ...run, marks: thinned(run.marks, step) }));
  const strays = straysOf(series, measure, from);
  const highest = Math.max(0, ...[...runs.flatMap(run => run.marks), ...strays].map(mark => mark.hi)), top = ceiling(highest);
  const x = (/** @type {number} */ at) => width * (at - from) / (to - from);
  const y = (/** @type {number} */ value) => height * (1 - value / top);
  const reach = (Number.isFinite(series.step) ? series.step : 1000) / 2; // so that only a missed tick leaves a gap

  const bands = runs.flatMap(({ tone, marks }) => {
    const first = marks[0], last = marks[marks.length - 1], left = x(first.at - reach), right = x(last.at + reach);
    const wide = [{ ...first, at: first.at - reach }, ...marks, { ...last, at: last.at + reach }];
    const outline = [...wide.map(m => [x(m.at), y(m.hi)]), ...wide.toReversed().map(m => [x(m.at), y(m.lo)])];
    return [
      tone !== "good" && svg("rect", { class: `shade ${tone}`, x: left, width: right - left, height }),
      svg("polygon", { class: `band ${tone}`, points: outline.flat().map(n => n.toFixed(2)).join(" ") }),
    ];
  });
  const newest = series.points.findLast(point => measure.of(point.answer))?.answer;
  const label = `${measure.title} over time. The arrow keys move through it, with Shift over a stretch, and Enter chooses.`;
  const subject = { "data-metric": metric, "data-value": measure.title, "data-of": measure.key ?? "" };
  return [
    html("div", { class: "top" }, highest > 0 && newest && one(measure.unit(newest), top)),
    answer ? coverageLine(answer, isOld) : html("div", { class: "coverage" }),
    svg("svg", { ...plotAttributes(label), ...subject },
      svg("path", { class: "grid", d: `M0 ${height / 2}H${width}` }),
      bands,
      strays.length > 0 && svg("path", { class: "strays", d: strays.map(m => `M${x(m.at).toFixed(2)} ${y(m.lo).toFixed(2)}V${y(m.hi).toFixed(2)}`).join("") }),
      cursorMarks(period)),
    html("div", { class: "axis" }, html("span", {}, moment(from, period)), html("span", {}, moment(to, period))),
  ];
}

/** A chart under the range that is on show.
 * @param {Sight} sight @param {Measure} measure @param {Period} period @param {string} kind */
export function chart(sight, measure, period, kind = "") {
  const { answer, isPast } = sight;
  return html("div", { class: `chart ${kind}`, "data-key": measure.title },
    html("h3", {}, measure.title),
    html("p", { class: "range" }, answer ? span(measure.unit(answer), measure.of(answer)) : "no answer"),
    note(answer && (isPast ? `at ${moment(answer.time, period)} UTC` : measure.detail(answer))),
    plot(sight, measure, period));
}
