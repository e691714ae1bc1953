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
export const banner = (tone, word, ...children) =>
  html("p", { class: `banner ${tone}`, "data-key": word }, html("strong", {}, word), " ", ...children);

/**
 * A table whose columns each have a heading and a class. On a narrow screen, one of
 * the class "stacks" sets each cell beside its heading.
 * @param {[string, string][]} columns @param {(Child | Child[])[][]} rows @param {Attributes} attributes
 * @param {string[]} keys of the rows, if they hold links
 */
export function table(columns, rows, attributes = {}, keys = []) {
  /** @param {Child | Child[]} content @param {number} i */
  const cell = (content, i) => html("td", { class: columns[i][1], "data-heading": columns[i][0] }, content);
  return html("table", attributes,
    html("thead", {}, html("tr", {}, columns.map(([heading, kind]) => html("th", { class: kind }, heading)))),
    html("tbody", {}, rows.map((row, i) => html("tr", keys[i] ? { "data-key": keys[i] } : {}, row.map(cell)))));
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

/** @param {Node} node */
const keyOf = node => node instanceof Element ? node.getAttribute("data-key") : null;

/**
 * A child with a data-key keeps its element wherever others come and go, so a link
 * in focus or a chosen option is never turned into another. The rest pair up in order.
 * @param {Element} shown @param {Element} wanted
 */
function patchChildren(shown, wanted) {
  const have = Map.groupBy([...shown.childNodes], keyOf);
  const children = [...wanted.childNodes].map(node => {
    const old = have.get(keyOf(node))?.shift();
    if (old?.isEqualNode(node)) return old;
    if (!(old instanceof Element && node instanceof Element && old.tagName === node.tagName)) return node;
    patch(old, node);
    return old;
  });
  const kept = new Set(children);
  for (const old of [...shown.childNodes]) if (!kept.has(old)) old.remove();
  let next = shown.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else shown.insertBefore(child, next);
  }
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
