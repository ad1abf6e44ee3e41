// What an element offers, and what becomes of a click: a question, an event for the page, a call, and word of how it went.

import { actionView, isLink, isRetry, retryNeedsAsking, sendAction } from "./actions.js";
import { h } from "./dom.js";
import { hide } from "./hidden.js";
import { Refusal } from "./link.js";
import { short, within } from "./words.js";

/** @import { Part } from "./part.js" */
/** @import { Action, ActionDetail, Child, Condition, Subject } from "./types.js" */
/**
 * @typedef {object} Progress
 * @property {"askToRetry" | "retryRequested" | "notSent" | "notAllowed" | "sessionExpired"} [says]
 * @property {Action} [busyWith] It is not taken again meanwhile.
 * @property {() => void} [confirm]
 */

const SHOWN_MS = { requested: 4_000, problem: 8_000 };

export class Choices {
  #part;
  /**
   * By the place that the choice was made in: a note, a block or the banner.
   * @type {Map<string, Progress>}
   */
  #progress = new Map();

  /** @param {Part} part */
  constructor(part) {
    this.#part = part;
  }

  forget() {
    this.#progress.clear();
  }

  /**
   * Whether choosing `action` can have an effect.
   * @type {(condition: Condition, action: Action) => boolean}
   */
  canWork(condition, action) {
    const handled = this.#part.getAttribute("handles")?.split(/[\s,]+/) ?? [];
    return isLink(action) || handled.includes(short(action.kind)) || this.#maySend({ condition }, action);
  }

  /**
   * The actions that can work, less those of the `covered` kinds, which the caller shows in its own way. Links stay.
   * @type {(condition: Condition, ...covered: string[]) => Action[]}
   */
  offered(condition, ...covered) {
    return (condition.actions ?? [])
      .filter((action) => isLink(action) || !covered.includes(short(action.kind)))
      .filter((action) => this.canWork(condition, action));
  }

  /** @type {(place: string, subjects: Subject[], action: Action, more?: {label?: string, primary?: boolean}) => Child} */
  button(place, subjects, action, { label = this.#part.words.action(action), primary = false } = {}) {
    const view = actionView(action, label, (click) => this.choose(click, place, subjects, action), primary);
    // Not `disabled`, which would drop the focus.
    view.props["aria-disabled"] = this.#isBusy(place, action) && "true";
    return view;
  }

  /** @type {(click: MouseEvent, place: string, subjects: Subject[], action: Action) => void} */
  choose(click, place, subjects, action) {
    if (click.detail > 1 || this.#isBusy(place, action)) {
      click.preventDefault();
      return;
    }
    const goAhead = () => this.#carryOut(click, place, subjects, action);
    const mustAsk = isRetry(action) && !isLink(action) && subjects.some(retryNeedsAsking);
    if (mustAsk) this.#set(place, { says: "askToRetry", confirm: goAhead });
    else goAhead();
  }

  /**
   * The question or the outcome of the last choice in `place`.
   * @type {(place: string) => Child}
   */
  feedback(place) {
    const { says, confirm } = this.#progress.get(place) ?? {};
    const { words } = this.#part;
    if (!says) return false;
    if (says === "retryRequested") return h("p", { key: says, class: "feedback", role: "status" }, words[says]);
    if (!confirm) return h("p", { key: says, class: "feedback problem", role: "alert" }, words[says]);
    /** @type {(label: string, answer: () => void) => Child} */
    const answerView = (label, answer) => {
      // The second click of a double click may land here, and is no answer.
      const onclick = (/** @type {MouseEvent} */ click) => click.detail > 1 || answer();
      return h("button", { type: "button", class: "button", part: "action", onclick }, label);
    };
    return h(
      "div",
      { key: says, class: "feedback actions" },
      h("p", { role: "alert" }, words[says]),
      answerView(words.retryAnyway, confirm),
      answerView(words.cancel, () => this.#set(place)),
    );
  }

  /** Drops the questions that were asked in other places than these, which are the ones that still show. */
  keepOnly(/** @type {string[]} */ places) {
    for (const place of this.#progress.keys()) if (!places.includes(place)) this.#progress.delete(place);
  }

  /** @type {(click: MouseEvent, place: string, subjects: Subject[], action: Action) => Promise<void>} */
  async #carryOut(click, place, subjects, action) {
    const sending = subjects.map((subject) => this.#send(click, subject, action));
    // A link has done its work, whatever the gateway says.
    if (isLink(action)) return void Promise.allSettled(sending);
    const pending = { busyWith: action };
    this.#set(place, pending);
    const failure = (await Promise.allSettled(sending)).find((result) => result.status === "rejected");
    this.#part.redraw();
    if (this.#progress.get(place) !== pending) return;
    if (failure) this.#set(place, { says: problemOf(failure.reason) }, SHOWN_MS.problem);
    else if (isRetry(action)) this.#set(place, { says: "retryRequested", busyWith: action }, SHOWN_MS.requested);
    else this.#set(place);
  }

  /**
   * Tells the page, and then the gateway, unless the page cancels the event.
   * @type {(click: MouseEvent, subject: Subject, action: Action) => Promise<void>}
   */
  async #send(click, subject, action) {
    const { condition, operation, mark } = subject;
    const { feed } = this.#part;
    const correlationIds = operation ? [operation] : [];
    /** @type {ActionDetail} */
    const detail = { kind: short(action.kind), action, condition, correlationIds, value: "" };
    const init = { detail, bubbles: true, composed: true, cancelable: true };
    if (!feed || !this.#part.dispatchEvent(new CustomEvent("faultgate-action", init))) {
      click.preventDefault();
      return;
    }
    try {
      if (this.#maySend(subject, action))
        await sendAction(feed.source, condition, action, correlationIds, detail.value);
    } catch (error) {
      const hasEnded = error instanceof Refusal && error.status === 404;
      if (!hasEnded) throw error;
    }
    if (detail.kind === "dismiss" && mark) hide(mark);
  }

  /** @type {(subject: Subject, action: Action) => boolean} */
  #maySend({ condition, staysLocal }, action) {
    const { feed } = this.#part;
    if (!feed?.mayActOn(condition)) return false;
    if (short(action.kind) !== "dismiss") return true;
    // Dismissing ends a condition for everyone, which is not for one of its scopes or operations to decide.
    return !staysLocal && within(feed.source.scope ?? "", condition.scope);
  }

  /** @type {(place: string, action: Action) => boolean} */
  #isBusy(place, action) {
    return this.#progress.get(place)?.busyWith?.id === action.id;
  }

  /** @type {(place: string, progress?: Progress, forMs?: number) => void} */
  #set(place, progress, forMs) {
    if (progress) this.#progress.set(place, progress);
    else this.#progress.delete(place);
    if (forMs) setTimeout(() => this.#progress.get(place) === progress && this.#set(place), forMs);
    this.#part.redraw();
  }
}

/** @type {(error: unknown) => Progress["says"]} */
function problemOf(error) {
  const status = error instanceof Refusal && error.status;
  if (status === 401) return "sessionExpired";
  return status === 403 ? "notAllowed" : "notSent";
}
