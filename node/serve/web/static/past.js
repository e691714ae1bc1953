// What the page reads from history: the points of its charts, and the answers at the time that it stays at.

import { get, now, Refusal } from "./node.js";
import { timeOf } from "./place.js";
import { pastKeys, seriesOf } from "./series.js";

/** How many answers of history a chart starts from. */
const pastPoints = 200;
/** Pauses, in ms: the first and the longest after a read that lacked something, and that after a whole one. */
const firstRetry = 2000, longestRetry = 60_000, readEvery = 600_000;
/** How long, in ms, an answer may take to reach its keepers. */
const keptWithin = 15_000;

/** A Schedule says when to read history again, which is soon only while something was lacking. */
class Schedule {
  #due = 0;
  #retry = firstRetry;

  get isDue() { return Date.now() >= this.#due; }

  /** Takes note that history may have more now. That counts also while a read is under way. */
  hurry() {
    this.#due = 0;
    this.#retry = firstRetry;
  }

  /** @param {() => Promise<boolean>} read gives whether nothing was lacking */
  async run(read) {
    this.#due = Infinity;
    let isWhole = false;
    try {
      isWhole = await read();
    } finally {
      this.#due = Math.min(this.#due, Date.now() + (isWhole ? readEvery : this.#retry));
      this.#retry = Math.min(2 * this.#retry, longestRetry);
    }
  }
}

/** Returns the node's reason if it has no such answer, and throws any other failure.
 * @param {Record<string, string>} parameters @param {AbortSignal} signal @returns {Promise<PastAnswers | Refusal>} */
async function history(parameters, signal) {
  try {
    return await get("history", parameters, signal);
  } catch (error) {
    if (error instanceof Refusal && (error.status === 400 || error.status === 404)) return error;
    throw error;
  }
}

/** A Backdrop fills some metrics' series with the answers of a period. */
export class Backdrop extends Schedule {
  /** How many sites could not be asked, and may keep more, by metric. @type {Map<string, number>} */
  unheard = new Map();

  /**
   * @param {string[]} metrics @param {string} zone @param {string} since
   * @param {AbortSignal} signal @param {() => void} changed
   */
  read(metrics, zone, since, signal, changed) {
    return this.run(async () => {
      for (const metric of metrics) {
        const found = await history({ metric, zone, since, points: `${pastPoints}`, limit: `${pastKeys}` }, signal);
        if (found instanceof Refusal) continue; // the watch tells of an unknown metric or zone
        seriesOf(metric, zone).setPast(found.points);
        this.unheard.set(metric, found.unheard_sites);
        changed();
      }
      return ![...this.unheard.values()].some(Boolean);
    });
  }
}

/** A Pin holds what `query --at` gives for one time. The node reads the time, so it takes the same forms. */
export class Pin extends Schedule {
  /** By metric: its answer, or why it has none. @type {Map<string, Moment | Refusal>} */
  found = new Map();

  /** @param {string} at as the address has it */
  constructor(at) {
    super();
    this.at = at;
    /** In ms, once it is known. */
    this.time = timeOf(at);
  }

  /** Why the node does not take the time, if so. */
  get mistake() {
    return [...this.found.values()].filter(found => found instanceof Refusal).find(({ status }) => status === 400);
  }

  /** @param {string[]} metrics @param {string} zone @param {AbortSignal} signal @param {() => void} changed */
  read(metrics, zone, signal, changed) {
    return this.run(async () => {
      const began = now();
      for (const metric of metrics) {
        const found = await history({ metric, zone, at: this.at }, signal);
        this.found.set(metric, found instanceof Refusal ? found : found.points[0]);
        if (!(found instanceof Refusal)) this.time ??= Date.parse(found.since);
        changed();
      }
      const isSettled = began - (this.time ?? began) > keptWithin;
      return isSettled && ![...this.found.values()].some(found => found instanceof Refusal);
    });
  }
}
