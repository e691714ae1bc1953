// The chosen metric's tree: who hosts each vertex, and how wide its ranges may be.

import { html, note, table } from "./dom.js";
import { one } from "./format.js";
import { metricTrouble } from "./metric.js";
import { linkTo } from "./place.js";

/** @param {number} share */
const percent = share => one("ratio", share);

/** @type {[string, keyof Grant, (part: number) => string][]} */
const grantParts = [
  ["Absolute", "absolute", part => one("count", Math.round(part))], ["Relative", "relative", percent],
  ["Share", "share", percent], ["Coarse", "coarse", percent], ["Focus", "focus", String],
];

/** @param {import("./view.js").View} view */
export function tree(view) {
  const { tree: vertices, trouble, metric } = view;
  if (trouble.metric) return [metricTrouble(view)];
  if (trouble.tree || !vertices) return [note(trouble.tree?.message ?? "No answer yet.")];
  const parts = grantParts.filter(([, part]) => vertices.some(v => v.grant?.[part] || part === "focus" && v.exact));
  const rows = vertices.map(v => [
    name(v), v.host === v.vertex ? html("span", { class: "note" }, "itself") : v.host ?? html("span", { class: "toned bad" }, "none live"),
    coverage(v),
    ...parts.map(([, part, text]) => part === "focus" && v.exact ? "exact" : v.grant ? text(v.grant[part]) : "–"),
    v.cost === null ? "–" : v.cost.toFixed(1),
  ]);
  /** @type {[string, string][]} */
  const figures = ["Sites", ...parts.map(([heading]) => heading), "Updates/s"].map(heading => [heading, "figure"]);
  return [
    html("div", { class: "scrolls" }, table([["Vertex", ""], ["Host", ""], ...figures], rows,
      { class: "stacks", "aria-label": `The tree of ${metric}` }, vertices.map(v => v.vertex))),
    note(`A grant lets a range of ${metric} be absolute + relative × its value + share × the vertex's total wide.`,
      parts.some(([, part]) => part === "coarse") && " For keys that are not in focus, coarse takes the place of share."),
  ];
}

/** @param {Vertex} v */
function name({ vertex, level }) {
  const text = level ? vertex.slice(vertex.lastIndexOf("/") + 1) : vertex, isGroup = vertex.includes("#");
  return [
    ...Array.from({ length: level }, () => html("span", { class: "guide" })),
    isGroup ? text : html("a", { href: linkTo({ zone: vertex }) }, text),
  ];
}

/** @param {Vertex} v */
function coverage({ sites, expected, late }) {
  const whole = sites === expected && !late;
  return html("span", { class: whole ? "" : "toned warn" }, `${sites ?? "–"} of ${expected}${late ? ", late" : ""}`);
}
