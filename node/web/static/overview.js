// The top of the page: where this is, how it stands, and its traffic and three signs.

import { chart } from "./chart.js";
import { banners, pills } from "./coverage.js";
import { html } from "./dom.js";
import { counted, span } from "./format.js";
import { linkTo, partsOf } from "./place.js";
import { byRank, sitesOf, tally } from "./states.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./chart.js").Period} Period */

/** @param {string} zone */
export function path(zone) {
  const parts = partsOf(zone);
  return ["All sites", ...parts].flatMap((name, depth) => [
    depth > 0 && html("span", { class: "note", "aria-hidden": "true" }, "/"),
    html("a", { href: linkTo({ zone: parts.slice(0, depth).join("/") || "/" }), ...(depth === parts.length && { "aria-current": "page" }) }, name),
  ]);
}

/** The zone in one line, which claims calm only for the sites that show it. @param {View} view */
export function headline(view) {
  const sites = sitesOf(view).sort(byRank), worst = sites[0];
  if (!worst) return { tone: "faint", mark: "○", text: "Waiting for the node" };
  const alike = sites.filter(site => site.state === worst.state).length;
  const subject = alike > 1 ? `${counted(alike, "site")} are` : `${worst.name} is`;
  let text = sites.length > 1 ? tally(sites) : `${worst.name}: ${worst.state}`;
  if (worst.state === "congested" || worst.state === "missing") text = `${subject} ${worst.state}`;
  if (worst.state === "warning") text = `${subject} showing a sign of congestion`;
  if (worst.state === "normal") text = `${alike > 1 ? "All " : ""}${subject} normal`;
  return { ...worst, text };
}

/** @param {View} view @param {Period} period */
export function verdict(view, { now }) {
  const { tone, mark, text } = headline(view), series = view.series("traffic"), answer = series.latest, old = series.isOld(now);
  return [
    html("div", { class: "title" },
      html("h1", {}, html("span", { class: `toned ${tone}`, "aria-hidden": "true" }, `${mark} `), text),
      answer && pills(answer, old)),
    ...(answer ? banners(answer, old) : []),
  ];
}

/** @type {Record<string, import("./chart.js").Measure>} */
const measures = {
  traffic: {
    title: "Traffic", unit: "bit/s",
    of: ({ values: { bytes }, window_s }) => bytes && { lo: 8 * bytes.lo / window_s, hi: 8 * bytes.hi / window_s },
    detail: a => `${span("bytes", a.values.bytes)} in ${a.window_s} s`,
  },
  rtt: { title: "Handshake RTT", unit: "ms", of: a => a.values.mean_ms, detail: a => `mean; p95 ${span("ms", a.values.p95_ms)}` },
  fin_no_ack: { title: "FIN-No-ACK", unit: "percent", of: a => a.values.ratio, detail: a => `sessions: ${span("count", a.values.ended)}` },
  retransmits: { title: "Retransmissions", unit: "percent", of: a => a.values.ratio, detail: a => `segments: ${span("count", a.values.sent)}` },
};

/** @param {View} view @param {Period} period */
export function signs(view, period) {
  return Object.entries(measures).map(([metric, measure]) => chart(view.series(metric), measure, period, "card"));
}
