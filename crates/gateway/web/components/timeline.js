// Tier C and warnings: each goes to the elements that bear its correlation ids, or else into this list.

import { h, patch } from "./dom.js";
import { noteView } from "./note.js";
import { Part, announcer, styledRoot } from "./part.js";
import { short, titleOf } from "./words.js";

/** @import { Action, Child, Condition, FeedEvent } from "./types.js" */

/** Conditions shown, and elements that they are attached to. The latest stay. */
const NOTES_MAX = 50;
const CHILDLESS = "input, textarea, select, button, img, a";

export class Timeline extends Part {
  /** @type {Map<Element, ShadowRoot>} */
  #attached = new Map();
  /** The element that a failure belongs to may be drawn after it. */
  #observer = new MutationObserver(() => this.feed?.recent.size && this.redraw());
  #news = "";

  /** @param {FeedEvent} [event] */
  hear(event) {
    const latest = event?.update?.notices?.findLast(({ condition }) => this.feed?.recent.has(condition.id));
    if (latest) this.#news = `${titleOf(latest.condition)}. ${latest.condition.sample?.userMessage ?? ""}`;
    this.redraw();
  }

  draw() {
    this.feed?.restoreRecent();
    const page = /** @type {Document | ShadowRoot} */ (this.getRootNode());
    const marked = [...page.querySelectorAll("[data-correlation-id]")];
    const targets = new Map(marked.map((element) => [element.getAttribute("data-correlation-id"), element]));
    /** @type {Map<Element, Child[]>} */
    const placed = new Map();
    /** @type {Child[]} */
    const loose = [];
    for (const condition of [...(this.feed?.recent.values() ?? [])].slice(-NOTES_MAX).reverse()) {
      const here = condition.operations.filter((id) => targets.has(id) && placed.size < NOTES_MAX);
      for (const operation of here) {
        const target = /** @type {Element} */ (targets.get(operation));
        placed.set(target, [this.#note(condition, operation), ...(placed.get(target) ?? [])]);
      }
      if (here.length === 0) loose.unshift(this.#note(condition));
    }
    this.show(announcer(this.#news), h("div", { class: "notes", part: "timeline", tabindex: -1 }, loose));
    // Its own changes to the page must not set it off again.
    this.#observer.disconnect();
    this.#attach(placed);
    if (this.feed)
      this.#observer.observe(page, { subtree: true, childList: true, attributeFilter: ["data-correlation-id"] });
  }

  /** @param {Map<Element, Child[]>} placed */
  #attach(placed) {
    for (const [target, root] of this.#attached) {
      if (!placed.has(target) && this.#attached.delete(target)) root.host.remove();
    }
    for (const [target, notes] of placed) {
      const root = this.#attached.get(target) ?? styledRoot(document.createElement("faultgate-note"));
      this.#attached.set(target, root);
      if (!root.host.isConnected) target[target.matches(CHILDLESS) ? "after" : "append"](root.host);
      patch(root, h("div", { class: "notes" }, notes));
    }
  }

  /** @type {(condition: Condition, operation?: string) => Child} */
  #note(condition, operation) {
    /** @type {(click: Event, action: Action) => void} */
    const choose = (click, action) => {
      if (!this.act(click, condition, action, operation ? [operation] : []) || short(action.kind) !== "dismiss") return;
      // The button is about to go, and a keyboard user would be sent back to the top of the page.
      this.root.querySelector("div")?.focus({ preventScroll: true });
      this.feed?.recent.delete(condition.id);
      this.redraw();
    };
    return noteView(condition, operation, choose, this.problemWith(condition));
  }
}
