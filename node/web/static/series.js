/** A series keeps this many ticks, and the page this many series. */
const mostPoints = 3600, mostSeries = 64;

/** How long, in ms, a tick may take to settle and arrive before its predecessor is old. */
const settling = 9000;

/** @typedef {{at: number, answer: Answer}} Point */

/** A Series is the answers for one metric and zone since the page was opened. */
export class Series {
  /** Oldest first, without their keys. @type {Point[]} */
  points = [];
  /** @type {Answer | undefined} */
  latest;
  /** The time between ticks, in ms, as far as it has shown. */
  step = Infinity;

  /** @param {Answer} answer */
  add(answer) {
    const at = Date.parse(answer.time), last = this.points.at(-1);
    if (last && at > last.at) this.step = Math.min(this.step, at - last.at);
    // A tick can come again, after a reconnection or from another host.
    while ((this.points.at(-1)?.at ?? -Infinity) >= at) this.points.pop();
    this.points.push({ at, answer: { ...answer, top: undefined } });
    if (this.points.length > mostPoints) this.points.shift();
    this.latest = answer;
  }

  /** The answer that was the latest at a time, unless that time is in a gap. @param {number} time */
  at(time) {
    return this.points.findLast(point => point.at <= time && time < point.at + this.step)?.answer;
  }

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
