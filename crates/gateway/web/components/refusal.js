// Tells the page that a token was refused. Every element says so, but each listener hears of it only once.

/** @import { Refusal } from "./link.js" */

/** The token that was last refused, and the nodes that this news has passed through. */
let told = { token: "", nodes: new WeakSet() };

/** @type {(element: Element, token: string, refusal: Refusal) => void} */
export function reportRefusal(element, token, { status, message }) {
  if (told.token !== token || told.nodes.has(element)) told = { token, nodes: new WeakSet() };
  /** @type {Node} */
  let highest = element;
  /** @type {Node | null} */
  let node = element;
  while (node && !told.nodes.has(node)) {
    told.nodes.add(node);
    highest = node;
    node = node instanceof ShadowRoot ? node.host : node.parentNode;
  }
  /** @type {(event: Event) => void} */
  const stop = (event) => event.stopPropagation();
  if (node) highest.addEventListener("faultgate-refused", stop);
  const init = { detail: { status, message }, bubbles: true, composed: true, cancelable: true };
  element.dispatchEvent(new CustomEvent("faultgate-refused", init));
  highest.removeEventListener("faultgate-refused", stop);
}
