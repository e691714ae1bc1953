// The zones and sites, with their states and the reasons for them.

import { html, note, table } from "./dom.js";
import { counted, one, unitOfSign } from "./format.js";
import { linkTo, partsOf } from "./place.js";
import { byRank, sitesOf, tally } from "./states.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./states.js").Site} Site */

/** Past these, the worst are shown and the rest are counted. */
const mostReasons = 8, mostNamed = 4, mostZones = 48, mostTiles = 16, mostTilesAlone = 256;

const signNames = new Map([["rtt", "RTT"], ["fin_no_ack", "FIN-No-ACK"], ["retransmits", "Retransmissions"]]);

const whyMissing = new Map([
  ["down", "Gossip has lost the node."],
  ["left", "The node was stopped cleanly."],
  ["unreachable", "The node gossips, but its reports do not arrive."],
  ["late", "Reports arrive after their ticks have settled."],
  ["clock skew", "The node's clock is over half a second from its peers'."],
  ["other spec", "The node measures something else, such as over another window."],
  ["no data", "The node reports that it does not know."],
]);

/** @param {View} view */
export function sites(view) {
  const all = sitesOf(view), raised = all.filter(site => site.state === "congested" || site.state === "warning").sort(byRank);
  return [
    html("ul", { class: "reasons" },
      view.trouble.sites && html("li", { class: "note" }, `This list is not up to date: ${view.trouble.sites.message}`),
      raised.slice(0, mostReasons).map(site => congestion(site, view.statuses.get(site.name))),
      raised.length > mostReasons && html("li", { class: "note" }, `And ${raised.length - mostReasons} more.`),
      [...Map.groupBy(all, site => site.absence)].map(([why, missing]) => why && absence(why, missing, view))),
    html("div", {}, all[0]?.name === view.zone ? details(view.statuses.get(view.zone)) : zones(all)),
  ];
}

/** @param {Site} site */
const link = ({ name }) => html("a", { href: linkTo({ zone: name }) }, name);

/** @param {Site} site @param {Status | undefined} status */
function congestion(site, status) {
  const raised = status?.congestion?.signs.filter(sign => sign.raised).map(({ name, value, baseline }) =>
    html("div", {}, `${signNames.get(name) ?? name} ${one(unitOfSign(name), value)}, against ${one(unitOfSign(name), baseline)} in calm time`));
  return html("li", { class: `banner ${site.tone}` }, html("strong", {}, site.state), " ", link(site),
    raised?.length ? raised : html("div", {}, "Its node has not given the signs yet."));
}

/** The sites that are missing for one reason. @param {string} why @param {Site[]} missing @param {View} view */
function absence(why, missing, { statuses }) {
  const named = missing.slice(0, mostNamed);
  return html("li", { class: "banner warn" }, html("strong", {}, why), " ", named.flatMap(site => [link(site), " "]),
    missing.length > mostNamed && `and ${missing.length - mostNamed} more`,
    html("div", {}, whyMissing.get(why)),
    named.map(({ name }) => statuses.get(name)?.input?.problem).map((problem, i) => problem && html("div", {}, `${named[i].name}: ${problem}`)));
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
  const tiles = worst(members, most).map(site => html("li", {},
    html("a", { class: `tile ${site.tone}${site.absence ? " missing" : ""}`, href: linkTo({ zone: site.name }) },
      name === "/" ? site.name : site.name.slice(name.length + 1), " ",
      html("span", { class: "toned" }, html("span", { "aria-hidden": "true" }, `${site.mark} `), site.state === "missing" ? site.absence : site.state))));
  return html("div", { class: "zone" },
    html("div", { class: "title" }, html("h3", {}, html("a", { href: linkTo({ zone: name }) }, name)), note(tally(members))),
    html("ul", { class: "tiles" }, tiles, members.length > most && html("li", { class: "note" }, `and ${members.length - most} more`)));
}

/** @param {Status | undefined} status */
function details(status) {
  if (!status?.congestion || !status.input) return [note("The site's node has not given its status.")];
  const { source, state, problem } = status.input;
  const rows = status.congestion.signs.map(({ name, value, baseline, samples, raised }) => [
    [signNames.get(name) ?? name, " ", raised && html("span", { class: "pill bad" }, "raised")],
    one(unitOfSign(name), value), one(unitOfSign(name), baseline), one("count", samples),
  ]);
  return [
    html("div", { class: "scrolls" }, table([["Sign", ""], ["Now", "figure"], ["Baseline", "figure"], ["Samples", "figure"]], rows)),
    note(source === null ? "The node has no input." : `Input: ${source} (${state})${problem ? `: ${problem}` : ""}`),
  ];
}
