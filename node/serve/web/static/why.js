// Why a site or an area is in its state: its signs, who suffers, and who fills it.

import { banner, html, note, table } from "./dom.js";
import { clock, counted, one } from "./format.js";
import { linkTo } from "./place.js";
import { linkToAsk } from "./question.js";
import { lookOf, wordFor } from "./states.js";

/** @typedef {import("./view.js").View} View */

const signNames = new Map([
  ["rtt", "RTT"], ["fin_no_ack", "FIN-No-ACK"], ["retransmits", "Retransmissions"], ["delay", "Delay"],
  ["quic_rtt", "QUIC RTT"], ["utilisation_down", "Utilisation down"], ["utilisation_up", "Utilisation up"],
]);

/** @param {string} name */
const signName = name => signNames.get(name) ?? name;

/** "RTT 812 ms, against 41.0 ms in calm time", for each raised sign. @param {Sign[]} signs */
export const raisedSigns = signs => signs.filter(sign => sign.raised).map(({ name, unit, value, baseline }) =>
  `${signName(name)} ${one(unit, value)}${baseline === null ? "" : `, against ${one(unit, baseline)} in calm time`}`);

/** Those that have neither a value nor a baseline are left out. @param {Sign[]} signs */
export function signTable(signs) {
  const rows = signs.filter(({ value, baseline }) => value !== null || baseline !== null).map(sign => [
    [signName(sign.name), " ", sign.raised && html("span", { class: "pill bad" }, "raised")],
    one(sign.unit, sign.value),
    sign.baseline === null ? "–" : one(sign.unit, sign.baseline),
    sign.multiple === null ? "–" : `${sign.multiple.toFixed(1)}×`,
    sign.clients ? `${one("count", sign.suffering)} of ${one("count", sign.clients)}` : "–",
    one("count", sign.samples),
  ]);
  /** @type {[string, string][]} */
  const columns = [
    ["Sign", "words"], ["Now", "figure"], ["Baseline", "figure"], ["Multiple", "figure"],
    ["Suffering", "figure words"], ["Samples", "figure"],
  ];
  if (!rows.length) return note("No sign has a sample.");
  return html("div", { class: "scrolls" }, table(columns, rows, { class: "stacks" }));
}

/** The link to the reasons for a site's state, or for an area's. @param {string} site @param {string} area */
export const linkToWhy = (site, area = "") => linkTo({ zone: site, why: area });

/** @param {View} view */
export function why({ reasons, trouble, zone, why: area }) {
  const verdict = reasons?.verdicts[0], close = html("a", { href: linkTo({ why: undefined }), class: "note" }, "Close");
  const title = (/** @type {import("./dom.js").Child[]} */ ...parts) =>
    html("div", { class: "title" }, html("h2", {}, ...parts), close);
  const place = area ? `${area} at ${zone}` : zone;
  if (trouble.why) return [title(place), banner("warn", "No reasons", `${trouble.why.message}.`)];
  if (!reasons || !verdict) return [title(place), note(reasons ? "Nothing is raised here." : "Asking the site.")];

  const { state, suffering, clients, advice, signs, port } = verdict.congestion, { tone, mark } = lookOf(state);
  const count = suffering === null || clients === null ? "" : `${one("count", suffering)} of ${counted(clients, "client")} suffer. `;
  return [
    title(html("span", { class: `toned ${tone}`, "aria-hidden": "true" }, `${mark} `),
      `${verdict.area ? `${verdict.area} at ` : ""}${verdict.site} is ${wordFor(state)}`),
    note(count, `In the ${verdict.window_s} s to ${clock(verdict.time)} UTC.`, port && ` Utilisation is that of the port ${port}.`),
    ...advice.map(text => banner("faint", "What helps", `${text}.`)),
    html("div", { class: "parts" }, html("div", {}, signTable(signs)), reasons.withheld ? withheld() : clientsOf(verdict)),
  ];
}

const withheld = () => note("Clients are named only to a token that may ask. ",
  html("a", { href: linkToAsk({ value: "bytes", by: ["client"] }) }, "Enter one"), ".");

/** @param {Verdict} verdict */
function clientsOf({ site, sufferers, fillers }) {
  /** @param {string} client */
  const link = client => {
    const filters = [`client ${client.includes("/") ? "in" : "=="} ${JSON.stringify(client)}`];
    return html("a", { href: linkToAsk({ value: "bytes", by: ["server", "port"], zone: site, since: "5m", filters }) }, client);
  };
  /** @param {string} heading @param {string} figure @param {{client: string}[]} clients @param {string[]} figures */
  const list = (heading, figure, clients, figures) => clients.length > 0 && html("div", { "data-key": heading },
    table([[heading, "key"], [figure, "figure"]], clients.map(({ client }, i) => [link(client), figures[i]]),
      { class: "hitters" }, clients.map(({ client }) => client)));
  return [
    list("Suffers most", "By", sufferers, sufferers.map(({ sign, unit, value }) => `${signName(sign)} ${one(unit, value)}`)),
    list("Fills it", "Share", fillers, fillers.map(({ share }) => one("ratio", share))),
  ];
}
