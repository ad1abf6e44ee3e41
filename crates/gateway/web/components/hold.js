// Takes a page's form out of use, and gives it back as it was.

import { focused, patch } from "./dom.js";
import { styledRoot } from "./part.js";
import { moveFocusTo } from "./sight.js";

/** @import { Child } from "./types.js" */

/** @type {(event: Event) => void} */
function refuseSubmit(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** The most of a form's width that the action in it may take, and about what a button needs. */
const ACTION_SHARE_MAX = 0.45;
const BUTTON_PX = { letter: 8, padding: 30 };

/**
 * One for each form, however many anchors hold it. A second would take the first one's changes for the page's own.
 * @type {WeakMap<HTMLFormElement, Hold>}
 */
const holds = new WeakMap();

export class Hold {
  /** @type {Set<Element>} */
  #anchors = new Set();
  /**
   * The control that lost the focus by being disabled.
   * @type {HTMLElement | undefined}
   */
  #interrupted;
  #focusIsLoose = false;
  #hasAction = false;
  /** @type {Set<Element>} */
  #disabled = new Set();
  /** @type {{button: HTMLElement, display: string} | undefined} */
  #submit;
  #standIn = document.createElement("faultgate-action");
  #root = styledRoot(this.#standIn);
  // A framework may draw the form again at any time.
  #observer = new MutationObserver((changes) => this.#notePageChanges(changes));

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.form = form;
    const page = /** @type {Document | ShadowRoot} */ (form.getRootNode());
    this.#interrupted = form.contains(page.activeElement) ? focused() : undefined;
    this.#focusIsLoose = Boolean(this.#interrupted);
    form.addEventListener("submit", refuseSubmit, true);
    this.#observer.observe(form, { subtree: true, childList: true, attributeFilter: ["disabled"] });
    this.#apply();
  }

  /** @type {(form: HTMLFormElement, anchor: Element) => Hold} */
  static join(form, anchor) {
    const hold = holds.get(form) ?? new Hold(form);
    holds.set(form, hold);
    hold.#anchors.add(anchor);
    return hold;
  }

  /**
   * The last anchor to leave gives the form back.
   * @type {(anchor: Element, hadFocus: boolean) => void}
   */
  leave(anchor, hadFocus) {
    this.#anchors.delete(anchor);
    if (this.#anchors.size) return;
    const returnsFocus = (hadFocus && (anchor.isConnected || this.#interrupted)) || this.#root.activeElement;
    this.#release();
    const field = this.form.querySelector("textarea, input:not([type=hidden])");
    if (returnsFocus) [this.#interrupted, field].some(moveFocusTo);
  }

  /** Whether the focus was in the form, and the caller is the first to offer it a place. */
  takeFocus() {
    const wasLoose = this.#focusIsLoose;
    this.#focusIsLoose = false;
    return wasLoose;
  }

  /**
   * Shows `action` where the submit button was.
   * @param {Child} action
   * @param {string} label
   * @returns {boolean} False if the form has no such button, or no room for the label.
   */
  offer(action, label) {
    const room = this.form.offsetWidth * ACTION_SHARE_MAX;
    this.#hasAction = Boolean(action) && label.length * BUTTON_PX.letter + BUTTON_PX.padding <= room;
    this.#standIn.style.maxWidth = `${room}px`;
    patch(this.#root, this.#hasAction && action);
    this.#notePageChanges(this.#observer.takeRecords());
    return Boolean(this.#submit);
  }

  #release() {
    holds.delete(this.form);
    this.#observer.disconnect();
    this.form.removeEventListener("submit", refuseSubmit, true);
    this.#disabled.forEach((control) => control.removeAttribute("disabled"));
    this.#restoreSubmit();
  }

  /** @param {MutationRecord[]} changes */
  #notePageChanges(changes) {
    // What the page itself disables meanwhile is the page's to enable.
    for (const { target, attributeName } of changes) {
      if (attributeName) this.#disabled.delete(/** @type {Element} */ (target));
    }
    this.#apply();
  }

  #apply() {
    const controls = [...this.form.elements].filter((one) => one.matches("button, input, select, textarea"));
    this.#disabled = new Set(controls.filter((one) => this.#disabled.has(one) || !one.hasAttribute("disabled")));
    this.#disabled.forEach((control) => control.toggleAttribute("disabled", true));

    const button = controls.find((control) => this.#hasAction && Reflect.get(control, "type") === "submit");
    if (button !== this.#submit?.button || !this.#standIn.isConnected) {
      this.#restoreSubmit();
      if (button instanceof HTMLElement) {
        this.#submit = { button, display: button.style.display };
        button.style.setProperty("display", "none", "important");
        button.after(this.#standIn);
      }
    }
    this.#observer.takeRecords();
  }

  #restoreSubmit() {
    this.#submit?.button.style.setProperty("display", this.#submit.display);
    this.#submit = undefined;
    this.#standIn.remove();
  }
}
