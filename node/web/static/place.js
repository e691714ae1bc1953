// What the page shows is all in its address, so that a link can be shared.

/** @typedef {{zone: string, metric: string, since: string}} Place */

const defaultMetric = "top_dst", defaultSince = "15m";

/** How far back the charts can reach, in minutes. */
export const periods = new Map([["15m", 15], ["1h", 60], ["6h", 360], ["24h", 1440], ["7d", 10_080], ["30d", 43_200]]);

/** @returns {Place} */
export function here() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const tidy = name => (given.get(name) ?? "").toLowerCase().replace(/^[\s/]+|[\s/]+$/g, "");
  return { zone: tidy("zone") || "/", metric: tidy("metric") || defaultMetric, since: periods.has(tidy("since")) ? tidy("since") : defaultSince };
}

/** The link to the present place with a change. @param {Partial<Place>} change */
export function linkTo(change) {
  const { zone, metric, since } = { ...here(), ...change }, parameters = new URLSearchParams();
  if (zone !== "/") parameters.set("zone", zone);
  if (metric !== defaultMetric) parameters.set("metric", metric);
  if (since !== defaultSince) parameters.set("since", since);
  return `#${parameters}`.replaceAll("%2F", "/");
}

/** @param {string} zone */
export const partsOf = zone => zone === "/" ? [] : zone.split("/");
