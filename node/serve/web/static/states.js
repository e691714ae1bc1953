import { now } from "./node.js";

/** @typedef {import("./view.js").View} View */
/**
 * @typedef {object} Site
 * @property {string} name
 * @property {string} state its congestion, or "missing"
 * @property {string} absence why the zone's answers do not cover it, or ""
 * @property {string} tone
 * @property {string} mark
 * @property {number} rank the worst is least
 */

/** @type {Map<string, Pick<Site, "tone" | "mark" | "rank">>} */
const looks = new Map([
  ["congested", { tone: "bad", mark: "■", rank: 0 }],
  ["warning", { tone: "warn", mark: "▲", rank: 1 }],
  ["missing", { tone: "warn", mark: "✕", rank: 2 }],
  ["normal", { tone: "good", mark: "●", rank: 4 }],
]);
const unsureLook = { tone: "faint", mark: "○", rank: 3 };

/** The zone's sites, by name. None is called normal unless a fresh answer shows it to be. @param {View} view @returns {Site[]} */
export function sitesOf(view) {
  const series = view.series("congested_sites"), answer = series.isOld(now()) ? undefined : series.latest;
  const severities = new Map(answer?.top?.map(key => [key.key, key.lo])), uncovered = new Set(answer?.coverage.missing);
  const restAreNormal = answer?.floor === 0 && answer.coverage.sites + uncovered.size === view.roster?.length;

  /** @param {string} name */
  const congestionOf = name => {
    const severity = severities.get(name), own = answer && view.statuses.get(name)?.congestion?.state;
    if (severity) return severity > 1 ? "congested" : "warning";
    if (restAreNormal && !uncovered.has(name)) return "normal";
    return own === "no_data" ? "too quiet" : own ?? "unknown";
  };
  return [...absences(view)].map(([name, absence]) => {
    // Congestion can be what makes a site late, so being missing does not hide it.
    const congestion = congestionOf(name);
    const state = absence && congestion !== "congested" && congestion !== "warning" ? "missing" : congestion;
    return { name, state, absence, ...looks.get(state) ?? unsureLook };
  });
}

/**
 * Why each site is missing, or "". Which ones are is read from the answer whose coverage the
 * headline shows, so the two agree. The roster, which is asked for less often, adds the reasons.
 * @param {View} view
 */
function absences(view) {
  const series = view.series("traffic"), coverage = series.isOld(now()) ? undefined : series.latest?.coverage;
  const reasons = new Map(view.roster?.map(({ site, state }) =>
    [site, state === "live" || state === "dormant" ? "" : state]));
  if (!coverage) return reasons;
  const missing = new Set(coverage.missing), areAllNamed = coverage.sites + missing.size >= coverage.expected;
  return new Map([...new Set([...reasons.keys(), ...missing])].map(name => {
    const reason = reasons.get(name) ?? "";
    if (missing.has(name)) return [name, reason || "missing"];
    return [name, areAllNamed ? "" : reason];
  }));
}

/** @param {Site} a @param {Site} b */
export const byRank = (a, b) => a.rank - b.rank;

/** @param {View} view */
export const worstFirst = view => sitesOf(view).sort(byRank);

/** "1 congested, 3 normal". @param {Site[]} sites */
export function tally(sites) {
  const counts = new Map();
  for (const { state } of sites.toSorted(byRank)) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].map(([state, count]) => `${count} ${state}`).join(", ");
}
