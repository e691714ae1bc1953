// Which breakdown comes next, once some keys have been picked.

import { wordsOf } from "./question.js";

/** @typedef {import("./question.js").Question} Question */

const peers = new Map([["dst", "src"], ["src", "dst"], ["server", "client"], ["client", "server"]]);

/** The fields of which a click has left one value. @param {Question} question */
function pickedIn({ filters }) {
  const picked = new Set(filters.flatMap(wordsOf));
  const follows = new Map([
    ["flow", ["src", "dst", "port", "src_port", "dst_port"]], ["server_port", ["port"]], ["port", ["protocol"]],
    ["src", ["src_prefix"]], ["dst", ["dst_prefix"]],
  ]);
  for (const [field, others] of follows) if (picked.has(field)) others.forEach(other => picked.add(other));
  return picked;
}

/** An address leads to its peers and ports, and a group of addresses to its members. @param {Question} question */
export function nextKeys(question) {
  const picked = pickedIn(question), ends = [...peers.keys()], port = picked.has("port") ? [] : ["port"];
  const [end, ...otherEnds] = ends.filter(name => picked.has(name));
  const grouped = ends.find(name => [...picked].some(field => field.startsWith(`${name}_`) && !field.endsWith("_port")));
  if (!end) return [grouped ?? "dst"];
  if (!otherEnds.length) return [/** @type {string} */ (peers.get(end)), ...port];
  return port.length ? port : picked.has("flow") ? ["site"] : ["flow"];
}

/** The usual breakdowns that can still tell something. @param {Question} question */
export function offers(question) {
  const picked = pickedIn(question);
  return ["src", "dst", "port", "protocol", "src_prefix", "dst_prefix", "flow", "site"]
    .filter(field => !picked.has(field));
}

/** The question that a click on a row asks. @param {Question} question @param {FlowAnswer} answer @param {FlowRow} row */
export function within(question, { by }, { keys, where }) {
  const filters = [...new Set([...question.filters, where])].filter(Boolean);
  const next = { ...question, filters, explains: false, zone: keys[by.indexOf("site")] ?? question.zone };
  return { ...next, by: nextKeys(next) };
}
