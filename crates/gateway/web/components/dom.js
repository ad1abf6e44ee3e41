// Draws views. A string only ever becomes a text node, and a node that stays is kept, with its focus.

/** @import { Child, View } from "./types.js" */

/** @type {WeakMap<Node, {key: string, props: View["props"]}>} */
const drawn = new WeakMap();
/** @type {Set<() => void>} */
const due = new Set();

/**
 * Describes an element. `key` names it among its siblings, `on…` are handlers, and the rest are attributes.
 * @type {(tag: string, props?: View["props"], ...children: Child[]) => View}
 */
export const h = (tag, props = {}, ...children) => ({ tag, props, children });

/**
 * Makes the children of `parent` match `children`, touching only what differs.
 * @param {Element | ShadowRoot} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = new Map(keyed(children, ""));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const node = kept.get(key) ?? createNode(parent, view);
    if (typeof view !== "string") patchElement(node, view);
    else if (node.data !== view) node.data = view;
    drawn.set(node, { key, props: typeof view === "string" ? {} : view.props });
    if (node === next) next = node.nextSibling;
    else if (node.isConnected && parent.moveBefore) parent.moveBefore(node, next);
    else parent.insertBefore(node, next);
  }
}

/** @type {(children: Child[], path: string) => [string, View | string][]} */
const keyed = (children, path) =>
  children.flatMap((child, index) => {
    if (Array.isArray(child)) return keyed(child, `${path}${index}.`);
    if (!child) return [];
    if (typeof child === "string") return [[`${path}${index}`, child]];
    return [[`${path}${child.tag}:${child.props.key ?? index}`, child]];
  });

/** @type {(parent: Node, view: View | string) => Node} */
function createNode(parent, view) {
  if (typeof view === "string") return new Text();
  const isSvg = view.tag === "svg" || parent instanceof SVGElement;
  return isSvg ? document.createElementNS("http://www.w3.org/2000/svg", view.tag) : document.createElement(view.tag);
}

/** @type {(element: Element, view: View) => void} */
function patchElement(element, { props, children }) {
  const before = drawn.get(element)?.props ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value);
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  patch(element, children);
}

/**
 * Runs `draw` once in the next frame, however often it is asked for.
 * @param {() => void} draw
 */
export function nextFrame(draw) {
  if (due.size === 0) {
    requestAnimationFrame(() => {
      const draws = [...due];
      due.clear();
      for (const one of draws) {
        try {
          one();
        } catch (error) {
          // A mistake in one element's `strings` must not keep the anchor from giving the form back.
          reportError(error);
        }
      }
    });
  }
  due.add(draw);
}

/** The focused element, even inside a shadow root. */
export function focused() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element instanceof HTMLElement ? element : undefined;
}

/** @type {(use: () => void) => void} */
export function withStorage(use) {
  try {
    use();
  } catch {
    // A sandboxed frame has none, and what was to be stored then lasts as long as the page.
  }
}

const ICONS = {
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  retry: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12.5 1.5v3h-3",
  alert: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12M8 5v3.5M8 11v.01",
  warning: "M8 2.5l6 10.5H2zM8 6.5V9M8 11v.01",
  bell: "M3 11.5h10l-1.2-2v-3a3.8 3.8 0 0 0-7.6 0v3zM6.8 14h2.4",
  close: "M4 4l8 8M12 4l-8 8",
};

/** @type {(name: keyof typeof ICONS) => View} */
export const icon = (name) =>
  h("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
