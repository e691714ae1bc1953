// The ways in which an answer is less than whole, in the words that the commands use.

import { banner, html, note } from "./dom.js";
import { clock, counted, one } from "./format.js";

/** Whether it applies, and its tone, word and detail. @typedef {[unknown, string, string, string]} Mark */

const mostNamed = 5;
/** History keeps this many names of missing sites. */
const mostKeptNames = 20;

/** @typedef {{coverage: {sites: number, expected: number}}} Covered */

/** @param {Covered} answer */
export const isPartial = ({ coverage }) => coverage.sites < coverage.expected;

/** @param {Covered} answer */
const sitesText = ({ coverage }) => `${coverage.sites} of ${counted(coverage.expected, "site")}`;

/** The first few of so many sites. @param {string[]} sites @param {number} count */
export function namesOf(sites, count) {
  const named = sites.slice(0, mostNamed), more = count - named.length;
  return `${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

/** @param {Answer | FlowAnswer} answer */
function missingText({ coverage: { missing, expected, sites } }) {
  return missing.length ? ` Missing: ${namesOf(missing, expected - sites)}.` : "";
}

/** What contexts have done to an answer, none of which is a fault. @param {Answer} answer */
function contextsOf({ metric, coverage: { sites, dormant, contexts } }) {
  const all = contexts.map(({ context, sites: count }) => ({
    tone: "faint", word: `In ${context}`,
    detail: `The tolerance of ${metric} in ${context} applies to ${count === sites ? "every covered site, and so to this answer" : `${count} of ${counted(sites, "covered site")}`}.`,
  }));
  const detail = metric === "direction"
    ? "Traffic has no direction until some site serves a prefix." : `${metric} does not run at ${counted(dormant, "site")}, outside its contexts.`;
  return dormant ? [{ tone: "faint", word: "Dormant", detail }, ...all] : all;
}

/** What the ranges allow for besides their budget, and how surely they hold.
 * @param {Answer | FlowAnswer} answer @returns {Mark[]} */
function allowancesOf({ coverage, confidence, wide_by, overlapping }) {
  const { lag_s } = coverage, samplers = "sampled" in coverage ? ` at ${counted(coverage.sampled, "site")}` : "";
  const causes = wide_by ?? [], sharing = overlapping ?? [], sure = `${+(100 * (confidence ?? 0)).toFixed(4)}% confidence`;
  const overlap = sharing.length
    ? `${namesOf(sharing, sharing.length)} see the same flows. “treeline serves” narrows the ranges.`
    : "The ranges allow for traffic that other sites or exporters may count too.";
  return [
    [causes.includes("overlap") || sharing.length, "faint", "Overlap", overlap],
    [causes.includes("sampling"), "faint", "Sampled", `The ranges allow for sampling${samplers}, and hold with ${sure}.`],
    [causes.includes("loss"), "faint", "Loss", "The ranges allow for traffic that was lost before it was counted."],
    [lag_s, "faint", `${lag_s} s lag`, `Exporters report traffic up to ${lag_s} s after it passed.`],
    [confidence && confidence < 1, "faint", sure, `Each range holds the traffic with ${sure}.`],
  ];
}

/** @param {Mark[]} marks */
const thoseThatApply = marks => marks.filter(([holds]) => holds).map(([, tone, word, detail]) => ({ tone, word, detail }));

/** @param {FlowAnswer} answer */
export function flowCaveats(answer) {
  const { sites, share } = answer.coverage, has = (/** @type {string} */ cause) => answer.wide_by.includes(cause);
  const covered = `The answer covers ${one("ratio", share, -1)} of the sites' time, and more may have passed in the gaps.`;
  return thoseThatApply([
    [sites && share < 1, "warn", "Partial", covered + missingText(answer)],
    [has("steps"), "faint", "Steps", "The times cut through kept rows. Rounder times give narrower ranges."],
    [has("coarse"), "faint", "Coarse", "Some kept rows have been merged, and lack a field that the question reads."],
    [has("keys"), "faint", "Many keys", "Too many keys are of a like size to be sure that these are the largest."],
    ...allowancesOf(answer),
  ]);
}

/** @param {Answer} answer @param {boolean} old */
function caveatsOf(answer, old) {
  const c = answer.coverage;
  /** @type {Mark[]} */
  const all = [
    [old, "bad", "Old", `The latest answer is from ${clock(answer.time)} UTC.`],
    [!c.sites && (c.expected || !c.dormant && !c.unjudged), "bad", "Empty", `No site is covered.${missingText(answer)}`],
    [c.sites && isPartial(answer), "warn", "Partial", `The answer for ${answer.metric} covers only ${sitesText(answer)}.${missingText(answer)}`],
    [c.unjudged, "faint", "Unjudged", `No verdict can be given for ${namesOf(c.unjudged_sites ?? [], c.unjudged ?? 0)}.`],
    [c.warming, "faint", "Warming", `The window is not full yet${c.dormant ? ", or rules may have missed the start of a context," : ""} at ${counted(c.warming, "site")}, so totals are low, and rates have only a lower bound.`],
    [c.sites && !answer.within_tolerance, "faint", "Wide", "The ranges hold, but are wider than the metric's tolerance."],
    [c.late_packets, "faint", "Late", `The window includes ${counted(c.late_packets, "packet")} from an earlier tick.`],
    [answer.confidence === null && c.dropped_packets + c.sampled + c.overlong, "warn", "Estimate",
      "An earlier release gave this answer, and did not allow for its samples, loss or long records."],
    ...allowancesOf(answer),
  ];
  return [...thoseThatApply(all), ...contextsOf(answer)];
}

/** @param {Covered} answer @param {boolean} old */
export function sitesPill(answer, old) {
  return html("span", { class: `pill ${isPartial(answer) || old ? "warn" : answer.coverage.sites ? "good" : "faint"}` }, sitesText(answer));
}

/** @param {Answer} answer */
export const contextNotes = answer => contextsOf(answer).map(({ detail }) => note(detail));

/** The pills, and the names of the missing sites. @param {Answer} answer @param {boolean} old */
export const coverageLine = (answer, old) =>
  html("div", { class: "coverage note" }, pills(answer, old), html("span", { class: "names" }, missingText(answer)));

/** Is the same for answers over the same sites. @param {Answer} answer */
export const coveredOf = ({ coverage: { sites, expected, dormant, missing } }) =>
  `${sites} ${expected} ${dormant} ${missing.slice(0, mostKeptNames)}`;

/** @param {Element} sites @param {ReturnType<thoseThatApply>} caveats */
const pillsOf = (sites, caveats) => html("span", { class: "pills" }, sites,
  caveats.flatMap(({ tone, word, detail }) => [" ", html("span", { class: `pill ${tone}`, title: detail }, word)]));

/** An answer's coverage, and a word for each caveat. @param {Answer} answer @param {boolean} old */
export const pills = (answer, old) => pillsOf(sitesPill(answer, old), caveatsOf(answer, old));

/** @param {FlowAnswer} answer */
export const flowPills = answer => pillsOf(sitesPill(answer, false), flowCaveats(answer));

/** The caveats in full, but for those that come and go and leave the figures true, and one that its pill says. @param {Answer} answer @param {boolean} old */
export function banners(answer, old) {
  return caveatsOf(answer, old).filter(({ word }) => !/^(Wide|Late)$|confidence$/.test(word)).map(({ tone, word, detail }) => banner(tone, word, detail));
}
