// What the nodes have sent, beside what central collection would have.

import { bar, html, note, table } from "./dom.js";
import { counted, one } from "./format.js";

/** The bytes of one flow's record, as unsampled IPFIX would send it. */
const flowRecord = 48;

/** @param {import("./view.js").View} view */
export function savings({ statuses, roster }) {
  if (!statuses.size) return [note("No node has given its counters.")];
  let sent = 0, flows = 0;
  for (const { total, gossip_bytes_sent, input } of statuses.values()) {
    sent += (total?.bytes_sent ?? 0) + gossip_bytes_sent;
    flows += input?.exports?.total?.records ?? input?.flows_begun ?? 0;
  }
  const central = flowRecord * flows;
  /** @param {string} name @param {number} bytes @param {string} tone */
  const row = (name, bytes, tone) => [name, bar({ lo: bytes, hi: bytes }, Math.max(sent, central), tone), one("bytes", bytes)];
  const summary = sent < central ? `${one("bytes", central - sent)} saved, or ${one("ratio", 1 - sent / central, -1)}` : "Nothing saved so far";
  return [
    html("p", { class: "range" }, summary),
    table([["", ""], ["", "drawn"], ["Sent", "figure"]], [row("Treeline", sent, "good"), row("Central collection", central, "faint")]),
    note(`Since each node started, at ${statuses.size} of ${counted(roster?.length ?? statuses.size, "site")}. `,
      `Central collection is worked out as ${flowRecord} bytes for each of ${counted(flows, "flow")}.`),
  ];
}
