// The zones and sites, with their states.

import { html, note } from "./dom.js";
import { counted } from "./format.js";
import { linkTo, partsOf } from "./place.js";
import { areasOf, byRank, sitesOf, tally } from "./states.js";
import { linkToWhy, signTable } from "./why.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./states.js").Site} Site */

/** Past these, the worst are shown and the rest are counted. */
const mostZones = 48, mostTiles = 16, mostAreaTiles = 5, mostTilesAlone = 256;

/** @param {View} view */
export function sites(view) {
  const all = sitesOf(view);
  return [
    html("div", {}, all[0]?.name === view.zone ? details(view) : zones(all)),
    ...areaTiles(view),
    view.trouble.sites && !view.trouble.answers && note(`This list is not up to date: ${view.trouble.sites.message}`),
  ];
}

/** Keeps the worst, in the order of their names. @template {{name: string, rank: number}} T @param {T[]} items @param {number} most */
function worst(items, most) {
  const kept = new Set(items.toSorted(byRank).slice(0, most));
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

/** @param {string} name @param {string} href @param {Pick<Site, "tone" | "mark" | "state">} look */
function tile(name, href, { tone, mark, state }) {
  return html("li", { "data-key": href },
    html("a", { class: `tile ${tone}`, href }, name, " ",
      html("span", { class: "toned" }, html("span", { "aria-hidden": "true" }, `${mark} `), state)));
}

/** @param {View} view */
function areaTiles(view) {
  const groups = [...Map.groupBy(areasOf(view), ({ site }) => site)];
  const most = groups[0]?.[0] === view.zone ? mostTilesAlone : mostAreaTiles;
  return groups.map(([site, areas]) => html("div", { class: "zone", "data-key": `areas ${site}` },
    html("h3", {}, `Raised areas at ${site}`),
    html("ul", { class: "tiles areas" }, areas.slice(0, most).map(area => tile(area.area, linkToWhy(site, area.area), area)),
      areas.length > most && html("li", { class: "note" }, `and ${areas.length - most} more`))));
}

/** @param {string} name @param {Site[]} members @param {number} most */
function zone(name, members, most) {
  const tiles = worst(members, most).map(site => tile(
    name === "/" ? site.name : site.name.slice(name.length + 1), linkTo({ zone: site.name }),
    { ...site, tone: site.absence ? `${site.tone} missing` : site.tone, state: site.state === "missing" ? site.absence : site.state }));
  return html("div", { class: "zone", "data-key": name },
    html("div", { class: "title" }, html("h3", {}, html("a", { href: linkTo({ zone: name }) }, name)), note(tally(members))),
    html("ul", { class: "tiles" }, tiles, members.length > most && html("li", { class: "note" }, `and ${members.length - most} more`)));
}

/** @param {View} view */
function details({ statuses, zone }) {
  const status = statuses.get(zone);
  if (!status?.congestion || !status.input) return [note("The site's node has not given its status.")];
  const { source, state, problem } = status.input, { signs, advice, areas } = status.congestion;
  return [
    signTable(signs),
    ...advice.map(text => note(`What would help: ${text}.`)),
    areas && note(`${counted(areas.count, "area")}, by ${areas.by}.`, areas.merged && " The quietest are judged together."),
    note(source === null ? "The node has no input." : `Input: ${source} (${state})${problem ? `: ${problem}` : ""}`),
    note(html("a", { href: linkToWhy(zone) }, "Who suffers, and who fills it")),
  ];
}
