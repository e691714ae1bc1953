// The zones and sites, with their states.

import { html, note, table } from "./dom.js";
import { counted, one } from "./format.js";
import { linkTo, partsOf } from "./place.js";
import { byRank, sitesOf, tally } from "./states.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./states.js").Site} Site */

/** Past these, the worst are shown and the rest are counted. */
const mostZones = 48, mostTiles = 16, mostTilesAlone = 256;

const signNames = new Map([["rtt", "RTT"], ["fin_no_ack", "FIN-No-ACK"], ["retransmits", "Retransmissions"]]);

/** @param {string} name */
export const signName = name => signNames.get(name) ?? name;

/** @param {View} view */
export function sites(view) {
  const all = sitesOf(view);
  return [
    html("div", {}, all[0]?.name === view.zone ? details(view.statuses.get(view.zone)) : zones(all)),
    view.trouble.sites && !view.trouble.answers && note(`This list is not up to date: ${view.trouble.sites.message}`),
  ];
}

/** Keeps the worst, in the order of their names. @template {{name: string, rank: number}} T @param {T[]} items @param {number} most */
function worst(items, most) {
  const kept = new Set(items.toSorted((a, b) => a.rank - b.rank).slice(0, most));
  return items.filter(item => kept.has(item));
}

/** Groups the sites at the first level where their names part. @param {Site[]} all */
function zones(all) {
  if (!all.length) return [];
  const first = partsOf(all[0].name);
  let depth = 0;
  while (depth < first.length - 1 && all.every(site => partsOf(site.name)[depth] === first[depth])) depth++;
  const byZone = Map.groupBy(all, site => partsOf(site.name).slice(0, -1).slice(0, depth + 1).join("/") || "/");
  const groups = [...byZone].map(([name, members]) => ({ name, members, rank: members.toSorted(byRank)[0].rank }));
  return [
    ...worst(groups, mostZones).map(({ name, members }) => zone(name, members, groups.length > 1 ? mostTiles : mostTilesAlone)),
    groups.length > mostZones && note(`And ${counted(groups.length - mostZones, "more zone")}, none of them worse.`),
  ];
}

/** @param {string} name @param {Site[]} members @param {number} most */
function zone(name, members, most) {
  const tiles = worst(members, most).map(site => html("li", { "data-key": site.name },
    html("a", { class: `tile ${site.tone}${site.absence ? " missing" : ""}`, href: linkTo({ zone: site.name }) },
      name === "/" ? site.name : site.name.slice(name.length + 1), " ",
      html("span", { class: "toned" }, html("span", { "aria-hidden": "true" }, `${site.mark} `), site.state === "missing" ? site.absence : site.state))));
  return html("div", { class: "zone", "data-key": name },
    html("div", { class: "title" }, html("h3", {}, html("a", { href: linkTo({ zone: name }) }, name)), note(tally(members))),
    html("ul", { class: "tiles" }, tiles, members.length > most && html("li", { class: "note" }, `and ${members.length - most} more`)));
}

/** @param {Status | undefined} status */
function details(status) {
  if (!status?.congestion || !status.input) return [note("The site's node has not given its status.")];
  const { source, state, problem } = status.input;
  const rows = status.congestion.signs.map(({ name, unit, value, baseline, samples, raised }) => [
    [signName(name), " ", raised && html("span", { class: "pill bad" }, "raised")],
    one(unit, value), one(unit, baseline), one("count", samples),
  ]);
  return [
    table([["Sign", ""], ["Now", "figure"], ["Baseline", "figure"], ["Samples", "figure"]], rows, { class: "stacks" }),
    note(source === null ? "The node has no input." : `Input: ${source} (${state})${problem ? `: ${problem}` : ""}`),
  ];
}
