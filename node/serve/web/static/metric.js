// The chosen metric: its heavy hitters or each key's percentiles if it has keys, and else a chart of each value.

import { chart, measureOf } from "./chart.js";
import { contextNotes, coverageLine, isPartial } from "./coverage.js";
import { bar, html, note, table } from "./dom.js";
import { counted, moment, one, shareOf, span } from "./format.js";
import { Refusal } from "./node.js";
import { linkToAsk, periodOver, rowSpan } from "./question.js";
import { withFirstKeys } from "./series.js";
import { sightOf } from "./sight.js";
import { splitKey } from "./states.js";
import { linkToWhy } from "./why.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./chart.js").Period} Period */
/** What a keyed answer lists: how many keys it has, the table of the first, and what it says of the rest.
 * @typedef {{keys: number, table: Element | false, rest: string}} Listing */

/** Writes a key, as a link if there is more to learn of it. @typedef {(key: string) => Element | string} KeyWriter */

const fewKeys = 10;
/** A click on a key of the present asks about so many ms, to show since when it has been large. */
const recently = 900_000;

/** The states that a severity stands for. */
const states = ["normal", "warning", "congested"];

/** @param {View} view */
export function metricTitle(view) {
  const answer = view.series(view.metric).latest;
  if (answer?.distributions) return answer.units.ratio ? "Ratios by key" : "Percentiles by key";
  return answer?.top ? "Heavy hitters" : "Values";
}

/** Why the chosen metric has no answers while the others have, if so. @param {View} view */
export function metricTrouble({ metric: name, isLive, trouble: { metric: error } }) {
  if (error && !isLive) return note("No answer yet."); // the fault may yet prove to be the whole watch's
  if (error instanceof Refusal && error.status === 404) {
    return note(`There is no metric “${name}”. It has been deleted, or was never applied. Choose another.`);
  }
  return error && note(`“${name}” has no answers now: ${error.message}.`);
}

/** @param {View} view @param {Period} period @param {boolean} allKeys */
export function metric(view, period, allKeys) {
  const sight = sightOf(view, view.metric, period), trouble = metricTrouble(view), { answer } = sight;
  const model = answer ?? sight.series.latest;
  if (trouble && !(sight.isPast && answer)) return [trouble];
  if (!model || model.top && !answer) return [note(sight.lack)];
  const notes = [
    !answer && note(sight.lack),
    sight.isOtherSpec && note("The metric has been changed or deleted since this answer."),
    ...answer ? contextNotes(answer) : [],
  ];
  if (model.top) return [...keys(model, sight.isOld, period, allKeys, keyWriter(view, model, period)), ...notes];
  const charts = Object.keys(model.values).map(name => chart(sight, measureOf(name, model), period));
  return [html("div", { class: "charts", "data-key": "charts" }, charts), ...notes];
}

/** @param {View} view @param {Answer} answer @param {Period} period @returns {KeyWriter} */
function keyWriter({ isOfTraffic, metric, zone }, answer, period) {
  if (!isOfTraffic) return key => key;
  const end = Date.parse(answer.time), start = end - Math.max(1000 * answer.window_s, rowSpan);
  // The charts begin with the first answer, so a row later the sites were surely keeping flows.
  const from = period.cursor === undefined ? Math.min(start, Math.max(period.from + rowSpan, end - recently)) : start;
  const place = { metric, zone, ...periodOver(from, end) };
  return key => html("a", { href: linkToAsk({ ...place, key }), title: "Explore this key's traffic" }, key);
}

/** @param {Answer} answer @param {boolean} old @param {Period} period @param {boolean} allKeys @param {KeyWriter} write */
function keys(answer, old, period, allKeys, write) {
  const [name, total] = Object.entries(answer.values)[0] ?? ["value", null], unit = answer.units[name];
  const most = allKeys ? Infinity : fewKeys;
  const listing = answer.distributions ? percentiles(answer, answer.distributions, most, write)
    : unit === "severity" ? severities(answer, most) : hitters(answer, name, old, most, write);
  const whyNoFloor = answer.coverage.sites ? "The total is too large to count." : "No site is covered.";
  const rate = answer.rates[name], beside = rate ? ` (${span(rate.unit, rate)})` : answer.distributions ? ` ${name}` : "";
  const totalText = unit === "severity" ? "" : ` Total: ${span(unit, total)}${beside}`;
  return [
    note(`In the ${answer.window_s} s to ${moment(answer.time, period)} UTC.${totalText}`),
    coverageLine(answer, old),
    listing.table,
    html("div", { class: "title note", "data-key": "rest" },
      typeof answer.floor === "number" ? listing.rest : whyNoFloor,
      listing.keys > fewKeys &&
        html("button", { id: "more", type: "button" }, `Show ${allKeys ? fewKeys : listing.keys}`)),
  ];
}

