// A value over time, as a band from lo to hi. Where there was no answer there is a gap.

import { isPartial, pills } from "./coverage.js";
import { strideOf } from "./cursor.js";
import { html, note, svg } from "./dom.js";
import { moment, one, span } from "./format.js";

/** @typedef {import("./series.js").Series} Series */
/** @typedef {{from: number, to: number, now: number, cursor?: number}} Period */
/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {import("./format.js").Unit} unit
 * @property {(answer: Answer) => Bounds | null | undefined} of
 * @property {(answer: Answer) => string} detail
 */

const width = 1000, height = 100;

/** @param {Answer} answer */
const toneOf = answer => isPartial(answer) ? "warn" : answer.coverage.warming ? "faint" : "good";

/** Splits a series wherever a tick or a value is absent, or the coverage changes. @param {Series} series @param {Measure} measure @param {number} from */
export function runsOf(series, measure, from) {
  /** @type {{tone: string, sites: number, marks: (Bounds & {at: number})[]}[]} */
  const runs = [];
  let previous = -1;
  for (const [index, { at, answer }] of series.points.entries()) {
    const bounds = measure.of(answer), tone = toneOf(answer), { sites } = answer.coverage, run = runs.at(-1);
    if (!bounds || at < from) continue;
    if (run?.tone === tone && run.sites === sites && previous === index - 1 && series.isJoined(index)) run.marks.push({ at, ...bounds });
    else runs.push({ tone, sites, marks: [{ at, ...bounds }] });
    previous = index;
  }
  return runs;
}

/** A round number a little above the value. @param {number} value */
function ceiling(value) {
  const decade = 10 ** Math.floor(Math.log10(value || 1));
  return decade * ([1.2, 1.6, 2, 3, 4, 6, 8, 10].find(step => step * decade > 1.05 * value) ?? 12);
}

/** @param {Series} series @param {Measure} measure @param {Period} period @param {Element | undefined} coverage */
function plot(series, measure, period, coverage) {
  const { from, to, cursor } = period;
  const runs = runsOf(series, measure, from);
  const highest = Math.max(0, ...runs.flatMap(run => run.marks.map(mark => mark.hi))), top = ceiling(highest);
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
  const label = `${measure.title} over time. The arrow keys move through it, and Enter stays at a time.`;
  return [
    html("div", { class: "top" }, html("span", {}, highest > 0 && one(measure.unit, top)), coverage),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", tabindex: 0, "aria-label": label },
      svg("path", { class: "grid", d: `M0 ${height / 2}H${width}` }),
      bands,
      cursor !== undefined && svg("path", { class: "cursor", d: `M${x(cursor)} 0V${height}` })),
    html("div", { class: "axis" }, html("span", {}, moment(from, period)), html("span", {}, moment(to, period))),
  ];
}

/** A chart under its latest range, or the one at the cursor. @param {Series} series @param {Measure} measure @param {Period} period @param {string} kind */
export function chart(series, measure, period, kind = "") {
  const { cursor, now } = period, answer = cursor === undefined ? series.latest : series.at(cursor, strideOf(period));
  return html("div", { class: `chart ${kind}` },
    html("h3", {}, measure.title),
    html("p", { class: "range" }, answer ? span(measure.unit, measure.of(answer)) : "no answer"),
    note(!answer ? "\u00a0" : cursor === undefined ? measure.detail(answer) : `at ${moment(answer.time, period)} UTC`),
    plot(series, measure, period, answer && pills(answer, cursor === undefined && series.isOld(now))));
}
