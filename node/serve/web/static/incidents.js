// The stored incidents: a timeline with a lane for each kind, and a list in which each opens to its explanation.

import { banner, html, note, table } from "./dom.js";
import { counted, dated, lasting, moment, one, span } from "./format.js";
import { here, linkTo, stamp } from "./place.js";
import { signTable } from "./why.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{from: number, to: number}} Stretch */

const kinds = new Map([
  ["flood", { word: "Flood", tone: "bad" }], ["congestion", { word: "Congestion", tone: "warn" }],
  ["coverage", { word: "Coverage", tone: "faint" }], ["alert", { word: "Alert", tone: "hue-3" }],
]);
const mostContributors = 10;

/** @param {Incident} incident */
const kindOf = ({ kind }) => kinds.get(kind) ?? { word: kind, tone: "faint" };

/** The floods that last. @param {View} view */
export const openFloods = ({ incidents }) => incidents?.incidents.filter(({ kind, ended }) => kind === "flood" && !ended) ?? [];

/** @param {Incident} incident */
export const linkToIncident = ({ id }) => linkTo({ incident: id });

/** @param {Incident} incident */
export const peaksOf = ({ peak }) => peak.filter(({ unit }) => unit !== "severity").map(({ unit, range }) => span(unit, range));

/** @param {View} view @param {number} now */
export function incidents({ incidents: found, trouble }, now) {
  const stale = trouble.incidents && !trouble.answers &&
    banner("warn", "Not up to date", `The incidents could not be read: ${trouble.incidents.message}.`);
  if (!found) return [stale || note("Asking for them.")];
  const stretch = { from: Date.parse(found.since), to: now }, all = found.incidents;
  return [
    stale,
    all.length > 0 && timeline(all, stretch),
    html("ul", { id: "incident-list", "data-key": "list" }, all.map(incident => row(incident, stretch))),
    note(
      !all.length && `None was found since ${dated(stretch.from)} UTC. `,
      found.left_out > 0 && `${counted(found.left_out, "earlier one")} had no room here; “treeline incidents” lists more. `,
      found.unheard_sites > 0 && `${counted(found.unheard_sites, "site")} could not be asked, and may keep more.`),
  ];
}

/** It begins with the earliest incident, so that a few recent ones are not a dot. @param {Incident[]} all @param {Stretch} stretch */
function timeline(all, { from: since, to }) {
  const earliest = Math.min(to - 60_000, ...all.map(({ began }) => Date.parse(began)));
  const from = Math.max(since, earliest - (to - earliest) / 20);
  const percent = (/** @type {number} */ time) => 100 * Math.max(0, time - from) / (to - from);
  /** @param {Incident} incident */
  const bar = incident => {
    const left = percent(Date.parse(incident.began)), right = incident.ended ? percent(Date.parse(incident.ended)) : 100;
    const link = html("a", { href: linkToIncident(incident), title: incident.summary, tabindex: -1, "data-key": incident.id });
    link.style.right = `${Math.max(0, 100 - right)}%`;
    link.style.width = `${right - left}%`;
    return link;
  };
  const lanes = [...kinds].flatMap(([kind, { word, tone }]) => [
    html("span", { class: "note" }, word),
    html("div", { class: `lane ${tone}` }, all.filter(incident => incident.kind === kind).map(bar)),
  ]);
  const times = [from, (from + to) / 2, to].map(time => html("span", {}, moment(time, { from, to })));
  // The list beneath says all of it in words.
  return html("div", { class: "timeline", "aria-hidden": "true", "data-key": "timeline" },
    lanes, html("div", { class: "axis note" }, times));
}

/** @param {Incident} incident */
function lengthOf({ began, ended, end_unseen, beginning_unseen }) {
  if (!ended) return html("span", { class: "pill bad" }, "going on");
  const length = lasting(Date.parse(ended) - Date.parse(began));
  return html("span", { class: "note" }, end_unseen || beginning_unseen ? `at least ${length}` : length);
}

/** @param {Incident} incident @param {Stretch} stretch */
function row(incident, { to }) {
  const isOpen = here().incident === incident.id, { word, tone } = kindOf(incident), began = Date.parse(incident.began);
  const toggle = { href: linkTo({ incident: isOpen ? undefined : incident.id }), "aria-expanded": String(isOpen) };
  return html("li", { "data-key": incident.id, class: tone },
    html("time", { class: "note" }, moment(began, { from: began, to })),
    html("strong", { class: "toned" }, word),
    html("a", toggle, incident.summary),
    lengthOf(incident),
    isOpen && details(incident));
}

/** @param {string} heading @param {Contributor[]} all */
function contributors(heading, all) {
  const rows = all.slice(0, mostContributors).map(({ name, unit, rate, share }) =>
    [name, rate ? span(unit, rate) : share ? one("ratio", share) : ""]);
  return rows.length > 0 && html("div", {},
    table([[heading, "key"], ["", "figure"]], rows, { class: "hitters" }),
    all.length > rows.length && note(`And ${all.length - rows.length} more.`));
}

/** @param {Incident} incident */
function details(incident) {
  const { kind, zone, link, explanation, where, signs, sites, sources, suffering, withheld, raised } = incident;
  const worst = peaksOf(incident), time = stamp(Date.parse(incident.peak[0]?.time ?? raised));
  return html("div", { class: "incident" },
    explanation && html("p", {}, explanation),
    where && html("pre", {}, where),
    note(`Raised at ${dated(Date.parse(raised))} UTC.`, worst.length > 0 && ` Peak: ${worst.join(", ")}.`,
      incident.end_unseen && " Nobody saw it end.", withheld && " More is shown to a token that may ask."),
    html("div", { class: "parts" },
      signs.length > 0 && html("div", {}, signTable(signs)),
      contributors(kind === "flood" ? "Enters by" : "Sites", sites),
      contributors(kind === "flood" ? "Main sources" : "Filled it", sources),
      contributors("Suffered most", suffering.map(name => ({ name })))),
    html("nav", { class: "choices" },
      html("a", { href: `#${link.split("#")[1] ?? ""}` }, "Explore its flows"),
      html("a", { href: linkTo({ zone, at: time, incident: undefined }) }, "The charts at its peak")));
}
