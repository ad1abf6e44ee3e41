// Takes a page's form out of use, and gives it back as it was.

import { focused, patch } from "./dom.js";
import { styledRoot } from "./part.js";

/** @import { Child } from "./types.js" */

/** @type {(event: Event) => void} */
function refuseSubmit(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

export class Hold {
  /** @type {Set<Element>} */
  #disabled = new Set();
  /** @type {{button: HTMLElement, display: string} | undefined} */
  #submit;
  #standIn = document.createElement("faultgate-action");
  #root = styledRoot(this.#standIn);
  // A framework may draw the form again at any time.
  #observer = new MutationObserver((changes) => {
    // What the page itself disables meanwhile is the page's to enable.
    for (const { target, attributeName } of changes)
      if (attributeName) this.#disabled.delete(/** @type {Element} */ (target));
    this.#apply();
  });

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.form = form;
    /** The control that lost the focus by being disabled. */
    this.interrupted = form.contains(document.activeElement) ? focused() : undefined;
    form.addEventListener("submit", refuseSubmit, true);
    this.#observer.observe(form, { subtree: true, childList: true, attributeFilter: ["disabled"] });
    this.#apply();
  }

  /**
   * Shows `action` where the submit button was.
   * @param {Child} action
   * @returns {boolean} False if the form has no such button.
   */
  offer(action) {
    patch(this.#root, action);
    return Boolean(this.#submit);
  }

  get hasFocus() {
    return Boolean(this.#root.activeElement);
  }

  release() {
    this.#observer.disconnect();
    this.form.removeEventListener("submit", refuseSubmit, true);
    this.#disabled.forEach((control) => control.removeAttribute("disabled"));
    this.#restoreSubmit();
  }

  #apply() {
    const controls = [...this.form.elements].filter((one) => one.matches("button, input, select, textarea"));
    this.#disabled = new Set(controls.filter((one) => this.#disabled.has(one) || !one.hasAttribute("disabled")));
    this.#disabled.forEach((control) => control.toggleAttribute("disabled", true));

    const button = controls.find((control) => Reflect.get(control, "type") === "submit");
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
