// Choosing a time on any chart, by pointer, touch or keyboard.

/** @typedef {import("./chart.js").Period} Period */

/** How far one press of an arrow key moves, in ms. @param {Period} period */
export const strideOf = ({ from, to }) => Math.max(1000, (to - from) / 100);

/** @param {Event} event */
const plotOf = event => event.target instanceof Element ? event.target.closest(".chart svg") : null;

/**
 * @param {() => Period} period
 * @param {(time?: number) => void} point shows a time for now, or with none ceases to
 * @param {(time?: number, metric?: string) => void} stay keeps the page at a time of a metric's chart,
 *   or with none returns it to the present
 */
export function followCursor(period, point, stay) {
  /** What has pointed last. Only that can take the cursor away. @type {"pointer" | "keys" | undefined} */
  let holder;
  /** @param {typeof holder} by @param {number} time */
  const hold = (by, time) => {
    holder = by;
    point(time);
  };
  /** @param {typeof holder} by */
  const release = by => { if (holder === by) point(); };
  /** @param {Element} plot @param {MouseEvent} event */
  const timeUnder = (plot, event) => {
    const box = plot.getBoundingClientRect(), { from, to, now } = period();
    return Math.min(now, from + (to - from) * (event.clientX - box.left) / box.width);
  };
  /** @param {Element} plot @param {number} time */
  const stayOn = (plot, time) => stay(time, plot.getAttribute("data-metric") ?? "");

  // A redraw under a resting mouse fires pointerout too, so only a real move counts as leaving.
  document.addEventListener("pointermove", event => {
    const plot = plotOf(event);
    if (plot) hold("pointer", timeUnder(plot, event));
    else release("pointer");
  });
  document.addEventListener("pointerout", event => { if (!event.relatedTarget) release("pointer"); });
  document.addEventListener("focusout", event => { if (plotOf(event)) release("keys"); });
  document.addEventListener("click", event => {
    const plot = plotOf(event);
    if (plot) stayOn(plot, (holder === "pointer" && period().pointed) || timeUnder(plot, event));
  });
  document.addEventListener("keydown", event => {
    const plot = plotOf(event);
    if (!plot || event.altKey) return;
    const shown = period(), { from, now, cursor = now } = shown, stride = strideOf(shown);
    if (event.key === "ArrowLeft") hold("keys", Math.max(from, cursor - stride));
    else if (event.key === "ArrowRight" && cursor + stride < now) hold("keys", cursor + stride);
    else if (event.key === "Enter") stayOn(plot, cursor);
    else if (event.key === "ArrowRight" || event.key === "Escape") stay();
  });
}
