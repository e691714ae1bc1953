import { Log } from "./log.js";
import { get, Refusal, watch } from "./node.js";
import { Backdrop, Pin } from "./past.js";
import { periods } from "./place.js";
import { seriesOf } from "./series.js";
import { worstFirst } from "./states.js";

const charted = ["traffic", "rtt", "fin_no_ack", "retransmits", "direction"];
const states = ["congested_sites", "congested_areas"], overview = [...charted, ...states];

/** The most keys of an answer, and the most sites that are asked for their status. */
const mostKeys = 100, mostSurveyed = 32;
/** A browser has six connections to a node, for all its tabs. */
const askedAtOnce = 2;
/** A larger zone's tree is shown only two levels deep. */
const mostInWholeTree = 64;
/** Incidents are listed for at least a day, which is in minutes. */
const day = 1440;
/** Pauses, in ms. */
const retryAfter = 2000, surveyEvery = 4000, incidentsEvery = 5000, treeEvery = 10_000, pollEvery = 200;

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
  /** Whether the chosen metric counts traffic, so that the kept flows can tell more of its keys. @type {boolean | undefined} */
  isOfTraffic;
  /** @type {Incidents | undefined} */
  incidents;
  /** The area whose reasons are on show, or "" for the whole site. @type {string | undefined} */
  why;
  /** @type {Reasons | undefined} */
  reasons;
  log = new Log();
  backdrop = new Backdrop();
  /** The time that the page stays at, if any. @type {Pin | undefined} */
  pin;
  /** Why each part is not up to date, if so. While the chosen metric is not, the watch goes on without it.
   * @type {Partial<Record<"answers" | "metric" | "node" | "sites" | "tree" | "past" | "pin" | "rules" | "question" | "incidents" | "why", Error>>} */
  trouble = {};

  #ended = new AbortController();
  #signal = this.#ended.signal;
  #changed;
  /** Settles at the next change, which may be what a part waits for. @type {PromiseWithResolvers<void>} */
  #nextChange = Promise.withResolvers();
  #isLive = false;
  /** Ends the present watch, so that the next can begin. */
  #rewatch = new AbortController();

  /** @param {import("./place.js").Place} place @param {() => void} changed @param {View} [before] */
  constructor({ zone, metric, since, why }, changed, before) {
    this.zone = zone;
    this.metric = metric;
    this.since = since;
    this.why = why;
    this.#changed = () => {
      this.#nextChange.resolve();
      this.#nextChange = Promise.withResolvers();
      changed();
    };
    this.node = before?.node;
    this.files = before?.files;
    if (before?.metric === metric) this.isOfTraffic = before.isOfTraffic;
    if (before?.zone === zone) ({ roster: this.roster, statuses: this.statuses, log: this.log, incidents: this.incidents } = before);
  }

  /** @param {() => boolean} treeIsShown */
  start(treeIsShown) {
    this.#repeat("answers", retryAfter, () => true, () => this.#watch());
    // History is read once the watch has begun, so that the two meet.
    const drawn = [...new Set([this.metric, ...charted])], { zone, since, backdrop } = this;
    this.#repeat("past", pollEvery, () => this.#isLive && backdrop.isDue,
      () => backdrop.read(drawn, zone, since, this.#signal, this.#changed));
    this.#repeat("pin", pollEvery, () => !!this.pin?.isDue,
      async () => this.pin?.read(drawn, zone, this.#signal, this.#changed));
    this.#repeat("metric", retryAfter, () => !!this.trouble.metric && this.#isLive, () => this.#tryMetric());
    this.#repeat("node", treeEvery, () => true, async () => { this.node = await get("status", {}, this.#signal); });
    this.#repeat("rules", treeEvery, () => true, () => this.#fetchRules());
    this.#repeat("question", treeEvery, () => !!this.series(this.metric).latest, async () => {
      this.isOfTraffic = (await get("metric/question", { metric: this.metric }, this.#signal)).of_traffic;
    });
    this.#repeat("sites", surveyEvery, () => true, () => this.#survey());
    this.#repeat("incidents", incidentsEvery, () => true, async () => {
      const reach = `${Math.max(day, periods.get(since) ?? 0)}m`;
      this.incidents = await get("incidents", { zone, since: reach }, this.#signal);
    });
    this.#repeat("why", retryAfter, () => this.why !== undefined, async () => {
      this.reasons = await get("why", { zone, area: this.why ?? "", limit: "1" }, this.#signal);
    });
    this.#repeat("tree", treeEvery, () => treeIsShown() && !!this.roster, () => this.#fetchTree());
  }

  /** @param {string | undefined} at as the address has it, or none for the present */
  stayAt(at) {
    if (at === this.pin?.at) return;
    this.pin = at ? new Pin(at) : undefined;
    this.trouble.pin = undefined;
  }

  stop() { this.#ended.abort(); }

  /** Whether the present watch has given answers. */
  get isLive() { return this.#isLive; }

  get isStopped() { return this.#signal.aborted; }

  /** @param {string} metric */
  series(metric) { return seriesOf(metric, this.zone); }

  /** @param {keyof View["trouble"]} part @param {number} pause @param {() => boolean} wanted @param {() => Promise<void>} job */
  async #repeat(part, pause, wanted, job) {
    /** @param {number} ms */
    const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
    for (; ; await sleep(pause)) {
      while (!this.#signal.aborted && !wanted()) await Promise.race([this.#nextChange.promise, sleep(pollEvery)]);
      if (this.#signal.aborted) return;
      this.trouble[part] = await job().then(() => undefined, error => error);
      if (!this.#signal.aborted) this.#changed();
    }
  }

  /** One metric's refusal ends the whole stream. So the chosen one is left out, to see whether it was the cause. */
  async #watch() {
    for (;;) {
      const chosen = this.trouble.metric ? [] : [this.metric];
      this.#rewatch = new AbortController();
      try {
        await this.#follow([...overview, ...chosen], AbortSignal.any([this.#signal, this.#rewatch.signal]));
      } catch (error) {
        if (this.#rewatch.signal.aborted && !this.isStopped) continue;
        const isSuspect = error instanceof Refusal && chosen.length > 0 && !overview.includes(this.metric);
        this.trouble.metric = isSuspect ? error : undefined;
        if (!isSuspect) throw error;
      }
    }
  }

  /** @param {string[]} metrics @param {AbortSignal} signal */
  #follow(metrics, signal) {
    this.log.interrupt();
    return watch(metrics, this.zone, mostKeys, signal, line => {
      if ("rules" in line) this.log.add(line);
      else this.#take(line);
      this.#changed();
    }).finally(() => {
      this.#isLive = false;
      this.#readHistorySoon(); // it will have the ticks that are missed from now on
    });
  }

  /** @param {Answer} answer */
  #take(answer) {
    this.series(answer.metric).add(answer);
    this.#isLive = true;
    this.trouble.answers = undefined;
  }

  /** Takes the chosen metric into the watch again, once the node answers for it. */
  async #tryMetric() {
    await get("query", { metric: this.metric, zone: this.zone, limit: "1" }, this.#signal);
    this.trouble.metric = undefined;
    this.#rewatch.abort();
  }

  #readHistorySoon() {
    this.backdrop.hurry();
    this.pin?.hurry();
  }

  async #fetchRules() {
    const files = this.files = /** @type {InstalledRules[]} */ ((await get("rules/list", {}, this.#signal)).files);
    this.log.keepTo(files.map(({ file }) => file.name));
  }

  async #survey() {
    const live = () => this.roster?.filter(({ state }) => state === "live").map(({ site }) => site) ?? [];
    const before = this.roster && new Set(live());
    this.roster = (await get("sites", { zone: this.zone }, this.#signal)).sites;
    if (before && live().some(site => !before.has(site))) this.#readHistorySoon(); // a keeper may be back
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
