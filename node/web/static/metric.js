// The chosen metric: its heavy hitters if it has keys, and else a chart of each value.

import { chart } from "./chart.js";
import { contextNotes, isPartial, pills } from "./coverage.js";
import { strideOf } from "./cursor.js";
import { bar, html, note, table } from "./dom.js";
import { moment, one, span, unitOf } from "./format.js";

/** @typedef {import("./view.js").View} View */

const fewKeys = 10;

/** @param {View} view @param {import("./chart.js").Period} period @param {boolean} allKeys */
export function metric(view, period, allKeys) {
  const series = view.series(view.metric), answer = series.latest;
  if (!answer) return [note("No answer yet.")];
  const shown = period.cursor === undefined ? answer : series.at(period.cursor, strideOf(period));
  if (answer.top && period.cursor !== undefined) {
    return shown?.top ? hitters(shown, shown.top, period, false, false) : [note("There is no answer for that time.")];
  }
  if (answer.top) return hitters(answer, answer.top, period, series.isOld(period.now), allKeys);
  return [...shown ? contextNotes(shown) : [], html("div", { class: "charts" }, Object.keys(answer.values).map(name =>
    chart(series, { title: name, unit: unitOf(name), of: a => a.values[name], detail: a => `over ${a.window_s} s` }, period)))];
}

/**
 * @param {Answer} answer @param {NonNullable<Answer["top"]>} top @param {import("./chart.js").Period} period
 * @param {boolean} old @param {boolean} allKeys
 */
function hitters(answer, top, period, old, allKeys) {
  const [name, total] = Object.entries(answer.values)[0] ?? ["value", null], unit = unitOf(name);
  const shown = allKeys ? top : top.slice(0, fewKeys), tone = isPartial(answer) || old ? "warn" : "good";
  const floor = typeof answer.floor === "number" ? Math.max(answer.floor, top[shown.length]?.hi ?? 0) : null;
  const shareOf = (/** @type {Bounds} */ key) => total?.lo ? { lo: key.lo / total.hi, hi: Math.min(1, key.hi / total.lo) } : null;
  const rows = shown.map(key => [key.key, bar(key, top[0].hi, tone), span(unit, key), span("percent", shareOf(key))]);
  return [
    html("div", { class: "title" }, note(`In the ${answer.window_s} s to ${moment(answer.time, period)} UTC. Total: ${span(unit, total)}`), pills(answer, old)),
    ...contextNotes(answer),
    rows.length > 0 && table([["Key", "key"], ["", "drawn"], [name[0].toUpperCase() + name.slice(1), "figure"], ["Share", "figure share"]], rows, { class: "hitters" }),
    html("div", { class: "title note" },
      floor === null ? answer.coverage.sites ? "The total is too large to count." : "No site is covered." : `No ${shown.length ? "other " : ""}key is above ${one(unit, floor, 1)}.`,
      top.length > fewKeys && html("button", { id: "more", type: "button" }, allKeys ? `Show ${fewKeys}` : `Show ${top.length}`)),
  ];
}
