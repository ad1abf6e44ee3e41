// Tier A: says what blocks the page's form, and holds that form until the block ends.

import { actionView, offered } from "./actions.js";
import { h, icon } from "./dom.js";
import { Hold } from "./hold.js";
import { originView } from "./note.js";
import { Part, announcer } from "./part.js";
import { counted, countdown, short, titleOf, within } from "./words.js";

/** @import { Action, Child, Condition } from "./types.js" */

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
    const blocks = this.#blocks();
    const shown = blocks.slice(0, BLOCKS_MAX);
    const form = blocks.length ? this.#form() : undefined;
    const isNew = form !== this.#hold?.form;
    if (isNew) this.#exchange(form);

    const first = shown.find((block) => waysOut(block).length);
    const moved = this.#hold?.offer(first && this.#actions(first)[0]);
    this.toggleAttribute("data-blocked", blocks.length > 0);
    this.show(
      announcer(shown.map((block) => `${titleOf(block)}. ${block.sample?.userMessage ?? ""}`).join(" "), "alert"),
      blocks.length > 0 &&
        h(
          "div",
          { class: "panel anchor tier-a", part: "anchor", role: "group", "aria-label": "Blocked", tabindex: -1 },
          shown.map((block) => this.#view(block, moved && block === first)),
          blocks.length > shown.length &&
            h("p", { class: "quiet" }, counted(blocks.length - shown.length, "more block")),
        ),
    );
    // Not to the action: someone who is still typing would press it.
    if (isNew && this.#hold?.interrupted) this.root.querySelector("div")?.focus({ preventScroll: true });
    // The page may yet draw its form, or replace it.
    if (blocks.length) this.redraw(1000);
    this.countTo(...shown.map((block) => block.resetAt));
  }

  /** The blocks at or above the page's scope. One in a scope below is not this form's. */
  #blocks() {
    if (short(this.feed?.status?.level) !== "blocked" || !this.feed) return [];
    const { scope } = this.feed.source;
    return [...this.feed.standing.values()].filter(
      (one) => short(one.status) === "blocked" && (scope === null || within(one.scope, scope)),
    );
  }

  #form() {
    const id = this.getAttribute("for");
    const root = /** @type {Document | ShadowRoot} */ (this.getRootNode());
    const form = id ? root.getElementById(id) : (this.closest("form") ?? this.parentElement?.querySelector("form"));
    return form instanceof HTMLFormElement ? form : undefined;
  }

  /** @param {HTMLFormElement} [form] */
  #exchange(form) {
    const old = this.#hold;
    const hadFocus = old?.hasFocus || this.root.activeElement;
    old?.release();
    if (old && hadFocus) (old.interrupted ?? old.form.querySelector("textarea, input:not([type=hidden])"))?.focus();
    this.#hold = form && new Hold(form);
  }

  /** @type {(block: Condition) => Child[]} */
  #actions(block) {
    return waysOut(block).map((action, index) => actionView(action, (click) => this.act(click, block, action), !index));
  }

  /** @type {(block: Condition, primaryMoved?: boolean) => Child} */
  #view(block, primaryMoved) {
    const reset = countdown("Resets", block.resetAt, this.feed?.now ?? 0);
    return h(
      "div",
      { key: block.id, class: "entry", "data-error-code": block.code },
      icon("lock"),
      h(
        "div",
        { class: "text" },
        h("p", {}, h("strong", {}, titleOf(block)), " ", h("code", {}, block.code), originView(block)),
        h("p", {}, block.sample?.userMessage),
        reset && h("p", { class: "timer", role: "timer" }, reset),
        this.problemWith(block),
      ),
      h("div", { class: "actions" }, this.#actions(block).slice(primaryMoved ? 1 : 0)),
    );
  }
}

/**
 * Trying again cannot lift a block, and the countdown stands for waiting.
 * @type {(block: Condition) => Action[]}
 */
const waysOut = (block) =>
  offered(block, "wait_for_reset").filter(({ kind }) => !["retry", "regenerate"].includes(short(kind)));
