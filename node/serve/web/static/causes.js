// What rose in the explorer's period, against the time before.

import { namesOf } from "./coverage.js";
import { banner, html, note, table } from "./dom.js";
import { moment, one, span } from "./format.js";
import { nextKeys } from "./next.js";
import { linkToAsk } from "./question.js";

/** @typedef {import("./inquiry.js").Inquiry} Inquiry */

/** Offers the search, or gives what came of it. @param {Inquiry} inquiry */
export function causes({ question, explanation, unexplained }) {
  const title = html("h2", {}, "What changed");
  if (!question.explains) {
    const offer = html("a", { href: linkToAsk({ ...question, explains: true }) }, "Compare with the time before");
    return [html("div", { class: "title" }, title, html("nav", { class: "choices" }, offer))];
  }
  const heading = html("div", { class: "title" }, title);
  if (unexplained) return [heading, banner("bad", "No answer", `${unexplained.message}.`)];
  if (!explanation) return [heading, note("Comparing the sites' flows with those of the time before.")];
  return [heading, ...found(question, explanation)];
}

/** @param {import("./question.js").Question} question @param {Explanation} explanation */
function found(question, { causes, compared, uncompared, before, during, rate_unit }) {
  const period = { from: Date.parse(before.since), to: Date.parse(during.until) };
  const then = `${moment(before.since, period)} to ${moment(before.until, period)} UTC`;
  if (!compared) return [banner("warn", "Not compared", `No site covers enough of both this period and ${then}.`)];
  const rows = causes.map(cause => {
    const next = { ...question, where: "", filters: [cause.where], zone: cause.site ?? question.zone, explains: false };
    return [
      html("a", { href: linkToAsk({ ...next, by: nextKeys(next) }) }, cause.where, cause.site && ` at ${cause.site}`),
      span(rate_unit, cause.during?.rate), span(rate_unit, cause.before?.rate), `about ${one("ratio", cause.share)}`,
    ];
  });
  /** @type {[string, string][]} */
  const columns = [["Cause", "key"], ["During", "figure"], ["Before", "figure"], ["Of the rise", "figure"]];
  return [
    rows.length > 0 && table(columns, rows, { class: "hitters stacks" }, causes.map(({ where, site }) => `${site} ${where}`)),
    note(rows.length ? `Against ${then}.` : `No kind of traffic rose more than the rest, against ${then}.`,
      uncompared.length > 0 && ` Left out, as they cover too little of that time: ${namesOf(uncompared, uncompared.length)}.`),
  ];
}
