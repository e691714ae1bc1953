// The explorer: it asks the kept flows the question in the address, and every part of the answer links to the next.

import { keys, reasons, stepAt, total } from "./breakdown.js";
import { causes } from "./causes.js";
import { followCursor } from "./cursor.js";
import { banner, byId, html, show } from "./dom.js";
import { drawForm, fillForm, followForm } from "./form.js";
import { Inquiry } from "./inquiry.js";
import { askForToken } from "./login.js";
import { Refusal } from "./node.js";
import { path } from "./overview.js";
import { asked, commandOf, linkToAsk, periodOver } from "./question.js";
import { isSum } from "./stack.js";

/** @type {Inquiry | undefined} */
let inquiry;
/** The time under the pointer, and that at which a stretch began. @type {{pointed?: number, anchor?: number}} */
let cursor = {};

/** Asks the question in the address, in place of any other. */
export function explore() {
  const isNew = byId("explorer").hidden;
  inquiry?.stop();
  inquiry = new Inquiry(asked(), isNew ? undefined : inquiry);
  cursor = {};
  byId("view").hidden = true;
  byId("login").hidden = true;
  byId("explorer").hidden = false;
  if (isNew) for (const id of ["ask-total", "ask-causes", "ask-keys", "ask-command"]) show(id);
  fillForm(inquiry.question, true);
  if (!document.activeElement?.matches("#ask :is(input, select, button)")) byId("ask-title").focus();
  draw();
  inquiry.run(draw);
}

export function stopExploring() {
  inquiry?.stop();
  byId("explorer").hidden = true;
}

/** @returns {import("./chart.js").Period} */
function period() {
  const from = Date.parse(inquiry?.answer?.since ?? ""), to = Date.parse(inquiry?.answer?.until ?? "");
  const stride = 1000 * (inquiry?.answer?.step_s ?? 1);
  return { from, to, now: to - 1, stride, ...cursor, cursor: cursor.pointed };
}

/** @param {Inquiry} inquiry */
function progressOf({ progress }) {
  return [
    html("progress", { "aria-label": "Reading flows", ...progress && { value: progress.done } }),
    ` Reading the sites' flows${progress && progress.round > 1 ? `, round ${progress.round}` : ""} `,
    html("button", { id: "ask-cancel", type: "button" }, "Cancel"),
  ];
}

/** @param {Error} failure */
function failureOf(failure) {
  if (failure instanceof RangeError) return banner("bad", "Bad time", `${failure.message}.`);
  if (failure instanceof Refusal) return banner("bad", "Refused", `${failure.message}.`);
  return banner("bad", "No answer", "The node does not answer. Press Ask to try again; any other node serves the page too.");
}

function draw() {
  if (!inquiry) return;
  const { question, answer, failure, isUnderWay } = inquiry;
  if (failure instanceof Refusal && [401, 403].includes(failure.status)) {
    askForToken(failure, true);
    return;
  }
  const title = `${question.value || "flows"}${question.by.length ? ` by ${question.by.join(", ")}` : ""}`;
  const mistake = failure?.message.match(/^where: (.*)/s)?.[1];
  document.title = `${title} · Treeline`;
  show("ask-title", title);
  show("link");
  show("path", path(question.zone, zone => linkToAsk({ ...question, zone })));
  drawForm(inquiry);
  fillForm(question, false);
  show("ask-mistake", mistake);
  byId("ask-where").ariaInvalid = String(!!mistake);
  show("ask-progress", isUnderWay && progressOf(inquiry));
  // The last answer holds its place, greyed, until the next one comes.
  byId("ask-answer").inert = isUnderWay;
  byId("ask-answer").hidden = !isUnderWay && !answer?.coverage.sites || !answer && !byId("ask-total").hasChildNodes();
  show("ask-reasons",
    failure && !mistake && failureOf(failure),
    inquiry.isStopped && banner("faint", "Cancelled", "The sites have stopped reading. Press Ask to begin again."),
    answer && reasons(answer, period()));
  if (answer) drawAnswer(inquiry, answer);
  else if (!isUnderWay) show("ask-total");
}

/** @param {Inquiry} inquiry @param {FlowAnswer} answer */
function drawAnswer(inquiry, answer) {
  const { question, keyFile, node } = inquiry;
  byId("ask-causes").hidden = !isSum(answer);
  show("ask-causes", causes(inquiry));
  show("ask-total", answer.coverage.sites > 0 && total(answer, period()));
  show("ask-keys", keys(question, answer, period()));
  show("ask-link", location.href);
  const pieces = commandOf(answer, keyFile, node?.listen).split(/(--\w{1,8})/); // so that no line ends inside a flag
  show("ask-command", pieces.map((piece, i) => i % 2 ? html("span", {}, piece) : piece));
}

/** Narrows the period to the steps from one time through another. @param {number} from @param {number} to */
function zoom(from, to) {
  const answer = inquiry?.answer;
  if (!answer) return;
  const first = answer.steps[stepAt(answer, from)], last = answer.steps[stepAt(answer, to)];
  location.hash = linkToAsk({ ...asked(), ...periodOver(Date.parse(first.since), Date.parse(last.until)) });
}

/** @param {number} [pointed] @param {number} [anchor] */
function point(pointed, anchor) {
  if (pointed === cursor.pointed && anchor === cursor.anchor) return;
  cursor = { pointed, anchor };
  if (inquiry?.answer) drawAnswer(inquiry, inquiry.answer);
}

followForm(explore);
followCursor(byId("explorer"), { period, point, stretch: zoom, stay: time => time ? zoom(time, time) : point() });
byId("ask-progress").addEventListener("click", event => {
  if (event.target !== byId("ask-cancel")) return;
  inquiry?.stop();
  draw();
});
for (const button of document.querySelectorAll("button[data-copies]")) {
  button.toggleAttribute("hidden", !navigator.clipboard); // without TLS, only localhost has one
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(byId(button.getAttribute("data-copies") ?? "").textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => { button.textContent = "Copy"; }, 2000);
  });
}
