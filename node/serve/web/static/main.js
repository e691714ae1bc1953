import { followCursor, strideOf } from "./cursor.js";
import { byId, html, show } from "./dom.js";
import { eventRows, eventsReach, eventsState } from "./events.js";
import { clock, dated } from "./format.js";
import { metric, metricTitle } from "./metric.js";
import { hasToken, now, Refusal, setToken } from "./node.js";
import { notices, trouble } from "./notices.js";
import { headline, path, signs, verdict } from "./overview.js";
import { here, linkTo, periods, stamp } from "./place.js";
import { savings } from "./savings.js";
import { sites } from "./sites.js";
import { tree } from "./tree.js";
import { View } from "./view.js";

/** The charts span at least this many ms. */
const leastPeriod = 60_000;

const choice = /** @type {HTMLSelectElement} */ (byId("choice"));
const since = /** @type {HTMLSelectElement} */ (byId("since"));
const token = /** @type {HTMLInputElement} */ (byId("token"));
const treePanel = /** @type {HTMLDetailsElement} */ (byId("tree-panel"));

/** @type {View} */
let view;
/** The time under the pointer or the arrow keys. @type {number | undefined} */
let pointed;
let allKeys = false, drawDue = false;

function open() {
  view?.stop();
  view = new View(here(), drawSoon, view);
  view.stayAt(here().at);
  since.value = view.since;
  if (document.hidden) {
    // It is not drawn, so its title would go stale, and it would hold one of the browser's six connections.
    view.stop();
    document.title = "Treeline";
    return;
  }
  view.start(() => treePanel.open);
  drawSoon();
}

/** @returns {import("./chart.js").Period} */
function period() {
  const first = Math.min(now(), ...["traffic", "rtt", view.metric].map(name => view.series(name).points[0]?.at ?? Infinity));
  const from = Math.max(first, now() - 60_000 * (periods.get(view.since) ?? 0));
  return { from, to: Math.max(now(), from + leastPeriod), now: now(), pointed, cursor: pointed ?? view.pin?.time };
}

function drawSoon() {
  if (drawDue) return;
  drawDue = true;
  requestAnimationFrame(() => {
    drawDue = false;
    if (view.isStopped) return;
    const denial = Object.values(view.trouble).find(error => error instanceof Refusal && error.status === 401);
    if (denial) askForToken(denial);
    else if (view.node || view.trouble.node) draw();
  });
}

/** @param {Error} denial */
function askForToken(denial) {
  view.stop();
  const wasHidden = byId("login").hidden;
  byId("view").hidden = true;
  byId("login").hidden = false;
  document.title = "Treeline";
  show("link");
  show("refusal", hasToken() && `Refused: ${denial.message}`);
  if (wasHidden) token.focus();
}

function draw() {
  const shown = period(), lost = view.trouble.answers, latest = view.series("traffic").latest;
  const { mark, text } = headline(view);
  // A time such as "90m" would mean another one tomorrow, so the address gets the moment itself.
  const { pin } = view;
  if (pin?.time !== undefined && pin.at === here().at && pin.at !== stamp(pin.time)) {
    location.replace(linkTo({ at: stamp(pin.time) }));
  }
  byId("login").hidden = true;
  byId("view").hidden = false;
  byId("view").classList.toggle("lost", !!lost);
  document.title = lost ? "Not live · Treeline" : `${mark} ${text} · Treeline`;

  show("path", path(view.zone));
  show("link", lost ? "not live" : latest && `${clock(latest.time)} UTC`);
  show("trouble", trouble(view));
  show("verdict", verdict(view, shown));
  show("notices", notices(view));
  show("past", pastNotice(shown));
  show("signs", signs(view, shown));
  show("sites", sites(view));
  show("events-state", eventsState(view, shown.now));
  show("events", eventRows(view, shown.now));
  show("events-reach", eventsReach(view, shown.now));
  show("savings", savings(view));
  show("choice", [...new Set([...view.node?.metrics ?? [], view.metric])]
    .map(name => html("option", { value: name, "data-key": name }, name)));
  if (choice.value !== here().metric) choice.value = here().metric;
  show("metric-title", metricTitle(view));
  show("metric", metric(view, shown, allKeys));
  show("tree", tree(view));
  show("footer", "Every range contains the traffic that passed the sites that it covers. ", view.node && `Served by ${view.node.site}.`);
}

/** Says so whenever the figures are not those of the present. @param {import("./chart.js").Period} period */
function pastNotice({ cursor }) {
  const back = view.pin && html("a", { href: linkTo({ at: undefined }) }, "Back to the present");
  if (cursor === undefined) return back;
  return html("strong", {}, `The charts and keys are as at ${dated(cursor)} UTC. `, back);
}

/** Stays at the tick that a metric's chart shows for a time, or with none returns to the present.
 * @param {number} [time] @param {string} metric */
function stay(time, metric = "") {
  const shown = time && view.series(metric).at(time, strideOf(period()));
  location.hash = linkTo({ at: time ? stamp(shown ? Date.parse(shown.time) : time) : undefined });
  follow();
}

/** Makes the page show what its address says. */
function follow() {
  const { zone, metric, since, at } = here(), moved = zone !== view.zone;
  pointed = undefined;
  if (moved || metric !== view.metric || since !== view.since) open();
  if (moved) byId("verdict").focus();
  view.stayAt(at);
  drawSoon();
}

addEventListener("hashchange", follow);
document.addEventListener("visibilitychange", open);
choice.addEventListener("change", () => { location.hash = linkTo({ metric: choice.value }); });
since.append(...[...periods.keys()].map(name => html("option", { value: name }, name)));
since.addEventListener("change", () => { location.hash = linkTo({ since: since.value, at: undefined }); });
byId("metric").addEventListener("click", event => {
  if (event.target === byId("more")) allKeys = !allKeys;
  drawSoon();
});
byId("login").addEventListener("submit", event => {
  event.preventDefault();
  const isToken = setToken(token.value);
  token.value = "";
  show("refusal", !isToken && "That is no token. A token begins with treeline-token-, and the command above prints one.");
  if (!isToken) return;
  view.node = undefined;
  open();
});
followCursor(period, time => {
  if (time !== pointed) drawSoon();
  pointed = time;
}, stay);

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", root.dataset.theme = dark ? "light" : "dark");
});

open();
setInterval(drawSoon, 1000); // answers grow old also when nothing arrives
