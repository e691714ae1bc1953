import { followCursor } from "./cursor.js";
import { banner, byId, html, show, showRows } from "./dom.js";
import { eventRows, eventsReach, eventsState } from "./events.js";
import { clock, dated } from "./format.js";
import { metric } from "./metric.js";
import { hasToken, now, Refusal, setToken } from "./node.js";
import { headline, path, signs, verdict } from "./overview.js";
import { here, linkTo, periods } from "./place.js";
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
let cursor;
let allKeys = false, drawDue = false;

function open() {
  view?.stop();
  view = new View(here(), drawSoon, view);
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
  return { from, to: Math.max(now(), from + leastPeriod), now: now(), cursor: cursor ?? here().at };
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
  const shown = period(), lost = view.trouble.answers, latest = view.series("traffic").latest, { mark, text } = headline(view), { at } = here();
  byId("login").hidden = true;
  byId("view").hidden = false;
  byId("view").classList.toggle("lost", !!lost);
  document.title = lost ? "Not live · Treeline" : `${mark} ${text} · Treeline`;

  show("path", path(view.zone));
  show("link", lost ? "not live" : latest && `${clock(latest.time)} UTC`);
  show("trouble", lost && (lost instanceof Refusal
    ? banner("bad", "Not live", `${lost.message}. `, html("a", { href: "#" }, "Back to all sites"))
    : banner("bad", "Not live", "The node does not answer. The page keeps trying; any other node serves it too.")));
  show("verdict", verdict(view, shown));
  show("past", !!at && html("strong", {}, `The charts and keys are as at ${dated(at)} UTC. `, html("a", { href: linkTo({ at: undefined }) }, "Back to the present")),
    view.trouble.past && !lost && ` History could not be read: ${view.trouble.past.message}.`);
  show("signs", signs(view, shown));
  show("sites", sites(view));
  show("events-state", eventsState(view, shown.now));
  showRows("events", eventRows(view, shown.now));
  show("events-reach", eventsReach(view, shown.now));
  show("savings", savings(view));
  show("choice", [...new Set([...view.node?.metrics ?? [], view.metric])].map(name => html("option", { value: name }, name)));
  if (document.activeElement !== choice) choice.value = view.metric;
  show("metric-title", view.series(view.metric).latest?.top ? "Heavy hitters" : "Values");
  show("metric", metric(view, shown, allKeys));
  show("tree", tree(view));
  show("footer", "Every range contains the exact value, over the sites that it covers. ", view.node && `Served by ${view.node.site}.`);
}

addEventListener("hashchange", () => {
  const { zone, metric, since } = here(), moved = zone !== view.zone;
  if (moved || metric !== view.metric || since !== view.since) open();
  if (moved) byId("verdict").focus();
  choice.value = view.metric;
  drawSoon();
});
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
  cursor = time;
  drawSoon();
}, at => { location.hash = linkTo({ at }); });

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", root.dataset.theme = dark ? "light" : "dark");
});

open();
setInterval(drawSoon, 1000); // answers grow old also when nothing arrives
