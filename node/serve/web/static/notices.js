// The banners under the headline, the most urgent first. They share a box of one height, so none moves the page.

import { banners } from "./coverage.js";
import { banner, html } from "./dom.js";
import { counted } from "./format.js";
import { linkToIncident, openFloods, peaksOf } from "./incidents.js";
import { now, Refusal } from "./node.js";
import { here, linkTo, periods } from "./place.js";
import { unheardText } from "./sight.js";
import { areasOf, byRank, sitesOf, tally } from "./states.js";
import { linkToWhy, raisedSigns } from "./why.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./states.js").Site} Site */

/** Past these, the worst are shown and the rest are counted. */
const mostRaised = 8, mostNamed = 4;

const whyMissing = new Map([
  ["down", "Gossip has lost the node."],
  ["left", "The node was stopped cleanly."],
  ["revoked", "The site has been shut out, and needs a new invitation."],
  ["unreachable", "The node is up, but nobody can connect to it, or its reports do not arrive."],
  ["late", "Reports arrive after their ticks have settled."],
  ["clock skew", "The node's clock is over half a second from its peers'."],
  ["old release", "The node runs an earlier release, whose numbers do not add up with these. Upgrade it."],
  ["other spec", "The node measures something else, such as over another window."],
  ["no data", "The node reports that it does not know."],
  ["missing", "The answer does not cover it. The reason is not known yet."],
]);

/** Why the page as a whole is not live, if so. @param {View} view */
export function trouble({ trouble: { answers: lost } }) {
  if (lost instanceof Refusal) {
    return banner("bad", "Not live", `${lost.message}. `, html("a", { href: "#" }, "Back to all sites"));
  }
  return lost &&
    banner("bad", "Not live", "The node does not answer. The page keeps trying; any other node serves it too.");
}

/** @param {View} view */
export function notices(view) {
  const all = sitesOf(view), series = view.series("traffic"), answer = series.latest;
  const raised = all.filter(site => site.state === "congested" || site.state === "warning").sort(byRank);
  const absences = Map.groupBy(all.filter(site => site.absence), site => site.absence);
  const areas = Map.groupBy(areasOf(view), ({ site }) => site);
  const shown = [
    ...aboutLink(view),
    ...openFloods(view).slice(0, mostRaised).map(flood),
    ...raised.slice(0, mostRaised).map(site => congestion(site, view.statuses.get(site.name))),
    raised.length > mostRaised && banner("warn", "More", `And ${raised.length - mostRaised} more with a raised sign.`),
    ...[...areas].slice(0, mostRaised).map(([site, raised]) => raisedAreas(site, raised)),
    areas.size > mostRaised && banner("warn", "More areas", `And areas of ${counted(areas.size - mostRaised, "more site")}.`),
    ...answer ? banners(answer, series.isOld(now())) : [],
    ...[...absences].map(([why, missing]) => absence(why, missing, view)),
    ...aboutHistory(view),
  ].filter(Boolean);
  if (shown.length || !answer) return shown;
  const covered = counted(answer.coverage.sites, "site");
  return [banner("calm", "Whole", `The answer for traffic covers ${covered}, and none is missing.`)];
}

/** What the address asks for, and the page cannot do. @param {View} view */
function aboutLink({ pin }) {
  const { strangeSince, since } = here(), known = [...periods.keys()].join(", ");
  return [
    pin?.mistake && banner("bad", "Bad time", `The link's time cannot be shown: ${pin.mistake.message}.`),
    strangeSince &&
      banner("warn", "Bad period", `The page looks back ${since}, since “${strangeSince}” is none of ${known}.`),
  ];
}

/** @param {View} view */
function aboutHistory({ trouble: { past, pin }, backdrop }) {
  const failure = pin ?? past, unheard = Math.max(0, ...backdrop.unheard.values());
  if (failure) return [banner("warn", "History", `It could not be read: ${failure.message}.`)];
  return [unheard > 0 && banner("faint", "History", unheardText(unheard))];
}

/** @param {Site} site */
const link = ({ name }) => html("a", { href: linkTo({ zone: name }), "data-key": name }, name);

/** @param {Site} site @param {Status | undefined} status */
function congestion(site, status) {
  const raised = raisedSigns(status?.congestion?.signs ?? []);
  const reasons = raised.length ? raised.join("; ") : "Its node has not given the signs yet";
  return html("p", { class: `banner reason ${site.tone}`, "data-key": `site ${site.name}` },
    html("strong", {}, site.state), " ", html("a", { href: linkToWhy(site.name) }, site.name), ` ${reasons}.`);
}

/** @param {string} site @param {import("./states.js").Area[]} areas the worst first */
function raisedAreas(site, areas) {
  const named = areas.slice(0, mostNamed).map(({ area }) => html("a", { href: linkToWhy(site, area), "data-key": area }, area));
  return html("p", { class: `banner reason ${areas[0].tone}`, "data-key": `areas ${site}` },
    html("strong", {}, areas.length > 1 ? "Areas" : "Area"), " ", named.flatMap(link => [link, " "]),
    areas.length > mostNamed && `and ${areas.length - mostNamed} more `, `at ${site}: ${tally(areas)}.`);
}

/** @param {Incident} incident */
function flood(incident) {
  return html("p", { class: "banner reason bad", "data-key": `flood ${incident.id}` },
    html("strong", {}, "Flood"), " ", html("a", { href: linkToIncident(incident) }, incident.target),
    ` ${incident.vector ?? "Its kind is not known yet"}; at its peak ${peaksOf(incident).join(" and ")}.`);
}

/** The sites that are missing for one reason. @param {string} why @param {Site[]} missing @param {View} view */
function absence(why, missing, { statuses }) {
  const named = missing.slice(0, mostNamed);
  const problemOf = (/** @type {Site} */ { name }) => statuses.get(name)?.input?.problem;
  return html("p", { class: "banner reason warn", "data-key": `absence ${why}` },
    html("strong", {}, why), " ", named.flatMap(site => [link(site), " "]),
    missing.length > mostNamed && `and ${missing.length - mostNamed} more. `,
    whyMissing.get(why),
    named.filter(problemOf).map(site => ` ${site.name}: ${problemOf(site)}`));
}
