// Elements are only ever built here, from names and text, so no text becomes markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {(Child | Child[])[]} children */
export const note = (...children) => html("p", { class: "note" }, ...children);

/** @param {string} tone @param {string} word @param {(Child | Child[])[]} children */
export const banner = (tone, word, ...children) => html("p", { class: `banner ${tone}` }, html("strong", {}, word), " ", ...children);

/**
 * A table whose columns each have a heading and a class.
 * @param {[string, string][]} columns @param {(Child | Child[])[][]} rows @param {Attributes} attributes
 */
export function table(columns, rows, attributes = {}) {
  return html("table", attributes,
    html("thead", {}, html("tr", {}, columns.map(([heading, kind]) => html("th", { class: kind }, heading)))),
    html("tbody", {}, rows.map(row => html("tr", {}, row.map((cell, i) => html("td", { class: columns[i][1] }, cell))))));
}

/**
 * A bar that is solid up to lo, and pale from there to hi.
 * @param {Bounds} bounds @param {number} full @param {string} tone
 */
export function bar({ lo, hi }, full, tone) {
  const sure = html("span", { class: "sure" }), maybe = html("span", { class: "maybe" });
  sure.style.width = `${100 * lo / (full || 1)}%`;
  maybe.style.width = `${100 * (hi - lo) / (full || 1)}%`;
  return html("div", { class: `bar ${tone}`, "aria-hidden": "true" }, sure, maybe);
}

/**
 * Gives an element new content. It changes only what differs, so that focus,
 * scrolling and selected text outlive each tick.
 * @param {string} id @param {(Child | Child[])[]} children
 */
export function show(id, ...children) {
  patchChildren(byId(id), html("div", {}, ...children));
}

/**
 * Is show for a list that gains rows anywhere. Each row has a data-key, and keeps
 * its element, so that the link in focus is not turned into another's.
 * @param {string} id @param {HTMLElement[]} rows
 */
export function showRows(id, rows) {
  const list = byId(id), keyOf = (/** @type {Element} */ row) => row.getAttribute("data-key"), wanted = new Set(rows.map(keyOf));
  for (const old of [...list.children]) if (!wanted.has(keyOf(old))) old.remove();
  rows.forEach((row, i) => {
    const old = list.children.item(i);
    if (old && keyOf(old) === keyOf(row)) patch(old, row);
    else list.insertBefore(row, old);
  });
}

/** @param {Element} shown @param {Element} wanted */
function patchChildren(shown, wanted) {
  const have = [...shown.childNodes], want = [...wanted.childNodes];
  for (const extra of have.slice(want.length)) extra.remove();
  want.forEach((node, i) => {
    const old = have[i];
    if (!old) shown.append(node);
    else if (old instanceof Element && node instanceof Element && old.tagName === node.tagName) patch(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
}

/** @param {Element} shown @param {Element} wanted */
function patch(shown, wanted) {
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) === value) continue;
    // The content policy forbids the style attribute, but not the property.
    if (name === "style" && shown instanceof HTMLElement) shown.style.cssText = value;
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, wanted);
}
