import { Log } from "./log.js";
import { get, Refusal, watch } from "./node.js";
import { pastKeys, seriesOf } from "./series.js";
import { worstFirst } from "./states.js";

const charted = ["traffic", "rtt", "fin_no_ack", "retransmits"], overview = [...charted, "congested_sites"];

/** The most keys of an answer, and the most sites that are asked for their status. */
const mostKeys = 100, mostSurveyed = 32;
/** A browser has six connections to a node, for all its tabs. */
const askedAtOnce = 2;
/** A larger zone's tree is shown only two levels deep. */
const mostInWholeTree = 64;
/** Pauses, in ms. */
const retryAfter = 2000, surveyEvery = 4000, treeEvery = 10_000, pastEvery = 600_000;
/** How many answers of history a chart starts from. */
const pastPoints = 200;

/** A View follows one place, and holds what is known of it. */
export class View {
  /** The node that serves the page. @type {Status | undefined} */
  node;
  /** @type {RosterSite[] | undefined} */
  roster;
  /** @type {Map<string, Status>} */
  statuses = new Map();
  /** @type {Vertex[] | undefined} */
  tree;
  /** @type {InstalledRules[] | undefined} */
  files;
  log = new Log();
  /** Why each part is not up to date, if so. @type {{answers?: Error, node?: Error, sites?: Error, tree?: Error, past?: Error, rules?: Error}} */
  trouble = {};

  #ended = new AbortController();
  #signal = this.#ended.signal;
  #changed;
  #isLive = false;
  #pastDue = 0;
  #endedWatches = 0;

  /** @param {import("./place.js").Place} place @param {() => void} changed @param {View} [before] */
  constructor({ zone, metric, since }, changed, before) {
    this.zone = zone;
    this.metric = metric;
    this.since = since;
    this.#changed = changed;
    this.node = before?.node;
    this.files = before?.files;
    if (before?.zone === zone) ({ roster: this.roster, statuses: this.statuses, log: this.log } = before);
  }

  /** @param {() => boolean} treeIsShown */
  start(treeIsShown) {
    this.#repeat("answers", retryAfter, () => true, () => this.#watch());
    // History is read once the watch has begun, so that the two meet.
    this.#repeat("past", surveyEvery, () => this.#isLive && Date.now() >= this.#pastDue, () => this.#fetchPast());
    this.#repeat("node", treeEvery, () => true, async () => { this.node = await get("status", {}, this.#signal); });
    this.#repeat("rules", treeEvery, () => true, () => this.#fetchRules());
    this.#repeat("sites", surveyEvery, () => true, () => this.#survey());
    this.#repeat("tree", treeEvery, () => treeIsShown() && !!this.roster, () => this.#fetchTree());
  }

  stop() { this.#ended.abort(); }

  get isStopped() { return this.#signal.aborted; }

  /** @param {string} metric */
  series(metric) { return seriesOf(metric, this.zone); }

  /** @param {keyof View["trouble"]} part @param {number} pause @param {() => boolean} wanted @param {() => Promise<void>} job */
  async #repeat(part, pause, wanted, job) {
    /** @param {number} ms */
    const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
    for (; ; await sleep(pause)) {
      while (!this.#signal.aborted && !wanted()) await sleep(200);
      if (this.#signal.aborted) return;
      this.trouble[part] = await job().then(() => undefined, error => error);
      if (!this.#signal.aborted) this.#changed();
    }
  }

  #watch() {
    this.log.interrupt();
    return watch([...overview, this.metric], this.zone, mostKeys, this.#signal, line => {
      if ("rules" in line) this.log.add(line);
      else this.#take(line);
      this.#changed();
    }).finally(() => {
      this.#isLive = false;
      this.#endedWatches++;
      this.#pastDue = 0; // history will have the ticks that are missed from now on
    });
  }

  /** @param {Answer} answer */
  #take(answer) {
    this.series(answer.metric).add(answer);
    this.#isLive = true;
    // After a mistaken metric or zone, the others' first answers are no recovery.
    const mistaken = this.trouble.answers instanceof Refusal && answer.metric !== this.metric;
    if (!mistaken) this.trouble.answers = undefined;
  }

  async #fetchRules() {
    const files = this.files = /** @type {InstalledRules[]} */ ((await get("rules/list", {}, this.#signal)).files);
    this.log.keepTo(files.map(({ file }) => file.name));
  }

  async #fetchPast() {
    const watches = this.#endedWatches;
    for (const metric of new Set([...charted, this.metric])) {
      const parameters = { metric, zone: this.zone, since: this.since, points: String(pastPoints), limit: String(pastKeys) };
      this.series(metric).setPast((await get("history", parameters, this.#signal)).points);
      this.#changed();
    }
    if (watches === this.#endedWatches) this.#pastDue = Date.now() + pastEvery;
  }

  async #survey() {
    this.roster = (await get("sites", { zone: this.zone }, this.#signal)).sites;
    this.#changed();
    const running = worstFirst(this).filter(site => !["down", "left"].includes(site.absence));
    const waiting = running.slice(0, mostSurveyed), statuses = new Map();
    const ask = async () => {
      for (let site; (site = waiting.shift()); ) {
        const status = await get("status", { site: site.name }, this.#signal).catch(() => undefined); // shown as not given
        if (status) statuses.set(site.name, status);
      }
    };
    await Promise.all(Array.from({ length: askedAtOnce }, ask));
    this.statuses = statuses;
  }

  async #fetchTree() {
    const depth = (this.roster?.length ?? 0) > mostInWholeTree ? "2" : "0";
    this.tree = (await get("tree", { metric: this.metric, zone: this.zone, depth }, this.#signal)).vertices;
  }
}
