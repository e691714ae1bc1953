// Choosing a time on any chart, by pointer, touch or keyboard.

/** @typedef {import("./chart.js").Period} Period */

/** How far one press of an arrow key moves, in ms. @param {Period} period */
export const strideOf = ({ from, to }) => Math.max(1000, (to - from) / 100);

/**
 * @param {() => Period} period
 * @param {(time?: number) => void} move shows a time until the pointer or the focus leaves the chart
 * @param {(time?: number) => void} stay keeps the page at a time, or with none returns it to the present
 */
export function followCursor(period, move, stay) {
  const plotOf = (/** @type {Event} */ event) => event.target instanceof Element ? event.target.closest(".chart svg") : null;
  const timeUnder = (/** @type {MouseEvent} */ event) => {
    const box = plotOf(event)?.getBoundingClientRect(), { from, to, now } = period();
    return box && Math.min(now, from + (to - from) * (event.clientX - box.left) / box.width);
  };
  document.addEventListener("pointermove", event => { if (plotOf(event)) move(timeUnder(event)); });
  document.addEventListener("click", event => { if (plotOf(event)) stay(timeUnder(event)); });
  document.addEventListener("keydown", event => {
    if (!plotOf(event) || event.altKey) return;
    const shown = period(), { from, now, cursor = now } = shown, stride = strideOf(shown);
    if (event.key === "ArrowLeft") move(Math.max(from, cursor - stride));
    else if (event.key === "ArrowRight" && cursor + stride < now) move(cursor + stride);
    else if (event.key === "Enter") stay(cursor);
    else if (event.key === "ArrowRight" || event.key === "Escape") {
      move();
      stay();
    }
  });
  for (const leaving of ["focusout", "pointerout"]) {
    document.addEventListener(leaving, event => { if (plotOf(event)) move(); });
  }
}
