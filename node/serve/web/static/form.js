// The explorer's controls. They only change the address, and show what it says.

import { byId, html, show } from "./dom.js";
import { offers } from "./next.js";
import { partsOf, periods, timeOf } from "./place.js";
import { asked, linkToAsk, readTime } from "./question.js";

/** @typedef {import("./question.js").Question} Question */
/** @typedef {import("./inquiry.js").Inquiry} Inquiry */

const control = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (byId(`ask-${name}`));
const keyControls = [1, 2, 3, 4].map(i => control(`by-${i}`));
const typedControls = { where: control("where"), since: control("since"), until: control("until"), keyFile: control("key-file") };
const lookBacks = ["5m", ...periods.keys()];

/** @param {string} value @param {string} text @param {boolean} isTaken */
const option = (value, text = value, isTaken = false) =>
  html("option", { value, "data-key": value, ...isTaken && { disabled: "" } }, text);

/** @param {HTMLInputElement} select @param {Element[]} options @param {string} chosen */
function choose(select, options, chosen) {
  const isListed = options.some(listed => listed.getAttribute("value") === chosen);
  show(select.id, options, !isListed && option(chosen));
  select.value = chosen;
}

/** Every zone and site, each after the zone that holds it. @param {RosterSite[]} roster */
function zonesOf(roster) {
  const paths = roster.map(({ site }) => site).sort().map(partsOf);
  return [...new Set(paths.flatMap(parts => parts.map((_, depth) => parts.slice(0, depth + 1).join("/"))))];
}

/** @param {Inquiry} inquiry */
export function drawForm({ question, vocabulary, roster = [], takesKeyFile }) {
  const { values = [], fields = [] } = vocabulary ?? {}, { by, filters } = question;
  const allValues = [...values, ...fields.map(field => `distinct:${field}`)];
  choose(control("value"), allValues.map(value => option(value)), question.value);
  choose(control("zone"), [option("/", "All sites"), ...zonesOf(roster).map(zone => option(zone))], question.zone);
  show("ask-last", lookBacks.map(since => html("a", { href: linkToAsk({ ...question, since, until: "" }) }, since)));
  for (const [i, select] of keyControls.entries()) {
    const options = ["site", ...fields].map(field => option(field, field, field !== by[i] && by.includes(field)));
    choose(select, [option("", by[i] ? "Remove" : "Add a key"), ...options], by[i] ?? "");
    select.hidden = i > by.length;
  }
  byId("ask-file").hidden = !takesKeyFile;
  show("ask-filters", filters.map(filter => html("a", {
    class: "chip", "data-key": filter, "aria-label": `Remove the filter ${filter}`, title: "Remove this filter",
    href: linkToAsk({ ...question, filters: filters.filter(other => other !== filter) }),
  }, filter, html("span", { "aria-hidden": "true" }, "×"))));
  show("ask-offers", offers(question).map(field => html("a", {
    "data-key": field, href: linkToAsk({ ...question, by: [field] }), ...by.join() === field && { "aria-current": "true" },
  }, field)));
}

/** Puts a question in the fields that are typed in, but for one that has been edited since.
 * @param {Question} question @param {boolean} overwrites edits too */
export function fillForm(question, overwrites) {
  const readable = (/** @type {string} */ time) => timeOf(time) ? time.replace("T", " ").replace("Z", "") : time;
  const texts = { ...question, since: readable(question.since), until: readable(question.until) };
  for (const [name, input] of Object.entries(typedControls)) {
    const text = texts[/** @type {keyof typedControls} */ (name)];
    if (overwrites || input.value === input.defaultValue) input.value = text;
    input.defaultValue = text;
  }
}

/** @param {() => void} again asks the question in the address once more */
export function followForm(again) {
  /** @param {Partial<Question>} change */
  const ask = change => {
    const typed = Object.entries(typedControls).map(([name, input]) => [name, input.value.trim()]);
    const before = asked(), after = { ...before, ...Object.fromEntries(typed), ...change };
    const meaning = (/** @type {Question} */ q) =>
      linkToAsk({ ...q, since: `${readTime(q.since) || q.since}`, until: `${readTime(q.until) || q.until}` });
    if (meaning(after) !== meaning(before)) history.pushState(null, "", linkToAsk(after));
    again();
  };
  byId("ask").addEventListener("submit", event => {
    event.preventDefault();
    ask({});
  });
  control("value").addEventListener("change", () => ask({ value: control("value").value }));
  control("zone").addEventListener("change", () => ask({ zone: control("zone").value }));
  for (const select of keyControls) {
    select.addEventListener("change", () => ask({ by: keyControls.map(({ value }) => value).filter(Boolean) }));
  }
}
