import { followCursor, strideOf } from "./cursor.js";
import { byId, html, show } from "./dom.js";
import { eventRows, eventsReach, eventsState } from "./events.js";
import { explore, stopExploring } from "./explorer.js";
import { clock, dated } from "./format.js";
import { incidents } from "./incidents.js";
import { askForToken, followLogin } from "./login.js";
import { metric, metricTitle } from "./metric.js";
import { now, Refusal } from "./node.js";
import { notices, trouble } from "./notices.js";
import { headline, path, signs, verdict } from "./overview.js";
import { hashOf, here, linkTo, periods, stamp } from "./place.js";
import { isExploring, linkToAsk, periodOver } from "./question.js";
import { savings } from "./savings.js";
import { sites } from "./sites.js";
import { tree } from "./tree.js";
import { View } from "./view.js";
import { why } from "./why.js";

/** The charts span at least this many ms. */
const leastPeriod = 60_000;
/** Answers grow old also when nothing arrives, so the page is drawn again after so many ms, a little over a tick. */
const longestStill = 1500;

const choice = /** @type {HTMLSelectElement} */ (byId("choice"));
const since = /** @type {HTMLSelectElement} */ (byId("since"));
const treePanel = /** @type {HTMLDetailsElement} */ (byId("tree-panel"));

/** @type {View} */
let view;
/** The time under the pointer or the arrow keys. @type {number | undefined} */
let pointed;
/** Where the stretch that is being chosen began. @type {number | undefined} */
let anchor;
/** What the chart that was last clicked shows. @type {Partial<import("./question.js").Question>} */
let subject = { metric: "traffic" };
/** The incident that has been scrolled to. @type {string | undefined} */
let reached;
let allKeys = false, drawDue = false, stillTimer = 0;

