// The explorer's question, which is all in the page's address, with fixed times.

import { now } from "./node.js";
import { hashOf, stamp, zoneOf } from "./place.js";

/**
 * @typedef {object} Question
 * @property {string} value
 * @property {string[]} by
 * @property {string} where the predicate that was typed, or a metric's own
 * @property {string[]} filters the predicates of the keys that were clicked
 * @property {string} zone
 * @property {string} since
 * @property {string} until
 * @property {string} keyFile
 * @property {boolean} [explains] whether it also asks what changed
 * @property {string} [metric] The node has yet to say which question matches this metric, and
 * @property {string} [key] this key of it.
 */

/** The span of the finest kept rows, in ms. A period that cuts them has wider ranges. */
export const rowSpan = 10_000;
const day = 86_400_000, spans = { s: 1000, m: 60_000, h: 3_600_000, d: day };
/** A series has up to mostSteps, of the shortest of these that will do, in seconds. */
const steps = [10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200], mostSteps = 96;

const defaultNode = "127.0.0.1:7400";

const parameters = () => new URLSearchParams(location.hash.slice(1));

export const isExploring = () => parameters().has("ask");

/** @returns {Question} */
export function asked() {
  const given = parameters();
  // A link's text ends up in a command, where a control character could act on the terminal.
  const tidy = (/** @type {string | null} */ text) => (text ?? "").replace(/\p{Cc}/gu, " ").trim();
  const text = (/** @type {string} */ name) => tidy(given.get(name));
  return {
    value: text("ask").toLowerCase(), by: text("by").toLowerCase().split(/[\s,]+/).filter(Boolean),
    where: text("where"), filters: given.getAll("filter").map(tidy).filter(Boolean), zone: zoneOf(given),
    since: text("since"), until: text("until"), keyFile: text("key_file"), explains: given.has("explain"),
    metric: given.get("metric") ?? undefined, key: given.get("key") ?? undefined,
  };
}

/** @param {Partial<Question>} question */
export function linkToAsk({ value = "", by = [], where, filters = [], zone, since, until, keyFile, metric, key, explains }) {
  const rest = Object.entries({
    metric, key, by: by.join(), zone: zone === "/" ? "" : zone, since, until, key_file: keyFile, where,
    explain: explains ? "yes" : "",
  });
  const given = [...rest, ...filters.map(filter => ["filter", filter])].filter(([, text]) => text);
  return hashOf(new URLSearchParams([["ask", value], .../** @type {string[][]} */ (given)]));
}

/** The length of a period's steps, in ms. @param {number} length */
export function stepOf(length) {
  const seconds = steps.find(step => 1000 * step * mostSteps >= length);
  return seconds ? 1000 * seconds : day * Math.ceil(length / mostSteps / day);
}

/** The period of whole rows that holds a stretch. @param {number} from @param {number} to */
export function periodOver(from, to) {
  const step = stepOf(to - from), since = Math.floor(from / step) * step;
  return { since: stamp(since), until: stamp(Math.max(since + rowSpan, Math.ceil(to / rowSpan) * rowSpan)) };
}

/** Reads "90m" as that long ago, "21:07" as the last such time, or a date. With no offset, a time is in UTC.
 * @param {string} typed */
export function readTime(typed) {
  const text = typed.trim(), [, count, unit] = text.toLowerCase().match(/^(\d{1,4}) ?([smhd])$/) ?? [];
  if (unit) return Math.max(0, now() - Number(count) * spans[/** @type {keyof spans} */ (unit)]);
  if (/^\d?\d:\d\d(:\d\d)?$/.test(text)) {
    const today = Date.parse(`${stamp(now()).slice(0, 10)}T${text.replace(/^\d:/, "0$&")}Z`);
    return today > now() ? today - day : today;
  }
  // In an address, the plus of an offset reads as a space.
  const form = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?) ?(?:Z|UTC|([-+ ]\d\d:\d\d))?)?$/i;
  const [, date, time = "00:00", offset = "Z"] = text.match(form) ?? [];
  const midnight = Date.parse(date), isDate = midnight >= 0 && stamp(midnight).startsWith(date);
  return isDate ? Date.parse(`${date}T${time}${offset.replace(" ", "+")}`) : NaN;
}

/** A question's period with times that mean the same tomorrow. @param {Question} question */
export function fixedPeriod({ since, until }) {
  const from = readTime(since || "15m"), to = until ? readTime(until) : now();
  if (Number.isNaN(from + to)) {
    const bad = (Number.isNaN(from) ? since : until).slice(0, 40);
    throw new RangeError(`“${bad}” is no time. Give how long ago, like 90m, or a time like 21:07 or 2026-05-01 21:07`);
  }
  const isAgo = (/** @type {string} */ text) => !/[-:]/.test(text), round = periodOver(from, to);
  return { since: isAgo(since) ? round.since : stamp(from), until: isAgo(until) ? round.until : stamp(to) };
}

/** The one predicate that picks what all of a question's do. @param {Question} question */
export function predicateOf({ where, filters }) {
  const all = [where, ...filters].filter(Boolean), isPlain = /^\w+ == "[^"\\]*"( and \w+ == "[^"\\]*")*$/;
  return all.map(one => all.length === 1 || isPlain.test(one) ? one : `(${one})`).join(" and ");
}

/** The words of some text, outside its quotes. @param {string} text @returns {string[]} */
export const wordsOf = text => text.replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/g, " ").toLowerCase().match(/\w+/g) ?? [];

/** Quotes a word for a POSIX shell. @param {string} word */
const quoted = word => /^\w[\w:,./+-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The command that gives an answer. Its words are those that the node has taken, never a link's own.
 * @param {FlowAnswer} answer @param {string} keyFile @param {string} listen the node's address for commands */
export function commandOf({ value, by, where, zone, since, until, step_s }, keyFile, listen = "") {
  const step = step_s % 3600 === 0 ? `${step_s / 3600}h` : step_s % 60 === 0 ? `${step_s / 60}m` : `${step_s}s`;
  const node = listen.replace(/^(0\.0\.0\.0|\[::\]):/, "127.0.0.1:");
  const flags = Object.entries({
    by: by.join(), where, zone: zone === "/" ? "" : zone, since, until, step, "key-file": keyFile,
    node: node === defaultNode ? "" : node,
  });
  const words = flags.flatMap(([flag, text]) => text ? [`--${flag}`, quoted(text)] : []);
  return ["treeline ask", quoted(value), ...words].join(" ");
}
