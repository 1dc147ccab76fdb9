// Builds and updates elements. Strings only ever become text nodes or attribute values.

/**
 * @param {string} selector A tag, followed by any ".class".
 * @param {Record<string, string | boolean | undefined | (() => void)>} attributes A function is the click handler.
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.onclick = value;
    // The content security policy refuses a style attribute, but not the same through the CSSOM.
    else if (name === "style") element.style.cssText = String(value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [document.createTextNode(String(child))] : [];
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Gives an element new children and keeps those that it can, so that a live update takes away
 * neither the focus, nor a selection, nor a button in the middle of a click.
 * @param {string} id @param {Child[]} children
 */
export function show(id, ...children) {
  const parent = byId(id);
  const restoreFocus = parent.contains(document.activeElement) && rememberFocus();
  patchChildren(parent, nodes(children));
  if (restoreFocus) restoreFocus();
}

/**
 * Gives a function that, if the focus has been lost since, returns it to the element that has it now,
 * to the one that has taken its place, or else to the nearest part of the page that is still there.
 */
export function rememberFocus() {
  const key = document.activeElement?.getAttribute("data-key");
  /** @type {HTMLElement[]} */
  const path = [];
  for (let element = document.activeElement; element instanceof HTMLElement; element = element.parentElement) path.push(element);
  return () => {
    if (document.activeElement !== document.body && document.activeElement?.checkVisibility()) return;
    const successor = (key && document.querySelector(`[data-key="${CSS.escape(key)}"]`)) || path.find((element) => element.isConnected && element.matches("section, button, input"));
    if (!(successor instanceof HTMLElement)) return;
    if (successor.tabIndex < 0) successor.tabIndex = -1;
    successor.focus({ preventScroll: true });
  };
}

/** @param {Node} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (present[i] ? patch(present[i], node) : parent.appendChild(node)));
  for (const node of present.slice(wanted.length)) node.remove();
}

/** @param {ChildNode} present @param {Node} wanted */
function patch(present, wanted) {
  if (!(present instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (!present.isEqualNode(wanted)) present.replaceWith(wanted);
    return;
  }
  // A button under the pointer must never turn into one for another object.
  if (present.tagName !== wanted.tagName || present.dataset.key !== wanted.dataset.key) return present.replaceWith(wanted);
  for (const name of present.getAttributeNames()) if (!wanted.hasAttribute(name) && name !== "tabindex") present.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) === value) continue;
    if (name === "style") present.style.cssText = value;
    else present.setAttribute(name, value);
  }
  present.onclick = wanted.onclick;
  patchChildren(present, [...wanted.childNodes]);
}

/**
 * @param {string} label @param {string} about What it acts on, for a screen reader.
 * @param {() => void} click @param {string} style
 */
export function button(label, about, click, style = "plain") {
  return h(`button.${style}`, { click, "data-key": `${label} ${about}`, "aria-label": `${label} ${about}` }, label);
}
