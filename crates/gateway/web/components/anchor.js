// Tier A: says what blocks the page's form, and holds that form until the block ends.

import { isRetry } from "./actions.js";
import { focused, h, icon } from "./dom.js";
import { Hold } from "./hold.js";
import { originView } from "./note.js";
import { Part, announcer } from "./part.js";
import { short, within } from "./words.js";

/** @import { Child, Condition } from "./types.js" */

const BLOCKS_MAX = 3;

export class Anchor extends Part {
  /** @type {Hold | undefined} */
  #hold;

  /** A block that pages nobody has the loudness `status`, and must hold the form whatever `min-loudness` says. */
  source() {
    const source = super.source();
    const hidesBlocks = /inline|notify|^[34]$/i.test(source.minLoudness);
    return hidesBlocks ? { ...source, minLoudness: "" } : source;
  }

  draw() {
    const { words } = this;
    const blocks = this.#blocks();
    const shown = blocks.slice(0, BLOCKS_MAX);
    const form = blocks.length ? this.#form() : undefined;
    // The page may yet draw its form, or replace it.
    if (blocks.length) this.redraw(1000);
    this.countTo(...shown.map((block) => block.resetAt));
    if (form !== this.#hold?.form) this.#exchange(form);

    const first = shown.find((block) => this.#waysOut(block).length);
    const label = first ? words.action(this.#waysOut(first)[0]) : "";
    const moved = this.#hold?.offer(first && this.#actions(first)[0], label);
    this.choices.keepOnly(shown.map((block) => block.id));
    this.toggleAttribute("data-blocked", blocks.length > 0);
    this.show(
      announcer(shown.map((block) => `${words.title(block)}. ${this.messageOf(block)}`).join(" "), "alert"),
      blocks.length > 0 &&
        h(
          "div",
          { class: "panel anchor tier-a", part: "anchor", role: "group", "aria-label": words.blocks, tabindex: 0 },
          shown.map((block) => this.#view(block, moved && block === first)),
          blocks.length > shown.length && h("p", { class: "quiet" }, words.moreBlocks(blocks.length - shown.length)),
        ),
    );
    // Not to the action: someone who is still typing would press it.
    if (this.#hold?.takeFocus()) this.root.querySelector("div")?.focus({ preventScroll: true });
  }

  /** @param {Element} control */
  heirsOf(control) {
    return [this.root.querySelector(".panel"), ...super.heirsOf(control)];
  }

  /** The blocks at or above the page's scope. One in a scope below is not this form's. */
  #blocks() {
    if (short(this.feed?.status?.level) !== "blocked" || !this.feed) return [];
    const { scope } = this.feed.source;
    return this.feed.current.filter(
      (one) => short(one.status) === "blocked" && (scope === null || within(one.scope, scope)),
    );
  }

  #form() {
    const id = this.getAttribute("for");
    const root = /** @type {Document | ShadowRoot} */ (this.getRootNode());
    const form = id ? root.getElementById?.(id) : (this.closest("form") ?? this.parentElement?.querySelector("form"));
    return form instanceof HTMLFormElement ? form : undefined;
  }

  /** @param {HTMLFormElement} [form] */
  #exchange(form) {
    // An anchor that the page has removed took the focus with it.
    const hadFocus = this.isConnected ? Boolean(this.root.activeElement) : focused() === document.body;
    this.#hold?.leave(this, hadFocus);
    this.#hold = form && Hold.join(form, this);
  }

  /**
   * Trying again cannot lift a block, and the countdown stands for waiting.
   * @param {Condition} block
   */
  #waysOut(block) {
    return this.choices.offered(block, "wait_for_reset").filter((action) => !isRetry(action));
  }

  /** @type {(block: Condition) => Child[]} */
  #actions(block) {
    return this.#waysOut(block).map((action, index) =>
      this.choices.button(block.id, [{ condition: block }], action, { primary: index === 0 }),
    );
  }

  /** @type {(block: Condition, primaryMoved?: boolean) => Child} */
  #view(block, primaryMoved) {
    const reset = this.countdownTo(this.words.blockResetsIn, block.resetAt);
    return h(
      "div",
      { key: block.id, class: "entry", "data-error-code": block.code },
      icon("lock"),
      h(
        "div",
        { class: "text" },
        h("p", {}, h("strong", {}, this.words.title(block)), " ", h("code", {}, block.code), originView(block)),
        h("p", {}, this.messageOf(block)),
        reset && h("p", { class: "timer", role: "timer" }, reset),
        this.choices.feedback(block.id),
      ),
      h("div", { class: "actions" }, this.#actions(block).slice(primaryMoved ? 1 : 0)),
    );
  }
}
