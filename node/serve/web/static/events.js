// What the rules have derived, and every reason why that may not be all.

import { sitesPill } from "./coverage.js";
import { banner, html, note } from "./dom.js";
import { counted, moment } from "./format.js";
import { mostEntries } from "./log.js";
import { linkTo, partsOf } from "./place.js";
import { settling } from "./series.js";

/** @typedef {import("./view.js").View} View */

/** A time of day, with its date unless that is today. @param {number} time @param {number} now */
const when = (time, now) => moment(time, { from: time, to: now });

/** @param {string[]} files */
const rulesText = files => `the rules ${files.toSorted().map(file => `“${file}”`).join(", ")}`;

/** How far the rules have got, and every doubt that holds now. @param {View} view @param {number} now */
export function eventsState({ log, files, trouble }, now) {
  const running = files?.filter(({ problem }) => !problem).map(({ file }) => file.name) ?? [...log.latest.keys()];
  const doneThrough = (/** @type {string} */ file) => Date.parse(log.latest.get(file)?.time ?? "") || 0;
  const silent = running.filter(file => now - doneThrough(file) > settling), through = Math.min(...running.map(doneThrough));
  const least = running.flatMap(file => log.latest.get(file) ?? []).sort((a, b) => a.coverage.sites - b.coverage.sites)[0];
  const gaps = Map.groupBy(log.openGaps, ([, { after, cause }]) => `after ${when(after, now)} UTC. First cause: ${cause}.`);
  const doubts = [
    ...[...gaps].map(([text, open]) => banner("warn", "Gap", `Matches of ${rulesText(open.map(([file]) => file))} may be missing ${text}`)),
    !!log.watchedFrom && silent.length > 0 && banner("warn", "Silent", `No tick is arriving from ${rulesText(silent)}, so their events are not known.`),
    ...(files ?? []).map(({ file, problem }) => problem && banner("bad", "Not running", `This node cannot run ${rulesText([file.name])}: ${problem}.`)),
    trouble.rules && !trouble.answers && note(`The list of rules is not up to date: ${trouble.rules.message}`),
  ].filter(Boolean);
  const isSure = !doubts.length && !!log.watchedFrom && !trouble.answers;
  return [
    html("div", { class: "title" },
      note(least && through ? `The rules are done through ${when(through, now)} UTC.` : "Waiting for the rules."),
      least && sitesPill(least, silent.length > 0)),
    html("div", { class: "notices" }, doubts, isSure && banner("calm", "No gap", "The rules have all of their input.")),
  ];
}

/** What the list does not tell. @param {View} view @param {number} now */
export function eventsReach({ log: { entries, isCut, watchedFrom } }, now) {
  if (!watchedFrom) return [];
  return [
    !entries.some(entry => entry.event) && !isCut && "No events to show. ",
    isCut && `Only the newest ${mostEntries} entries are listed. `,
    `Gaps are known from ${when(watchedFrom, now)} UTC. Earlier events are those that the zone's host had kept, and may not be all.`,
  ];
}

/** @param {View} view @param {number} now */
export function eventRows({ log, roster = [] }, now) {
  const known = new Set(["/", ...roster.flatMap(({ site }) => partsOf(site).map((_, i, parts) => parts.slice(0, i + 1).join("/")))]);
  return log.entries.map(({ id, at, files, event, leftOut = 0, gap }) => {
    const attributes = { "data-key": id }, time = html("time", { class: "note" }, when(at, now));
    if (event) return html("li", attributes, time, html("strong", { title: `From ${rulesText(files)}` }, event.type), placeAndFields(event, known));
    const [word, text] = gap
      ? ["Gap", `Matches of ${rulesText(files)} may have been missed after ${when(gap.after, now)}. First cause: ${gap.cause}.`]
      : ["Left out", `There was no room for ${counted(leftOut, "more event")} of ${rulesText(files)} in this second.`];
    return html("li", { ...attributes, class: "doubt warn" }, time, html("strong", { class: "toned" }, word), html("span", {}, text));
  });
}

/** @param {DerivedEvent} event @param {Set<unknown>} known the zones and sites in view */
function placeAndFields(event, known) {
  const fields = Object.entries(event).filter(([name]) => name !== "type" && name !== "time");
  const [site, zone] = ["site", "zone"].map(place => fields.find(([name]) => name.toLowerCase() === place));
  // An event has one of the two as its place, but a rule may give it an output of the other's name.
  const place = site && !known.has(zone?.[1]) ? site : zone;
  const link = (/** @type {unknown} */ name) => html("a", { href: linkTo({ zone: String(name) }) }, name === "/" ? "all sites" : String(name));
  return [
    html("span", {}, place && link(place[1])),
    html("span", { class: "fields" }, fields.filter(field => field !== place).map(([name, value]) =>
      html("span", {}, html("span", { class: "note" }, name), " ", html("bdi", {}, value !== "/" && known.has(value) ? link(value) : valueText(value))))),
  ];
}

/** @param {DerivedEvent[string]} value */
function valueText(value) {
  if (typeof value === "number" && !Number.isInteger(value)) {
    const short = Math.abs(value) < 1 ? value.toPrecision(3) : value.toFixed(3);
    return html("span", { title: value }, String(Number(short)));
  }
  return value === null ? html("i", {}, "absent") : value === "" ? html("i", {}, "empty") : String(value);
}
