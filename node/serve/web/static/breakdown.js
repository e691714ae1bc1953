// The answer to a question: what it covers, its total and series, and its keys.

import { flowCaveats, flowPills, namesOf } from "./coverage.js";
import { banner, bar, html, note, table } from "./dom.js";
import { counted, moment, one, shareOf, span } from "./format.js";
import { within } from "./next.js";
import { linkToAsk } from "./question.js";
import { colourOf, isSum, isWholeStep, stack, unitOf } from "./stack.js";

/** @typedef {import("./chart.js").Period} Period */

const mostCauses = 4;

/** The index of the step that is pointed at, or -1. @param {FlowAnswer} answer @param {number} [time] */
export const stepAt = ({ steps }, time = NaN) => steps.findLastIndex(({ since }) => Date.parse(since) <= time);

/** The longest of some gaps, with the sites that have it. @param {SiteGap[]} gaps @param {Period} period */
function gapsText(gaps, period) {
  const [{ since, until }] = gaps, sites = gaps.filter(gap => gap.since === since && gap.until === until).map(gap => gap.site);
  const others = gaps.length > sites.length ? `, and ${counted(gaps.length - sites.length, "other gap")}` : "";
  return `${moment(since, period)} to ${moment(until, period)} at ${namesOf(sites, sites.length)}${others}`;
}

/** @param {FlowAnswer} answer @param {Period} period */
export function reasons(answer, period) {
  const byCause = [...Map.groupBy(answer.coverage.gaps, gap => gap.cause)];
  const remedy = "Choose another period: “treeline status” says how far back a site's flows reach. " +
    "If keeping is off, run “treeline keep on”, and start the nodes without --keep-mb 0.";
  return [
    !answer.coverage.sites && banner("bad", "Nothing kept", "No site covers any of this period. ", remedy),
    ...flowCaveats(answer).map(({ tone, word, detail }) => !/confidence$/.test(word) && banner(tone, word, detail)),
    ...byCause.slice(0, mostCauses).map(([cause, gaps]) => banner("warn", "Gap", `${gapsText(gaps, period)}: ${cause}.`)),
    byCause.length > mostCauses && note("There are gaps of other causes too, which the command's --json lists."),
  ];
}

/** @param {FlowAnswer} answer @param {number} index */
function stepText(answer, index) {
  const step = answer.steps[index];
  if (isWholeStep(answer, step)) return "";
  if (!step.sites) return " No site covers that.";
  const inPart = step.partial ? `, ${step.partial} of them in part` : "";
  return ` Covered by ${step.sites} of ${counted(answer.coverage.expected, "site")}${inPart}.`;
}

/** The total over the period, or in the step that is pointed at. @param {FlowAnswer} answer @param {Period} period */
export function total(answer, period) {
  const { value } = answer, step = stepAt(answer, period.pointed), unit = unitOf(answer);
  const amount = step < 0 ? answer.values[value] : answer.series[step];
  const rate = step < 0 ? answer.rates?.[value] : answer.series[step]?.rate;
  const { since, until } = answer.steps[step] ?? answer;
  const sum = isSum(answer) && amount ? `${span(answer.units[value], amount)} ` : "";
  const when = `${sum ? "from" : "From"} ${moment(since, period)} to ${moment(until, period)} UTC.`;
  const extremes = answer.peak && ` Steps of ${answer.step_s} s: peak ${span(unit, answer.peak)}, p95 ${span(unit, answer.p95)}.`;
  return [
    html("div", { class: "title" }, html("p", { class: "range" }, span(unit, isSum(answer) ? rate : amount)), flowPills(answer)),
    note(sum, when, step < 0 ? extremes : stepText(answer, step)),
    ...stack(answer, period),
  ];
}

/** @param {FlowAnswer} answer */
function floorText({ floor, top, value, ranked_by, units }) {
  const other = top.length ? "other " : "";
  if (floor === null) return "Nothing bounds the other keys.";
  if (ranked_by !== value) return `Keys are ranked by ${ranked_by}. No ${other}key has over ${one("count", floor, 1)}.`;
  if (floor === 0) return top.length ? "There is no other key." : "No traffic matches, in the time that is covered.";
  return `No ${other}key is above ${one(units[value], floor, 1)}.`;
}

/** @param {import("./question.js").Question} question @param {FlowAnswer} answer @param {Period} period */
export function keys(question, answer, period) {
  const { value, top, by } = answer, step = stepAt(answer, period.pointed), unit = answer.units[value];
  if (!by.length) return [note("Choose a key to break the total down.")];
  /** @param {FlowRow} row @returns {Figure | null} */
  const figureOf = row => step >= 0 ? row.series[step] : row.lo === null ? null : { ...row, lo: row.lo };
  const whole = step < 0 ? answer.values[value] : answer.series[step];
  const drawn = top.map(figureOf).map(figure => ({ lo: figure?.lo ?? 0, hi: figure?.hi ?? figure?.lo ?? 0 }));
  const longest = Math.max(...drawn.map(({ hi }) => hi)), heading = value[0].toUpperCase() + value.slice(1);
  /** @type {[string, string, (row: FlowRow) => string][]} */
  const figures = isSum(answer) ? [
    ["Rate", "figure", row => span(unitOf(answer), figureOf(row)?.rate)],
    [heading, "figure spare", row => span(unit, figureOf(row))],
    ["Share", "figure spare", row => span("ratio", shareOf(figureOf(row), whole))],
  ] : [[value, "figure", row => span(unit, figureOf(row))]];
  if (answer.ranked_by !== value) figures.push([`All ${answer.ranked_by}`, "figure spare", row => span("count", row.count)]);
  figures.push(["Peak", "figure spare", row => span(unitOf(answer), row.peak)]);
  const rows = top.map((row, rank) => [
    html("a", { class: `swatch ${colourOf(rank)}`, href: linkToAsk(within(question, answer, row)) }, row.keys.join(" | ")),
    bar(drawn[rank], longest, colourOf(rank)),
    ...figures.map(([, , text]) => text(row)),
  ]);
  /** @type {[string, string][]} */
  const columns = [[by.join(" | "), "key"], ["", "drawn"]];
  for (const [name, kind] of figures) columns.push([name, kind]);
  return [
    rows.length > 0 && table(columns, rows, { class: "hitters" }, top.map(row => JSON.stringify(row.keys))),
    note(floorText(answer)),
  ];
}
