// What the elements have in common: their attributes, the shared feed, drawing and acting.

import parts from "./parts.css" with { type: "css" };
import theme from "./theme.css" with { type: "css" };
import { sendAction } from "./actions.js";
import { h, nextFrame, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { Refusal, excuse } from "./link.js";
import { short, within } from "./words.js";

/** @import { Action, Child, Condition, FeedEvent, Source } from "./types.js" */

const PROBLEM_MS = 8_000;

/** @type {(host: Element) => ShadowRoot} */
export function styledRoot(host) {
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [theme, parts];
  return root;
}

/**
 * Text for screen readers alone. Countdowns stay out of it, or they would be read every second.
 * @type {(text: string | undefined, role?: string) => Child}
 */
export const announcer = (text, role = "status") => h("p", { class: "unseen", role }, text);

export class Part extends HTMLElement {
  static observedAttributes = [
    "gateway",
    "lane",
    "service",
    "scope",
    "environment",
    "token",
    "min-loudness",
    "for",
    "notify",
  ];

  root = styledRoot(this);
  /** @type {Feed | undefined} */
  feed;
  /** @type {string | undefined} */
  #token;
  /** @type {{id: string, text: string} | undefined} */
  #problem;
  #timer = 0;
  #refused = false;

  constructor() {
    super();
    // A token set before this module loaded is a plain property, which would hide the accessor.
    const early = Object.getOwnPropertyDescriptor(this, "token");
    if (early && Reflect.deleteProperty(this, "token")) this.token = early.value;
  }

  /** As a property, the token stays out of the markup. */
  get token() {
    return this.#token ?? this.getAttribute("token") ?? "";
  }

  set token(token) {
    this.#token = token;
    this.#rejoin();
  }

  connectedCallback() {
    this.#rejoin();
  }

  disconnectedCallback() {
    this.#rejoin();
  }

  attributeChangedCallback() {
    this.#rejoin();
  }

  /**
   * The feed that its attributes name.
   * @returns {Source}
   */
  source() {
    return {
      gateway: this.getAttribute("gateway") || import.meta.url.replace(/[^/]*$/, ""),
      token: this.token,
      lane: this.getAttribute("lane") ?? "",
      service: this.getAttribute("service") ?? "",
      scope: this.getAttribute("scope"),
      environment: this.getAttribute("environment") ?? "",
      minLoudness: this.getAttribute("min-loudness") ?? "",
    };
  }

  /** Waits for the script that is running, so that several changes or a move cost no connection. */
  #rejoin() {
    queueMicrotask(() => {
      if (this.isConnected) {
        this.feed = Feed.join(this.source(), this.#listener, this.feed);
      } else {
        this.feed?.leave(this.#listener);
        this.feed = undefined;
      }
      this.redraw();
    });
  }

  /** @param {FeedEvent} [event] */
  #listener = (event) => {
    const refusal = this.feed?.refusal;
    if (refusal && !this.#refused) this.#fire("refused", { status: refusal.status, message: refusal.message });
    this.#refused = Boolean(refusal);
    this.hear(event);
  };

  /** @type {(event?: FeedEvent) => void} */
  hear() {
    this.redraw();
  }

  /** Each element has its own. There is no feed once it has left the page. */
  draw() {}

  #draw = () => this.draw();

  /**
   * Draws in the next frame, or after `delay`. The latest delay replaces any other.
   * @param {number} [delay]
   */
  redraw = (delay) => {
    if (delay === undefined) return nextFrame(this.#draw);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => nextFrame(this.#draw), delay);
  };

  /**
   * Draws again when a countdown to one of `times` next changes.
   * @param {(string | undefined)[]} times
   */
  countTo(...times) {
    const left = times.map((time) => Date.parse(time ?? "") - (this.feed?.now ?? NaN)).find((ms) => ms > -11_000);
    if (left !== undefined) this.redraw(left > 0 ? (left % 1000) + 1 : 1000);
  }

  /** @param {Child[]} children */
  show(...children) {
    patch(this.root, children);
  }

  /**
   * Tells the page of a choice, and then the gateway, unless the page cancels the event.
   * @param {Event} click
   * @param {Condition} condition
   * @param {Action} action
   * @param {string[]} [correlationIds]
   * @returns {boolean} Whether it went ahead.
   */
  act(click, condition, action, correlationIds = []) {
    const detail = { kind: short(action.kind), action, condition, correlationIds, value: "" };
    if (!this.feed || !this.#fire("action", detail)) {
      click.preventDefault();
      return false;
    }
    const { source } = this.feed;
    // Dismissing ends a condition for everyone, which is not for one of the scopes under it to decide.
    if (detail.kind === "dismiss" && !within(source.scope ?? "", condition.scope)) return true;
    sendAction(source, condition, action, { correlationIds, value: detail.value }).catch((error) => {
      // A link has done its work, and a condition that has just ended needs none.
      if (action.url || (error instanceof Refusal && error.status === 404)) return;
      const problem = (this.#problem = { id: condition.id, text: `Not sent: ${excuse(error)}.` });
      setTimeout(() => {
        if (this.#problem === problem) this.#problem = undefined;
        this.redraw();
      }, PROBLEM_MS);
      this.redraw();
    });
    return true;
  }

  /**
   * Why the last action on one of `conditions` failed, if it did.
   * @param {Condition[]} conditions
   * @returns {Child}
   */
  problemWith(...conditions) {
    const failed = conditions.some(({ id }) => id === this.#problem?.id);
    return failed && h("p", { class: "problem", role: "alert" }, this.#problem?.text);
  }

  /** @type {(name: string, detail: object) => boolean} */
  #fire(name, detail) {
    const init = { detail, bubbles: true, composed: true, cancelable: true };
    return this.dispatchEvent(new CustomEvent(`faultgate-${name}`, init));
  }
}