/** @param {Answer} answer @param {string} name @param {boolean} old @param {number} most @param {KeyWriter} write
 * @returns {Listing} */
function hitters(answer, name, old, most, write) {
  const { top = [] } = answer, total = answer.values[name], unit = answer.units[name];
  const tone = isPartial(answer) || old ? "warn" : "good", heading = name[0].toUpperCase() + name.slice(1);
  const rateUnit = answer.rates[name]?.unit, { floor, floor_rate } = withFirstKeys(answer, most);
  const rows = top.slice(0, most).map(key => [
    write(key.key), bar(key, top[0].hi, tone), ...rateUnit ? [span(rateUnit, key.rate)] : [],
    span(unit, key), span("ratio", shareOf(key, total)),
  ]);
  /** A narrow page has room for one figure. @type {[string, string][]} */
  const figures = rateUnit ? [["Rate", "figure"], [heading, "figure spare"]] : [[heading, "figure"]];
  /** @type {[string, string][]} */
  const columns = [["Key", "key"], ["", "drawn"], ...figures, ["Share", "figure spare"]];
  const floorRate = floor_rate ? ` (${one(rateUnit, floor_rate, 1)})` : "";
  return {
    keys: top.length,
    table: rows.length > 0 && table(columns, rows, { class: "hitters" }, top.map(({ key }) => key)),
    rest: `No ${rows.length ? "other " : ""}key is above ${one(unit, floor ?? 0, 1)}${floorRate}.`,
  };
}

/** @param {Answer} answer @param {number} most @returns {Listing} */
function severities(answer, most) {
  const { top = [] } = answer, stateOf = (/** @type {number} */ severity) => states[Math.min(severity, 2)];
  const rows = top.slice(0, most).map(({ key, hi }) => {
    const { site, area } = splitKey(key);
    return [html("a", { href: linkToWhy(site, area) }, key), stateOf(hi)];
  });
  const { floor } = withFirstKeys(answer, most), isOfAreas = answer.metric === "congested_areas";
  const others = isOfAreas ? "Other areas" : counted(Math.max(0, answer.coverage.sites - rows.length), "site");
  const calm = isOfAreas ? `No ${rows.length ? "other " : ""}area is raised.` : `${others} normal.`;
  return {
    keys: top.length,
    table: rows.length > 0 && table([[isOfAreas ? "Site and area" : "Site", "key"], ["State", "figure"]], rows, { class: "hitters" }, top.map(({ key }) => key)),
    rest: floor ? `${others} not listed, at worst ${stateOf(floor)}.` : calm,
  };
}

/** Those with most samples, or the largest whole of a ratio, come first.
 * @param {Answer} answer @param {Distribution[]} distributions @param {number} most @param {KeyWriter} write
 * @returns {Listing} */
function percentiles({ top = [], floor, units }, distributions, most, write) {
  const samplesOf = (/** @type {Distribution} */ { values }) => (values.samples ?? Object.values(values).at(-1))?.hi ?? 0;
  const shown = distributions.toSorted((a, b) => samplesOf(b) - samplesOf(a)).slice(0, most);
  const names = Object.keys(distributions[0].values), listed = new Set(shown.map(({ key }) => key));
  // Each of top is one band of a key: "KEY: BAND".
  const heaviestOther = top.find(({ key }) => !listed.has(key.slice(0, key.lastIndexOf(": "))));
  /** @type {[string, string][]} */
  const figures = names.map(name => [name, "figure"]);
  const rows = shown.map(({ key, values }) => [write(key), ...names.map(name => span(units[name], values[name]))]);
  const other = Math.max(floor ?? 0, heaviestOther?.hi ?? 0);
  const bound = units.ratio ? `${one("count", other, 1)} of its part, and of its whole` : `${counted(other, "sample")} in each band`;
  return {
    keys: distributions.length,
    table: table([["Key", "key"], ...figures], rows, { class: "hitters stacks" }, [...listed]),
    rest: `Any other key has at most ${bound}.`,
  };
}
