// What the page shows is all in its address, so that a link can be shared.

/** @typedef {{zone: string, metric: string}} Place */

const defaultMetric = "top_dst";

/** @returns {Place} */
export function here() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const tidy = name => (given.get(name) ?? "").toLowerCase().replace(/^[\s/]+|[\s/]+$/g, "");
  return { zone: tidy("zone") || "/", metric: tidy("metric") || defaultMetric };
}

/** The link to the present place with a change. @param {Partial<Place>} change */
export function linkTo(change) {
  const { zone, metric } = { ...here(), ...change }, parameters = new URLSearchParams();
  if (zone !== "/") parameters.set("zone", zone);
  if (metric !== defaultMetric) parameters.set("metric", metric);
  return `#${parameters}`.replaceAll("%2F", "/");
}

/** @param {string} zone */
export const partsOf = zone => zone === "/" ? [] : zone.split("/");
