/** A log keeps this many entries. */
export const mostEntries = 200;

const tickLength = 1000;

/** Entries are numbered across all logs. */
let ids = 0;

/** A Stretch has the times after one, in ms, and through another. @typedef {{after: number, through: number, cause: string}} Stretch */
/** An entry is one of an event, a count of those left out, and a gap that has ended.
 * @typedef {{id: number, at: number, files: string[], event?: DerivedEvent, leftOut?: number, gap?: Stretch}} Entry */

/** A Log is what the rules have derived in one zone, and when they may have missed something. */
export class Log {
  /** Newest first. @type {Entry[]} */
  entries = [];
  /** Whether entries have made way for newer ones. */
  isCut = false;
  /** By file. @type {Map<string, EventTick>} */
  latest = new Map();
  /** The gaps that last, by file. @type {Map<string, Stretch>} */
  openGaps = new Map();
  /** Gaps are reported only to a watcher, so they are known from this time on. @type {number | undefined} */
  watchedFrom;

  /** Takes note that the ticks to come are of another watch. */
  interrupt() { this.watchedFrom = undefined; }

  /** @param {EventTick} tick */
  add(tick) {
    const at = Date.parse(tick.time), files = [tick.rules];
    // Each watch begins with the recent ticks again.
    if (at <= Date.parse(this.latest.get(tick.rules)?.time ?? "")) return;
    this.latest.set(tick.rules, tick);
    if (!tick.recent) {
      this.watchedFrom ??= at;
      this.#followGap(tick, at);
    }
    for (const event of tick.events) this.#insert({ at: 1000 * event.time, files, event });
    if (tick.left_out) this.#insert({ at, files, leftOut: tick.left_out });
  }

  /** Ends the gaps of files that have been deleted. @param {string[]} files those that remain */
  keepTo(files) {
    for (const [file, gap] of this.openGaps) if (!files.includes(file)) this.#endGap(file, gap);
  }

  /** A gap that was open in an earlier watch lasts until a tick shows otherwise. @param {EventTick} tick @param {number} at */
  #followGap({ rules, gap }, at) {
    const began = this.openGaps.get(rules) ?? (gap && { after: Date.parse(gap.after), cause: gap.cause });
    if (!began) return;
    if (gap && !gap.through) this.openGaps.set(rules, { ...began, through: at });
    else this.#endGap(rules, { ...began, through: at - tickLength });
  }

  /** Files that have the same gap share an entry. @param {string} file @param {Stretch} gap */
  #endGap(file, gap) {
    this.openGaps.delete(file);
    const same = this.entries.find(entry => entry.at === gap.through && entry.gap?.after === gap.after && entry.gap.cause === gap.cause);
    if (same) same.files.push(file);
    else this.#insert({ at: gap.through, files: [file], gap });
  }

  /** @param {Omit<Entry, "id">} entry */
  #insert(entry) {
    const older = this.entries.findIndex(({ at }) => at <= entry.at);
    this.entries.splice(older < 0 ? this.entries.length : older, 0, { ...entry, id: ids++ });
    if (this.entries.splice(mostEntries).length) this.isCut = true;
  }
}
