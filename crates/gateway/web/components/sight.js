// What the user can see of the page, and where their focus goes.

/** How far past the edge of a pane still counts as having scrolled to there. */
const SLACK_PX = 48;

/**
 * Whether the lower edge of `element` shows in the window, and in every pane that it lies in.
 * @param {Element} element
 */
export function endIsInView(element) {
  const end = element.getBoundingClientRect().bottom;
  /** @type {(top: number, bottom: number) => boolean} */
  const liesIn = (top, bottom) => end >= top && end <= bottom + SLACK_PX;
  for (let pane = outerOf(element); pane && pane !== document.documentElement; pane = outerOf(pane)) {
    const { top, bottom } = pane.getBoundingClientRect();
    const isClipped = pane.scrollHeight > pane.clientHeight && getComputedStyle(pane).overflowY !== "visible";
    if (isClipped && !liesIn(top, bottom)) return false;
  }
  return liesIn(0, innerHeight);
}

/** @type {(element: Element) => Element | null} */
const outerOf = ({ assignedSlot, parentNode, parentElement }) =>
  assignedSlot ?? (parentNode instanceof ShadowRoot ? parentNode.host : parentElement);

/**
 * Gives `element` the focus without scrolling, though it may not usually take it.
 * @type {(element: Element | null | undefined) => boolean}
 */
export function moveFocusTo(element) {
  if (!(element instanceof HTMLElement) || !element.isConnected) return false;
  if (element.tabIndex < 0 && !element.hasAttribute("tabindex")) {
    element.tabIndex = -1;
    element.addEventListener("blur", () => element.removeAttribute("tabindex"), { once: true });
  }
  element.focus({ preventScroll: true });
  return /** @type {Document | ShadowRoot} */ (element.getRootNode()).activeElement === element;
}
