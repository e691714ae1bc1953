// Which answer of a metric is on show: the latest, the one pointed at, or the one that the page stays at.

import { strideOf } from "./cursor.js";
import { counted } from "./format.js";
import { Refusal } from "./node.js";

/**
 * @typedef {object} Sight
 * @property {string} metric
 * @property {import("./series.js").Series} series
 * @property {Answer} [answer]
 * @property {string} lack what to say if there is no answer
 * @property {boolean} isPast
 * @property {boolean} isOld whether the answer is the latest, and overdue
 * @property {boolean} [isOtherSpec]
 */

/** @param {number} sites */
export const unheardText = sites => `${counted(sites, "site")} could not be asked, and may keep more.`;

/**
 * @param {import("./view.js").View} view @param {string} metric @param {import("./chart.js").Period} period
 * @returns {Sight}
 */
export function sightOf(view, metric, period) {
  const series = view.series(metric), past = { metric, series, isPast: true, isOld: false }, { pin } = view;
  if (period.pointed !== undefined) {
    const unheard = view.backdrop.unheard.get(metric);
    const lack = unheard
      ? `No answer was found for that time. ${unheardText(unheard)}` : "There is no answer for that time.";
    return { ...past, answer: series.at(period.pointed, strideOf(period)), lack };
  }
  if (!pin) {
    const isOld = series.isOld(period.now);
    return { metric, series, answer: series.latest, lack: "No answer yet.", isPast: false, isOld };
  }
  const found = pin.found.get(metric);
  if (found && !(found instanceof Refusal)) {
    return { ...past, answer: found.answer, lack: "", isOtherSpec: found.other_spec };
  }
  // History may lack a tick that the page itself has seen, as where nodes keep none.
  const answer = pin.time === undefined ? undefined : series.stoodAt(pin.time);
  return { ...past, answer, lack: found ? `From history: ${found.message}.` : "Asking history." };
}
