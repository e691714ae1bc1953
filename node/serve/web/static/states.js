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

/** @typedef {{site: string, area: string} & Pick<Site, "state" | "tone" | "mark" | "rank">} Area */

/** @type {Map<string, Pick<Site, "tone" | "mark" | "rank">>} */
const looks = new Map([
  ["congested", { tone: "bad", mark: "■", rank: 0 }],
  ["warning", { tone: "warn", mark: "▲", rank: 1 }],
  ["missing", { tone: "warn", mark: "✕", rank: 2 }],
  ["normal", { tone: "good", mark: "●", rank: 4 }],
]);
const unsureLook = { tone: "faint", mark: "○", rank: 3 };

/** @param {string} state */
export const lookOf = state => looks.get(state) ?? unsureLook;

/** @param {string} state */
export const wordFor = state => state === "no_data" ? "too quiet" : state;

/** @param {number} severity */
const raisedState = severity => severity > 1 ? "congested" : "warning";

/** The latest answer, unless it is overdue. @param {View} view @param {string} metric */
function fresh(view, metric) {
  const series = view.series(metric);
  return series.isOld(now()) ? undefined : series.latest;
}

/** A key of congested_areas is a site and an area, and one of congested_sites a site alone. @param {string} key */
export function splitKey(key) {
  const [site, ...words] = key.split(" "), area = words.join(" ");
  return { site, area: area === otherAreas ? "" : area };
}

const byNumber = new Intl.Collator("en", { numeric: true });

/** Stands for the raised areas that a site has no room to list. */
const otherAreas = "(others)";

/** The zone's raised areas, the worst first. @param {View} view @returns {Area[]} */
export function areasOf(view) {
  const keys = fresh(view, "congested_areas")?.top?.filter(({ lo }) => lo > 0) ?? [];
  return keys.map(({ key, lo }) => ({ ...splitKey(key), state: raisedState(lo), ...lookOf(raisedState(lo)) }))
    .filter(({ area }) => area).sort((a, b) => byRank(a, b) || byNumber.compare(a.area, b.area));
}

/** The zone's sites, by name. None is called normal unless a fresh answer shows it to be. @param {View} view @returns {Site[]} */
export function sitesOf(view) {
  const answer = fresh(view, "congested_sites"), severities = new Map(answer?.top?.map(key => [key.key, key.lo]));
  const uncovered = new Set([...answer?.coverage.missing ?? [], ...answer?.coverage.unjudged_sites ?? []]);
  const restAreNormal = answer?.floor === 0 && answer.coverage.sites + uncovered.size === view.roster?.length;

  /** @param {string} name */
  const congestionOf = name => {
    const severity = severities.get(name), own = answer && view.statuses.get(name)?.congestion?.state;
    if (severity) return raisedState(severity);
    if (restAreNormal && !uncovered.has(name)) return "normal";
    return wordFor(own ?? "unknown");
  };
  return [...absences(view)].map(([name, absence]) => {
    // Congestion can be what makes a site late, so being missing does not hide it.
    const congestion = congestionOf(name);
    const state = absence && congestion !== "congested" && congestion !== "warning" ? "missing" : congestion;
    return { name, state, absence, ...lookOf(state) };
  });
}

/**
 * Why each site is missing, or "". Which ones are is read from the answer whose coverage the
 * headline shows, so the two agree. The roster, which is asked for less often, adds the reasons.
 * @param {View} view
 */
function absences(view) {
  const coverage = fresh(view, "traffic")?.coverage;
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

/** @param {{rank: number}} a @param {{rank: number}} b */
export const byRank = (a, b) => a.rank - b.rank;

/** @param {View} view */
export const worstFirst = view => sitesOf(view).sort(byRank);

/** "1 congested, 3 normal". @param {Pick<Site, "state" | "rank">[]} sites */
export function tally(sites) {
  const counts = new Map();
  for (const { state } of sites.toSorted(byRank)) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].map(([state, count]) => `${count} ${state}`).join(", ");
}
