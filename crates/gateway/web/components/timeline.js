// Tier C and warnings: each goes to the elements that bear its correlation ids, or else into this list.

import { h, patch } from "./dom.js";
import { isHidden } from "./hidden.js";
import { noteView } from "./note.js";
import { Part, announcer, styledRoot } from "./part.js";
import { endIsInView } from "./sight.js";
import { short } from "./words.js";

/** @import { FailedOperation, FeedEvent, Note, Recent } from "./types.js" */

/** Conditions shown, and elements that they are attached to. The latest stay. */
const NOTES_MAX = 50;
const CHILDLESS = "input, textarea, select, button, img, a";

export class Timeline extends Part {
  /** @type {Map<Element, ShadowRoot>} */
  #attached = new Map();
  /** The element that a failure belongs to may be drawn after it. */
  #observer = new MutationObserver(() => this.feed?.recent.size && this.redraw());
  #unseenObserver = new IntersectionObserver((entries) => {
    const isSeen = entries.some(({ isIntersecting, target }) => isIntersecting && target === this.feed?.unseenNote);
    if (isSeen) this.#pointTo(undefined);
  });
  /** @type {Set<string>} */
  #places = new Set();
  /** The id of the condition that failed last. */
  #news = "";
  /** Whether anything has failed since the last drawing. Other notes that appear are old ones. */
  #hasNews = false;

  forget() {
    this.#news = "";
  }

  /** @param {FeedEvent} [event] */
  hear(event) {
    const notices = event?.update?.notices ?? [];
    const failures = notices.filter(({ kind, count }) => short(kind) !== "changed" || Number(count));
    const latest = failures.findLast(({ condition }) => this.feed?.recent.has(condition.id));
    if (latest) {
      this.#news = latest.condition.id;
      this.#hasNews = true;
    }
    this.redraw();
  }

  draw() {
    this.feed?.restoreRecent();
    const page = /** @type {Document | ShadowRoot} */ (this.getRootNode());
    const notes = this.#notes(page);
    const fresh = notes.filter(({ place }) => !this.#places.has(place));
    // Measured before they are drawn, since they push each other down.
    const watched = fresh.filter(({ target }) => endIsInView(target ?? this));
    this.#places = new Set(notes.map(({ place }) => place));
    this.choices.keepOnly([...this.#places]);

    const news = notes.findLast(({ condition }) => condition.id === this.#news);
    if (!news) this.#news = "";
    const loose = notes.filter(({ target }) => !target).map((note) => noteView(this, note));
    this.show(
      announcer(news && `${this.words.title(news.condition)}. ${this.messageOf(news.condition, news.userMessage)}`),
      h("div", { class: "notes", part: "timeline", tabindex: -1 }, loose),
    );
    // Its own changes to the page must not set it off again.
    this.#observer.disconnect();
    this.#attach(notes);
    if (this.feed) {
      this.#observer.observe(page, { subtree: true, childList: true, attributeFilter: ["data-correlation-id"] });
    }
    this.#bringIntoView(fresh, watched);
  }

  /** @param {Element} control */
  heirsOf(control) {
    const [message] = [...this.#attached].find(([, root]) => root.contains(control)) ?? [];
    return [control.closest(".panel"), message, this.root.querySelector(".notes")];
  }

  /**
   * The notes to show, oldest first.
   * @type {(page: Document | ShadowRoot) => Note[]}
   */
  #notes(page) {
    const marked = [...page.querySelectorAll("[data-correlation-id]")];
    const targets = new Map(marked.map((element) => [element.getAttribute("data-correlation-id"), element]));
    const used = new Set();
    /** @type {Note[]} */
    const notes = [];
    for (const condition of [...(this.feed?.recent.values() ?? [])].slice(-NOTES_MAX).reverse()) {
      let isPlaced = false;
      for (const failed of condition.failed.toReversed()) {
        const target = targets.get(failed.correlationId);
        if (!target || (used.size >= NOTES_MAX && !used.has(target))) continue;
        used.add(target);
        notes.push({ ...operationNote(condition, failed), target });
        isPlaced = true;
      }
      const stray = condition.operations?.findLast(({ correlationId }) => !targets.has(correlationId));
      if (!isPlaced) notes.push(looseNote(condition));
      else if (stray) notes.push(operationNote(condition, stray));
    }
    return notes.filter(({ mark }) => !isHidden(mark)).reverse();
  }

  /** @param {Note[]} notes */
  #attach(notes) {
    const targets = new Set(notes.flatMap(({ target }) => target ?? []));
    for (const [target, root] of this.#attached) {
      if (!targets.has(target) && this.#attached.delete(target)) root.host.remove();
    }
    for (const target of targets) {
      const root = this.#attached.get(target) ?? styledRoot(document.createElement("faultgate-note"));
      this.#attached.set(target, root);
      if (!root.host.isConnected) target[target.matches(CHILDLESS) ? "after" : "append"](root.host);
      const views = notes.filter((note) => note.target === target).map((note) => noteView(this, note));
      patch(root, h("div", { class: "notes" }, views));
    }
  }

  /**
   * Scrolls to a new note if the user was looking at its place. Someone who reads elsewhere is left there, and the
   * status offers the way to it.
   * @type {(fresh: Note[], watched: Note[]) => void}
   */
  #bringIntoView(fresh, watched) {
    /** @type {(note: Note) => Element[]} */
    const drawn = ({ target, place }) => {
      const root = (target && this.#attached.get(target)) ?? this.root;
      return [...root.querySelectorAll(".note")].filter((element) => element.getAttribute("data-place") === place);
    };
    /** @type {(one: Element, other: Element) => number} */
    const byHeight = (one, other) => one.getBoundingClientRect().top - other.getBoundingClientRect().top;
    watched.flatMap(drawn).sort(byHeight).at(-1)?.scrollIntoView({ block: "nearest" });
    if (this.#hasNews && fresh.length && !watched.length) this.#pointTo(fresh.flatMap(drawn).at(-1));
    else if (!this.feed?.unseenNote?.isConnected) this.#pointTo(undefined);
    this.#hasNews = false;
  }

  /** @param {Element | undefined} note */
  #pointTo(note) {
    this.#unseenObserver.disconnect();
    if (note) this.#unseenObserver.observe(note);
    this.feed?.pointTo(note);
  }
}

/** @type {(condition: Recent, failed: FailedOperation) => Note} */
function operationNote(condition, { correlationId, userMessage = "", failedAt }) {
  const place = `${condition.id} ${correlationId}`;
  return {
    condition,
    place,
    operation: correlationId,
    userMessage,
    time: failedAt ?? condition.lastSeen,
    mark: `${place} ${failedAt ?? ""}`,
    // The gateway can end one operation's note only if it keeps them.
    staysLocal: !condition.operations?.length && condition.failed.length > 1,
  };
}

/** @type {(condition: Recent) => Note} */
const looseNote = (condition) => ({
  condition,
  place: condition.id,
  userMessage: condition.operations?.at(-1)?.userMessage ?? condition.sample?.userMessage ?? "",
  time: condition.lastSeen,
  mark: `${condition.id} ${condition.lastSeen}`,
});
