/** A series keeps this many ticks, and the page this many series. */
const mostPoints = 3600, mostSeries = 64;

/** How long, in ms, a tick may take to settle and arrive before its predecessor is old. */
export const settling = 9000;

/** A peak draws a click to itself from this multiple of its point. */
const standingOut = 1.5;

/** A point keeps this many keys. */
export const pastKeys = 10;

/** A point is joined to the one before if history has no gap between them. @typedef {{at: number, answer: Answer, joined?: boolean, summary?: Summary | null}} Point */

/** @param {Answer} answer @returns {Answer} */
function withFewKeys(answer) {
  if (!answer.top?.[pastKeys]) return answer;
  return { ...withFirstKeys(answer, pastKeys), distributions: answer.distributions?.slice(0, pastKeys) };
}

/** Cuts the list of keys, and raises the floor over the rest. @param {Answer} answer @param {number} most @returns {Answer} */
export function withFirstKeys(answer, most) {
  const { top, floor, floor_rate } = answer, cut = top?.[most];
  if (!cut) return answer;
  return {
    ...answer, top: top.slice(0, most), floor: Math.max(floor ?? 0, cut.hi),
    floor_rate: cut.rate?.hi && Math.max(floor_rate ?? 0, cut.rate.hi),
  };
}

/**
 * A Series is the answers for one metric and zone: those from history, and those seen live.
 * Answers under an earlier spec may mean something else, so they are left out.
 */
export class Series {
  /** Oldest first. @type {Point[]} */
  points = [];
  /** @type {Answer | undefined} */
  latest;
  /** The time between ticks, in ms, as far as it has shown. */
  step = Infinity;

  /** @type {Point[]} */
  #live = [];
  /** @type {Point[]} */
  #past = [];

  /** @param {Answer} answer */
  add(answer) {
    if (answer.spec_hash !== this.latest?.spec_hash) {
      this.#live = [];
      this.step = Infinity;
    }
    const at = Date.parse(answer.time), live = this.#live, last = live.at(-1);
    if (last && at > last.at) this.step = Math.min(this.step, at - last.at);
    // A tick can come again, after a reconnection or from another host.
    while ((live.at(-1)?.at ?? -Infinity) >= at) live.pop();
    live.push({ at, answer: withFewKeys(answer) });
    if (live.length > mostPoints) live.shift();
    this.latest = answer;
    this.#merge();
  }

  /** @param {Moment[]} moments */
  setPast(moments) {
    this.#past = moments.filter(m => !m.other_spec)
      .map(({ answer, after_gap, summary }) => ({ at: Date.parse(answer.time), answer, joined: !after_gap, summary }));
    this.#merge();
  }

  #merge() {
    const { latest } = this, past = this.#past.filter(({ answer }) => !latest || answer.spec_hash === latest.spec_hash);
    let next = 0;
    this.points = [];
    for (const point of this.#live) {
      while (past[next]?.at < point.at) this.points.push(past[next++]);
      const same = past[next]?.at === point.at ? past[next] : undefined;
      this.points.push({ ...point, joined: next > 0 && past[next]?.joined, summary: same?.summary });
      if (same) next++;
    }
    this.points.push(...past.slice(next));
  }

  /** Whether no tick is lacking before a point. @param {number} index */
  isJoined(index) {
    const point = this.points[index], before = this.points[index - 1];
    return !!point && !!before && (point.joined || point.at - before.at <= this.#tick());
  }

  /**
   * The last answer at a time. In a gap it is the nearest within reach, since no pointer could hit one tick of a day.
   * @param {number} time @param {number} reach
   */
  at(time, reach) {
    const index = this.points.findLastIndex(point => point.at <= time), before = this.points[index], after = this.points[index + 1];
    if (before && (time < before.at + this.#tick() || this.isJoined(index + 1))) return before.answer;
    const nearest = !before || after && after.at - time < time - before.at ? after : before;
    return nearest && Math.abs(nearest.at - time) <= reach ? nearest.answer : undefined;
  }

  /** The time of the highest peak of a value within reach of a time, if that lies between the points.
   * @param {number} time @param {number} reach @param {string} [name] of the value, or else the first */
  peakNear(time, reach, name) {
    const peaks = this.points.flatMap(({ answer, summary }) => {
      const peak = summary?.highest.find(extreme => extreme.name === name) ?? summary?.highest[0];
      const standsOut = peak?.range && peak.range.lo > standingOut * (answer.values[peak.name]?.hi ?? 0);
      return standsOut && Math.abs(Date.parse(peak.time) - time) <= reach ? [peak] : [];
    });
    const highest = peaks.sort((a, b) => (b.range?.lo ?? 0) - (a.range?.lo ?? 0))[0];
    return highest && Date.parse(highest.time);
  }

  /** The answer of the very tick that a time lies in, if the series has that. @param {number} time */
  stoodAt(time) {
    return this.points.findLast(({ at }) => at <= time && time < at + this.#tick())?.answer;
  }

  #tick() { return Number.isFinite(this.step) ? this.step : 1000; }

  /** @param {number} now */
  isOld(now) {
    return !!this.latest && now - Date.parse(this.latest.time) > Math.min(this.step, 1000 * this.latest.window_s) + settling;
  }
}

/** The least recently used is first. @type {Map<string, Series>} */
const kept = new Map();

/** @param {string} metric @param {string} zone */
export function seriesOf(metric, zone) {
  const name = `${metric} ${zone}`, series = kept.get(name) ?? new Series();
  kept.delete(name);
  kept.set(name, series);
  if (kept.size > mostSeries) kept.delete([...kept.keys()][0]);
  return series;
}
