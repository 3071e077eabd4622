// Helpers for building elements. Text is only ever added as text nodes, because the page's security policy forbids
// every way of parsing markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Returns the input or select element with this id. @param {string} id */
export function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Replaces only the children that differ, so that an update does not clear the focus or the selected text.
 * @param {HTMLElement} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** Returns an element that shows the row's status with the mark of its kind. @param {Row} row */
export function badge(row) {
  return make("span", { class: `kind ${row.kind}` }, row.status);
}
