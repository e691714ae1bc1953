// Choosing a time or a stretch on any chart, by pointer, touch or keyboard.

/** @typedef {import("./chart.js").Period} Period */
/**
 * @typedef {object} Follower
 * @property {() => Period} period
 * @property {(time?: number, anchor?: number) => void} point shows a time for now, and the stretch from an
 *   anchor to it, or with none ceases to
 * @property {(time?: number, plot?: Element) => void} stay chooses a time, or with none lets go of it
 * @property {(from: number, to: number, plot: Element) => void} stretch chooses one
 */

/** A pointer that has moved fewer pixels than this has clicked, not dragged. */
const leastDrag = 8;

/** How far one press of an arrow key moves, in ms. @param {Period} period */
export const strideOf = ({ from, to, stride }) => stride ?? Math.max(1000, (to - from) / 100);

/** @param {Element} root of the charts @param {Follower} follower */
export function followCursor(root, { period, point, stay, stretch }) {
  /** What has pointed last. Only that can take the cursor away. @type {"pointer" | "keys" | undefined} */
  let holder;
  /** The last press on a chart. @type {{plot: Element, x: number, time: number, isDown: boolean, isDrag: boolean} | undefined} */
  let press;
  /** @param {Event} event */
  const plotOf = ({ target }) => target instanceof Element && root.contains(target) ? target.closest(".chart svg") : null;
  /** @param {typeof holder} by @param {number} time @param {number} [anchor] */
  const hold = (by, time, anchor) => {
    holder = by;
    point(time, anchor);
  };
  /** @param {typeof holder} by */
  const release = by => { if (holder === by) point(); };
  /** @param {Element} plot @param {MouseEvent} event */
  const timeUnder = (plot, event) => {
    const box = plot.getBoundingClientRect(), { from, to, now } = period();
    return Math.min(now, from + (to - from) * Math.max(0, event.clientX - box.left) / box.width);
  };
  /** @param {Element} plot @param {number} a @param {number} b */
  const choose = (plot, a, b) => stretch(Math.min(a, b), Math.max(a, b), plot);

  document.addEventListener("pointerdown", event => {
    const plot = event.button === 0 && plotOf(event);
    press = plot ? { plot, x: event.clientX, time: timeUnder(plot, event), isDown: true, isDrag: false } : undefined;
  });
  // A redraw under a resting mouse fires pointerout too, so only a real move counts as leaving.
  document.addEventListener("pointermove", event => {
    const plot = plotOf(event);
    if (press?.isDown) press.isDrag ||= Math.abs(event.clientX - press.x) >= leastDrag;
    if (press?.isDown && press.isDrag) hold("pointer", timeUnder(press.plot, event), press.time);
    else if (plot) hold("pointer", timeUnder(plot, event));
    else release("pointer");
  });
  document.addEventListener("pointerup", event => {
    if (!press?.isDown) return;
    press.isDown = false;
    if (press.isDrag) choose(press.plot, press.time, timeUnder(press.plot, event));
  });
  document.addEventListener("pointercancel", () => { press = undefined; });
  document.addEventListener("pointerout", event => { if (!event.relatedTarget) release("pointer"); });
  document.addEventListener("focusout", event => { if (plotOf(event)) release("keys"); });
  document.addEventListener("click", event => {
    const plot = plotOf(event);
    if (plot && !press?.isDrag) stay((holder === "pointer" && period().pointed) || timeUnder(plot, event), plot);
  });
  document.addEventListener("keydown", event => {
    const plot = plotOf(event);
    if (!plot || event.altKey) return;
    const shown = period(), { from, now, cursor = now } = shown, stride = strideOf(shown);
    const anchor = event.shiftKey ? shown.anchor ?? cursor : undefined;
    if (event.key === "ArrowLeft") hold("keys", Math.max(from, cursor - stride), anchor);
    else if (event.key === "ArrowRight" && (event.shiftKey || cursor + stride < now)) {
      hold("keys", Math.min(now, cursor + stride), anchor);
    } else if (event.key === "Enter" && shown.anchor !== undefined) choose(plot, shown.anchor, cursor);
    else if (event.key === "Enter") stay(cursor, plot);
    else if (event.key === "ArrowRight" || event.key === "Escape") stay();
  });
}
