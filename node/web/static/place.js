// What the page shows is all in its address, so that a link can be shared.

import { now } from "./node.js";

/** Without a time to be at, in ms, a place is in the present. @typedef {{zone: string, metric: string, since: string, at?: number}} Place */

const defaultMetric = "top_dst", defaultSince = "15m";

/** How far back the charts can reach, in minutes. */
export const periods = new Map([["15m", 15], ["1h", 60], ["6h", 360], ["24h", 1440], ["7d", 10_080], ["30d", 43_200]]);

/** @returns {Place} */
export function here() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const tidy = name => (given.get(name) ?? "").toLowerCase().replace(/^[\s/]+|[\s/]+$/g, "");
  // In a query, the + of an offset reads as a space.
  const at = Date.parse(tidy("at").toUpperCase().replace(/(T.*) /, "$1+")) || undefined, asked = periods.has(tidy("since")) ? tidy("since") : defaultSince;
  // A link may be opened long after it was made, and must still reach back to its time.
  const needed = Math.max(periods.get(asked) ?? 0, at ? (now() - at) / 60_000 : 0);
  const since = [...periods].find(([, minutes]) => minutes >= needed)?.[0] ?? asked;
  return { zone: tidy("zone") || "/", metric: tidy("metric") || defaultMetric, since, at };
}

/** The link to the present place with a change. @param {Partial<Place>} change */
export function linkTo(change) {
  const { zone, metric, since, at } = { ...here(), ...change }, parameters = new URLSearchParams();
  if (zone !== "/") parameters.set("zone", zone);
  if (metric !== defaultMetric) parameters.set("metric", metric);
  if (since !== defaultSince) parameters.set("since", since);
  if (at) parameters.set("at", `${new Date(at).toISOString().slice(0, 19)}Z`);
  return `#${parameters}`.replaceAll("%2F", "/").replaceAll("%3A", ":");
}

/** @param {string} zone */
export const partsOf = zone => zone === "/" ? [] : zone.split("/");
