// The ways in which an answer is less than whole, in the words that the commands use.

import { banner, html, note } from "./dom.js";
import { clock, counted } from "./format.js";

const mostNamed = 5;
/** History keeps this many names of missing sites. */
const mostKeptNames = 20;

/** @param {{coverage: Coverage}} answer */
export const isPartial = ({ coverage }) => coverage.sites < coverage.expected;

/** @param {{coverage: Coverage}} answer */
const sitesText = ({ coverage }) => `${coverage.sites} of ${counted(coverage.expected, "site")}`;

/** @param {Answer} answer */
function missingText({ coverage }) {
  const named = coverage.missing.slice(0, mostNamed), more = coverage.expected - coverage.sites - named.length;
  return named.length ? ` Missing: ${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}.` : "";
}

/** What contexts have done to an answer, none of which is a fault. @param {Answer} answer */
function contextsOf({ metric, coverage: { sites, dormant, contexts } }) {
  const all = contexts.map(({ context, sites: count }) => ({
    tone: "faint", word: `In ${context}`,
    detail: `The tolerance of ${metric} in ${context} applies to ${count === sites ? "every covered site, and so to this answer" : `${count} of ${counted(sites, "covered site")}`}.`,
  }));
  return dormant ? [{ tone: "faint", word: "Dormant", detail: `${metric} does not run at ${counted(dormant, "site")}, outside its contexts.` }, ...all] : all;
}

/** @param {Answer} answer @param {boolean} old */
function caveatsOf(answer, old) {
  const c = answer.coverage;
  /** @type {[unknown, string, string, string][]} */
  const all = [
    [old, "bad", "Old", `The latest answer is from ${clock(answer.time)} UTC.`],
    [!c.sites && (c.expected || !c.dormant), "bad", "Empty", `No site is covered.${missingText(answer)}`],
    [c.sites && isPartial(answer), "warn", "Partial", `The answer for ${answer.metric} covers only ${sitesText(answer)}.${missingText(answer)}`],
    [c.warming, "faint", "Warming", `The window is not full yet${c.dormant ? ", or rules may have missed the start of a context," : ""} at ${counted(c.warming, "site")}, so counts and rates are low.`],
    [c.sites && !answer.within_tolerance, "faint", "Wide", "The ranges hold, but are wider than the metric's tolerance."],
    [c.late_packets, "faint", "Late", `The window includes ${counted(c.late_packets, "packet")} from an earlier tick.`],
    [c.dropped_packets, "warn", "Dropped", `At least ${counted(c.dropped_packets, "packet")} of the window could not be counted.`],
    [c.sampled, "faint", "Sampled", `The counts of ${counted(c.sampled, "site")} are estimates, scaled up from samples.`],
    [c.overlong, "faint", "Overlong", `Flow records at ${counted(c.overlong, "site")} span more than the window, and count whole in it.`],
  ];
  return [...all.filter(([holds]) => holds).map(([, tone, word, detail]) => ({ tone, word, detail })), ...contextsOf(answer)];
}

/** @param {{coverage: Coverage}} answer @param {boolean} old */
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
  [sites, expected, dormant, ...missing.slice(0, mostKeptNames)].join(" ");

/** An answer's coverage, and a word for each caveat. @param {Answer} answer @param {boolean} old */
export function pills(answer, old) {
  return html("span", { class: "pills" },
    sitesPill(answer, old),
    caveatsOf(answer, old).flatMap(({ tone, word, detail }) =>
      [" ", html("span", { class: `pill ${tone}`, title: detail }, word)]));
}

/** The caveats in full, but for those that come and go and leave the figures true. @param {Answer} answer @param {boolean} old */
export function banners(answer, old) {
  return caveatsOf(answer, old).filter(({ word }) => word !== "Wide" && word !== "Late").map(({ tone, word, detail }) => banner(tone, word, detail));
}
