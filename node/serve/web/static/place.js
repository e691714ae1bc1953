// What the page shows is all in its address, so that a link can be shared.

import { now } from "./node.js";

/** Without a time to be at, a place is in the present. A since that is none of the periods is strange.
 * With a why, it shows the reasons for the state of that area of its site, or of the whole site for "".
 * @typedef {{zone: string, metric: string, since: string, at?: string, strangeSince?: string, why?: string, incident?: string}} Place */

const defaultMetric = "top_dst", defaultSince = "15m", longestSince = "30d";

/** How far back the charts can reach, in minutes. */
export const periods = new Map([["15m", 15], ["1h", 60], ["6h", 360], ["24h", 1440], ["7d", 10_080], ["30d", 43_200]]);

/** A time as the page writes it in a link. @param {number} time */
export const stamp = time => `${new Date(time).toISOString().slice(0, 19)}Z`;

/** Undoes stamp. Any other form of a time is for the node to read. @param {string} text */
export function timeOf(text) {
  const time = Date.parse(text);
  return time >= 0 && stamp(time) === text ? time : undefined;
}

/** @param {URLSearchParams} given @param {string} name */
const tidied = (given, name) => (given.get(name) ?? "").toLowerCase().replace(/^[\s/]+|[\s/]+$/g, "");

/** @param {URLSearchParams} given */
export const zoneOf = given => tidied(given, "zone") || "/";

/** Leaves legible what needs no escape. @param {URLSearchParams} parameters */
export const hashOf = parameters => `#${parameters}`.replace(/%2F|%3A|%2C/g, decodeURIComponent);

/** @returns {Place} */
export function here() {
  const given = new URLSearchParams(location.hash.slice(1));
  const at = given.get("at")?.trim() || undefined, time = timeOf(at ?? "");
  const asked = tidied(given, "since") || defaultSince, strangeSince = periods.has(asked) ? undefined : asked.slice(0, 40);
  // A link may be opened long after it was made, and must still reach back to its time.
  const needed = Math.max(periods.get(asked) ?? 0, time ? (now() - time) / 60_000 : 0);
  const since = [...periods].find(([, minutes]) => minutes >= needed)?.[0] ?? longestSince;
  const why = given.get("why")?.trim(), incident = tidied(given, "incident") || undefined;
  return { zone: zoneOf(given), metric: tidied(given, "metric") || defaultMetric, since, at, strangeSince, why, incident };
}

/** The link to the present place with a change. @param {Partial<Place>} change */
export function linkTo(change) {
  const left = "zone" in change && { why: undefined, incident: undefined }; // they are of the zone
  const { zone, metric, since, at, why, incident } = { ...here(), ...left, ...change }, parameters = new URLSearchParams();
  if (zone !== "/") parameters.set("zone", zone);
  if (metric !== defaultMetric) parameters.set("metric", metric);
  if (since !== defaultSince) parameters.set("since", since);
  if (at) parameters.set("at", at);
  if (why !== undefined) parameters.set("why", why);
  if (incident) parameters.set("incident", incident);
  return hashOf(parameters);
}

/** @param {string} zone */
export const partsOf = zone => zone === "/" ? [] : zone.split("/");
