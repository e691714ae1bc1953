import { get, now, stream } from "./node.js";
import { nextKeys } from "./next.js";
import { fixedPeriod, linkToAsk, predicateOf, stepOf, wordsOf } from "./question.js";
import { isSum } from "./stack.js";

/** @typedef {import("./question.js").Question} Question */

/** How long, in ms, after their traffic flows can be asked, with a margin for the page's clock. */
const settling = 3000;
/** A period that ends within this many ms is asked again once it is over, if its answer was quick. */
const longestWait = 15_000, quick = 5000;

/** @param {Record<string, string>} parameters */
const given = parameters => Object.entries(parameters).filter(([, text]) => text);

/** An Inquiry puts one question to the node, and holds what has come of it. */
export class Inquiry {
  /** @type {Vocabulary | undefined} */
  vocabulary;
  /** All the sites of the cluster. @type {RosterSite[] | undefined} */
  roster;
  /** The node that serves the page. @type {Status | undefined} */
  node;
  /** @type {FlowAnswer | undefined} */
  answer;
  /** @type {Progress | undefined} */
  progress;
  /** @type {Error | undefined} */
  failure;
  /** @type {Explanation | undefined} */
  explanation;
  /** @type {Error | undefined} */
  unexplained;

  #ended = new AbortController();
  #signal = this.#ended.signal;

  /** @param {Question} question @param {Inquiry} [before] */
  constructor(question, before) {
    this.question = question;
    this.vocabulary = before?.vocabulary;
    this.roster = before?.roster;
    this.node = before?.node;
  }

  /** Ends the work at every site. */
  stop() { this.#ended.abort(); }

  get isStopped() { return this.#signal.aborted; }

  get isUnderWay() { return !this.answer && !this.failure && !this.isStopped; }

  /** Whether the question names a field that can read a key file. */
  get takesKeyFile() {
    const { value, by } = this.question, words = [...by, ...wordsOf(`${value} ${predicateOf(this.question)}`)];
    return !!this.vocabulary?.file_fields.some(field => words.includes(field));
  }

  /** The node refuses a key file that no field reads. */
  get keyFile() { return this.takesKeyFile ? this.question.keyFile : ""; }

  /** @param {() => void} changed */
  async run(changed) {
    try {
      this.vocabulary ??= await get("ask/vocabulary", {}, this.#signal); // which tells the node's time too
      this.roster ??= (await get("sites", {}, this.#signal)).sites;
      this.node ??= await get("status", {}, this.#signal);
      await this.#settle();
      changed();
      const began = now(), end = Date.parse(this.question.until), { until } = await this.#ask(changed);
      const wait = end + settling - now(), asksAgain = Date.parse(until) < end && wait < longestWait && now() - began < quick;
      await this.#explain(changed);
      if (asksAgain) {
        await new Promise(resolve => setTimeout(resolve, end + settling - now()));
        await this.#ask(changed);
      }
    } catch (error) {
      if (this.isStopped) return;
      this.failure = /** @type {Error} */ (error);
      changed();
    }
  }

  /** Spells the question out, in the address too, so that a link to it always means the same. */
  async #settle() {
    const { metric, key, ...question } = this.question;
    if (metric) {
      /** @type {MetricQuestion} */
      const like = await get("metric/question", { metric, ...key && { key } }, this.#signal);
      question.value = like.values.includes(question.value) ? question.value : like.values[0];
      question.where = like.where;
      question.filters = like.filter ? [like.filter] : [];
      question.keyFile = like.key_file;
      question.by = nextKeys(question);
    }
    question.value ||= "bytes";
    this.question = { ...question, ...fixedPeriod(question) };
    this.#signal.throwIfAborted();
    history.replaceState(null, "", linkToAsk(this.question));
  }

  /** @param {() => void} changed */
  async #explain(changed) {
    const { value, zone, since, until, explains } = this.question;
    if (!explains || !this.answer || !isSum(this.answer)) return;
    const all = { value, where: predicateOf(this.question), zone, since, until, key_file: this.keyFile };
    try {
      for await (const text of stream("explain", given(all), this.#signal)) this.explanation = JSON.parse(text);
    } catch (error) {
      if (this.isStopped) return;
      this.unexplained = /** @type {Error} */ (error);
    }
    changed();
  }

  /** @param {() => void} changed */
  async #ask(changed) {
    const { value, by, zone, since, until } = this.question;
    const step = `${stepOf(Date.parse(until) - Date.parse(since)) / 1000}s`, where = predicateOf(this.question);
    const all = { value, by: by.join(), where, zone, since, until, step, key_file: this.keyFile, progress: "true" };
    for await (const text of stream("ask", given(all), this.#signal)) {
      const line = JSON.parse(text);
      if (line.progress) this.progress = line.progress;
      else this.answer = line;
      changed();
      if (!line.progress) return /** @type {FlowAnswer} */ (line);
    }
    throw new Error("the node has ended the call with no answer");
  }
}