function open() {
  view?.stop();
  view = new View(here(), drawSoon, view);
  view.stayAt(here().at);
  show("modes", modes());
  if (isExploring()) {
    view.stop();
    explore();
    return;
  }
  stopExploring();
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

function modes() {
  const { zone } = here(), current = { "aria-current": "page" };
  const live = hashOf(new URLSearchParams(zone === "/" ? {} : { zone }));
  return [
    html("a", { href: live, ...!isExploring() && current }, "Overview"),
    html("a", { href: linkToAsk({ value: "bytes", by: ["dst"], zone }), ...isExploring() && current }, "Explore"),
  ];
}

/** @returns {import("./chart.js").Period} */
function period() {
  const first = Math.min(now(), ...["traffic", "rtt", view.metric].map(name => view.series(name).points[0]?.at ?? Infinity));
  const from = Math.max(first, now() - 60_000 * (periods.get(view.since) ?? 0));
  return { from, to: Math.max(now(), from + leastPeriod), now: now(), pointed, anchor, cursor: pointed ?? view.pin?.time };
}

function drawSoon() {
  if (drawDue) return;
  drawDue = true;
  requestAnimationFrame(() => {
    drawDue = false;
    if (view.isStopped) return;
    clearTimeout(stillTimer);
    stillTimer = setTimeout(drawSoon, longestStill);
    const denial = Object.values(view.trouble).find(error => error instanceof Refusal && error.status === 401);
    if (denial) {
      view.stop();
      askForToken(denial, false);
    } else if (view.node || view.trouble.node) draw();
  });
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

  show("path", path(view.zone, zone => linkTo({ zone })));
  show("link", lost ? "not live" : latest && `${clock(latest.time)} UTC`);
  show("trouble", trouble(view));
  show("verdict", verdict(view, shown));
  show("notices", notices(view));
  byId("why").hidden = view.why === undefined;
  show("why", view.why !== undefined && why(view));
  show("past", pastNotice(shown));
  show("signs", signs(view, shown));
  show("sites", sites(view));
  show("incidents", incidents(view, shown.now));
  show("events-state", eventsState(view, shown.now));
  show("events", eventRows(view, shown.now));
  show("events-reach", eventsReach(view, shown.now));
  show("savings", savings(view));
  // The keys of floods are raw rises in mixed units. The banners and the incidents show the floods among them.
  const offered = view.node?.metrics.filter(name => name !== "floods") ?? [];
  show("choice", [...new Set([...offered, view.metric])]
    .map(name => html("option", { value: name, "data-key": name }, name)));
  if (choice.value !== here().metric) choice.value = here().metric;
  show("metric-title", metricTitle(view));
  show("metric", metric(view, shown, allKeys));
  show("tree", tree(view));
  show("footer", "Every range contains the traffic that passed the sites that it covers. ", view.node && `Served by ${view.node.site}.`);
  reachIncident();
}

/** Brings the incident in the address into view, once. */
function reachIncident() {
  const { incident } = here(), opened = byId("incidents").querySelector("li:has(.incident)");
  if (incident === reached || incident && !opened) return;
  reached = incident;
  opened?.scrollIntoView({ block: "nearest" });
}

/** Says so whenever the figures are not those of the present. @param {import("./chart.js").Period} period */
function pastNotice({ cursor }) {
  const back = view.pin && html("a", { href: linkTo({ at: undefined }) }, "Back to the present");
  if (cursor === undefined) return back;
  const time = view.pin?.time, window = 1000 * (view.series(subject.metric ?? "").latest?.window_s ?? 60);
  const onward = time !== undefined && html("a", { href: linkToExplore(time - window, time) }, "Explore this moment");
  return html("strong", {}, `The charts and keys are as at ${dated(cursor)} UTC. `, back, " ", onward);
}

/** @param {number} from @param {number} to */
const linkToExplore = (from, to) => linkToAsk({ ...subject, zone: view.zone, ...periodOver(from, to) });

/** @param {Element} plot */
function subjectOf(plot) {
  const text = (/** @type {string} */ name) => plot.getAttribute(name) ?? "";
  return { metric: text("data-metric"), value: text("data-value"), key: text("data-of") };
}

/** The tick that the chart which was clicked shows for a time: a peak beside it, or else the nearest. @param {number} time */
function tickFor(time) {
  const series = view.series(subject.metric ?? ""), reach = strideOf(period()), shown = series.at(time, reach);
  return series.peakNear(time, reach, subject.value) ?? (shown ? Date.parse(shown.time) : time);
}

/** Stays at the tick that a chart shows for a time, or with none returns to the present.
 * @param {number} [time] @param {Element} [plot] */
function stay(time, plot) {
  if (plot) subject = subjectOf(plot);
  location.hash = linkTo({ at: time ? stamp(tickFor(time)) : undefined });
  follow();
}

/** Makes the page show what its address says. */
function follow() {
  const { zone, metric, since, at, why } = here(), moved = zone !== view.zone || why !== view.why;
  pointed = anchor = undefined;
  if (moved || isExploring() || view.isStopped || metric !== view.metric || since !== view.since) open();
  if (moved && !isExploring()) byId("verdict").focus();
  view.stayAt(at);
  drawSoon();
}

addEventListener("hashchange", follow);
document.addEventListener("visibilitychange", () => { if (!isExploring()) open(); });
choice.addEventListener("change", () => { location.hash = linkTo({ metric: choice.value }); });
since.append(...[...periods.keys()].map(name => html("option", { value: name }, name)));
since.addEventListener("change", () => { location.hash = linkTo({ since: since.value, at: undefined }); });
byId("metric").addEventListener("click", event => {
  if (event.target === byId("more")) allKeys = !allKeys;
  drawSoon();
});
followLogin(() => {
  view.node = undefined;
  open();
});
followCursor(byId("view"), {
  period, stay,
  point(time, from) {
    if (time !== pointed) drawSoon();
    pointed = time;
    anchor = from;
  },
  stretch(from, to, plot) {
    subject = subjectOf(plot);
    location.hash = linkToExplore(from, to);
  },
});

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", root.dataset.theme = dark ? "light" : "dark");
});

open();
