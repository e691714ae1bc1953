// The top of the page: where this is, how it stands, and its traffic and signs.

import { asRate, asValue, chart, markOf } from "./chart.js";
import { pills } from "./coverage.js";
import { html } from "./dom.js";
import { counted, span } from "./format.js";
import { openFloods } from "./incidents.js";
import { now } from "./node.js";
import { partsOf } from "./place.js";
import { sightOf } from "./sight.js";
import { areasOf, lookOf, tally, worstFirst } from "./states.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./chart.js").Period} Period */
/** @typedef {import("./chart.js").Measure} Measure */

/** @param {string} zone @param {(zone: string) => string} link */
export function path(zone, link) {
  const parts = partsOf(zone);
  return ["All sites", ...parts].flatMap((name, depth) => [
    depth > 0 && html("span", { class: "note", "aria-hidden": "true" }, "/"),
    html("a", { href: link(parts.slice(0, depth).join("/") || "/"), ...(depth === parts.length && { "aria-current": "page" }) }, name),
  ]);
}

/** @param {import("./states.js").Area[]} areas the worst first */
function areasText(areas) {
  const [{ site, area, state }] = areas, alike = areas.filter(other => other.state === state);
  const place = alike.every(other => other.site === site) ? ` at ${site}` : "";
  const subject = alike.length > 1 ? `${alike.length} areas${place} are` : `${area}${place} is`;
  return `${subject} ${state === "warning" ? "showing a sign of congestion" : state}`;
}

/** The zone in one line, which claims calm only for the sites that show it, and agrees with the coverage beside it.
 * @param {View} view */
export function headline(view) {
  const sites = worstFirst(view), worst = sites[0], series = view.series("traffic"), coverage = series.latest?.coverage;
  const unsure = (/** @type {string} */ text) => ({ tone: "faint", mark: "○", text });
  if (series.isOld(now())) return unsure("No fresh answer");
  if (!worst || !coverage) return unsure("Waiting for the node");
  const floods = openFloods(view), areas = areasOf(view);
  if (floods.length && worst.state !== "congested") {
    return { ...lookOf("congested"), text: floods.length > 1 ? `${floods.length} floods go on` : `A flood at ${floods[0].target}` };
  }
  if (areas[0]?.rank < worst.rank) return { ...areas[0], text: areasText(areas) };
  const alike = worst.state === "missing"
    ? coverage.expected - coverage.sites : sites.filter(site => site.state === worst.state).length;
  const subject = alike > 1 ? `${counted(alike, "site")} are` : `${worst.name} is`;
  if (worst.state === "congested" || worst.state === "missing") return { ...worst, text: `${subject} ${worst.state}` };
  if (worst.state === "warning") return { ...worst, text: `${subject} showing a sign of congestion` };
  if (sites.length !== coverage.sites) return unsure("Waiting for the list of sites");
  if (worst.state === "normal") return { ...worst, text: `${alike > 1 ? "All " : ""}${subject} normal` };
  return { ...worst, text: sites.length > 1 ? tally(sites) : `${worst.name}: ${worst.state}` };
}

/** @param {View} view @param {Period} period */
export function verdict(view, period) {
  const { tone, mark, text } = headline(view), series = view.series("traffic"), answer = series.latest;
  return [
    html("h1", {}, html("span", { class: `toned ${tone}`, "aria-hidden": "true" }, `${mark} `), text),
    answer && pills(answer, series.isOld(period.now)),
  ];
}

/** @param {Answer} answer @param {string} name */
const valueText = (answer, name) => span(answer.units[name], answer.values[name]);

/** @type {Record<string, Measure>} */
const measures = {
  traffic: {
    title: "Traffic", ...asRate("bytes"),
    detail: a => [a.rates.packets && span("packets/s", a.rates.packets), asRate("bytes").detail(a)].filter(Boolean).join("\n"),
  },
  rtt: { title: "Handshake RTT", ...asValue("mean_ms"), detail: a => `mean; p95 ${valueText(a, "p95_ms")}` },
  fin_no_ack: { title: "FIN-No-ACK", ...asValue("ratio"), detail: a => `sessions: ${valueText(a, "ended")}` },
  retransmits: { title: "Retransmissions", ...asValue("ratio"), detail: a => `segments: ${valueText(a, "sent")}` },
};

/** One key of the metric of directions, which lies under the floor if it is not listed.
 * @param {string} key @param {string} title @param {string} meaning @returns {Measure} */
const way = (key, title, meaning) => ({
  title, key, unit: asRate("bytes").unit, detail: () => meaning,
  reach: ({ keys }) => ({ most: markOf(keys.find(peak => peak.key === key), "rate") }),
  of: a => a.rates.bytes && (a.top?.find(k => k.key === key)?.rate ?? { lo: 0, hi: a.floor_rate ?? null }),
});

const ways = [way("in", "In", "to served prefixes, from outside"), way("out", "Out", "from served prefixes, to outside")];

/** In and out are shown once some site serves a prefix. @param {View} view @param {Period} period */
export function signs(view, period) {
  const card = (/** @type {string} */ metric, /** @type {Measure} */ measure) =>
    chart(sightOf(view, metric, period), measure, period, "card");
  const isDirected = view.series("direction").points.some(({ answer }) => answer.coverage.sites > 0);
  return [
    ...Object.entries(measures).map(([metric, measure]) => card(metric, measure)),
    ...(isDirected ? ways.map(measure => card("direction", measure)) : []),
  ];
}
