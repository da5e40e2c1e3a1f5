// @ts-check
// A view describes elements, and render changes the document to match. Elements
// that stay are kept, and with them the focus, the selection and what was typed.

import { visible } from "./format.js";

/**
 * Attributes, and a few others: key tells siblings apart, on… is a handler, vars sets
 * CSS variables, and initial is what a field holds when it first appears.
 * @typedef {string | number | boolean | undefined | Record<string, string | number> | ((event: Event) => void)} Prop
 * @typedef {{tag: string, props: Record<string, Prop>, children: View[]}} Tag
 * @typedef {Tag | string | false | null | undefined | ViewList} View
 * @typedef {View[]} ViewList
 */

/** @type {WeakMap<Node, {key: string, props: Tag["props"]}>} */
const drawn = new WeakMap();

/**
 * @param {string} selector a tag's name, with any classes after dots
 * @param {Tag["props"]} [props]
 * @param {...View} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || undefined }, children };
}

/** @param {Element} parent @param {View} view */
export function render(parent, view) {
  const focused = document.activeElement;
  fill(parent, view);
  // An element that is moved among its siblings loses the focus.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {View} view */
function fill(parent, view) {
  const wanted = new Map(flatten(view, ""));
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(parent, child);
    if (typeof child === "string") {
      const text = visible(child);
      if (node.textContent !== text) node.textContent = text;
    } else if (node instanceof HTMLElement || node instanceof SVGElement) {
      update(node, drawn.get(node)?.props ?? {}, child.props);
      fill(node, child.children);
    }
    drawn.set(node, { key, props: typeof child === "string" ? {} : child.props });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Yields each child with a key: its own, or else its place among the lists that hold it.
 * @param {View} view @param {string} place @returns {Generator<[string, Tag | string]>}
 */
function* flatten(view, place) {
  if (Array.isArray(view)) for (const [i, child] of view.entries()) yield* flatten(child, `${place}.${i}`);
  else if (!view) return;
  else if (typeof view === "string") yield [`text${place}`, view];
  else yield [view.props.key === undefined ? view.tag + place : `${view.tag} ${view.props.key}`, view];
}

/** @param {Element} parent @param {Tag | string} child @returns {ChildNode} */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode("");
  if (child.tag === "svg" || parent instanceof SVGElement) return document.createElementNS("http://www.w3.org/2000/svg", child.tag);
  const element = document.createElement(child.tag);
  if (child.props.initial !== undefined) Object.assign(element, { value: child.props.initial });
  return element;
}

/** @param {HTMLElement | SVGElement} element @param {Tag["props"]} was @param {Tag["props"]} props */
function update(element, was, props) {
  for (const name of Object.keys({ ...was, ...props })) {
    const value = props[name];
    if (value === was[name] || name === "key" || name === "initial") continue;
    // What a handler returns is dropped, for false would cancel the event.
    if (typeof value === "function") Object.assign(element, { [name]: (/** @type {Event} */ event) => void value(event) });
    else if (typeof value === "object")
      for (const [variable, v] of Object.entries(value)) element.style.setProperty(`--${variable}`, String(v));
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, visible(String(value)));
  }
}

/** Returns what the field that caused an event holds. @param {Event} event */
export function typed(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}
