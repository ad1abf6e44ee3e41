// What the elements have in common: their attributes, the shared feed, drawing and the focus.

import parts from "./parts.css" with { type: "css" };
import theme from "./theme.css" with { type: "css" };
import { Choices } from "./choices.js";
import { focused, h, nextFrame, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { reportRefusal } from "./refusal.js";
import { moveFocusTo } from "./sight.js";
import { ENGLISH } from "./strings.js";

/** @import { Child, Condition, FeedEvent, Source, Strings } from "./types.js" */

/** How long "retrying now" is taken to be true. */
export const NOW_MS = 2_000;

/** Only the gateway's own copy of this module knows where the gateway is. A bundled one has another name. */
const OWN_GATEWAY = /^(https?:[^?#]*)\/faultgate\.js([?#]|$)/.exec(import.meta.url)?.[1] ?? "";

/** A server that renders pages has no DOM, but must be able to import this. */
const BaseElement = globalThis.HTMLElement ?? Object;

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

export class Part extends BaseElement {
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
    "handles",
  ];

  root = styledRoot(this);
  choices = new Choices(this);
  /** The page's `strings`, completed with the English ones. */
  words = ENGLISH;
  /** @type {Feed | undefined} */
  feed;
  /** @type {string | undefined} */
  #token;
  /** @type {Partial<Strings> | undefined} */
  #strings;
  #timer = 0;
  /** @type {symbol | undefined} */
  #epoch;
  /** @type {unknown} */
  #reported;
  /** @type {Element | undefined} */
  #cameFrom;

  constructor() {
    super();
    for (const name of ["token", "strings"]) {
      // One that was set before this module loaded is a plain property, which would hide the accessor.
      const early = Object.getOwnPropertyDescriptor(this, name);
      if (early && Reflect.deleteProperty(this, name)) Reflect.set(this, name, early.value);
    }
    this.addEventListener("focusin", ({ relatedTarget }) => {
      if (relatedTarget instanceof Element) this.#cameFrom = relatedTarget;
    });
  }

  /** As a property, the token stays out of the markup. */
  get token() {
    return this.#token ?? this.getAttribute("token") ?? "";
  }

  set token(token) {
    this.#token = token;
    this.#rejoin();
  }

  get strings() {
    return this.#strings;
  }

  set strings(strings) {
    this.#strings = strings;
    const given = Object.entries(strings ?? {}).filter(([, value]) => value !== undefined);
    this.words = { ...ENGLISH, ...Object.fromEntries(given) };
    this.redraw();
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
    const gateway = this.getAttribute("gateway") || OWN_GATEWAY;
    return {
      gateway: gateway && gateway.replace(/\/*$/, "/"),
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
      this.#listener();
    });
  }

  /** @param {FeedEvent} [event] */
  #listener = (event) => {
    const { feed } = this;
    if (feed?.epoch !== this.#epoch) {
      this.#epoch = feed?.epoch;
      this.choices.forget();
      this.forget();
    }
    if (feed?.refusal && feed.refusal !== this.#reported) {
      this.#reported = feed.refusal;
      if (!feed.source.gateway) console.error(`${this.localName}: ${feed.refusal.message}`);
      reportRefusal(this, feed.source.token, feed.refusal);
    }
    this.hear(event);
  };

  /** @type {(event?: FeedEvent) => void} */
  hear() {
    this.redraw();
  }

  /** Drops what it has kept of an earlier scope or user. */
  forget() {}

  /** Each element has its own. There is no feed once it has left the page. */
  draw() {}

  /** If the control with the focus goes, a keyboard user would be sent back to the top of the page. */
  #draw = () => {
    const control = focused();
    const heirs = control ? this.heirsOf(control) : [];
    this.draw();
    if (control && !control.isConnected && focused() === document.body) heirs.some(moveFocusTo);
  };

  /**
   * Where the focus goes if `control` is removed, the best place first.
   * @param {Element} control
   * @returns {(Element | null | undefined)[]}
   */
  heirsOf(control) {
    return [control.closest(".panel"), this.#cameFrom, this.root.firstElementChild];
  }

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
   * The milliseconds until `time`, or NaN if there is none.
   * @param {string} [time]
   */
  timeTo(time = "") {
    return Date.parse(time) - (this.feed?.now ?? NaN);
  }

  /**
   * "Resets in 4 s", or nothing once `time` has come.
   * @type {(phrase: (duration: string) => string, time: string | undefined) => string}
   */
  countdownTo(phrase, time) {
    const left = this.timeTo(time);
    return left > 0 ? phrase(this.words.duration(left)) : "";
  }

  /**
   * Draws again when a countdown to one of `times` next changes.
   * @param {(string | undefined)[]} times
   */
  countTo(...times) {
    const left = times.map((time) => this.timeTo(time)).find((ms) => ms > -NOW_MS);
    if (left !== undefined) this.redraw(left > 0 ? (left % 1000) + 1 : 1000);
  }

  /**
   * What the producer wrote for the user, in the page's words.
   * @type {(condition: Condition, userMessage?: string) => string}
   */
  messageOf(condition, userMessage = condition.sample?.userMessage) {
    return this.words.message(condition, userMessage ?? "");
  }

  /** @param {Child[]} children */
  show(...children) {
    patch(this.root, children);
  }
}
