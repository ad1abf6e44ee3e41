// Tier B: one banner for every outage that stands. It never takes the focus, and never stops the page.

import { DISMISS, RETRY_ALL, actionView } from "./actions.js";
import { h, icon } from "./dom.js";
import { originView } from "./note.js";
import { Part, announcer } from "./part.js";
import { figure, progress, short, titleOf } from "./words.js";

/** @import { Action, Condition } from "./types.js" */

const TITLES_MAX = 3;
/** The outages that one click acts on, each with a call of its own. */
const CALLS_MAX = 50;
/** How long it outlasts its last condition, so that one that comes straight back causes no flicker. */
const LINGER_MS = 700;

export class Banner extends Part {
  /** @type {Set<string>} */
  #dismissed = new Set();
  /** @type {number | undefined} */
  #leavesAt;
  /** @type {HTMLElement | undefined} */
  #cameFrom;

  constructor() {
    super();
    this.addEventListener("focusin", ({ relatedTarget }) => {
      if (relatedTarget instanceof HTMLElement) this.#cameFrom = relatedTarget;
    });
  }

  draw() {
    const outages = this.#outages();
    if (outages.length === 0) return this.#leave();
    this.#leavesAt = undefined;

    const now = this.feed?.now ?? 0;
    /** @type {(outage: Condition) => number} */
    const wait = ({ retryAt = "" }) => (Date.parse(retryAt) > now ? Date.parse(retryAt) : Infinity);
    const next = outages.reduce((best, outage) => (wait(outage) < wait(best) ? outage : best));
    const total = outages.reduce((sum, outage) => sum + Number(outage.total ?? 0), 0);
    const named = outages.slice(0, TITLES_MAX);
    this.show(
      announcer(named.map(titleOf).join(", ")),
      h(
        "section",
        { class: "panel banner tier-b", part: "banner", "aria-label": "Service trouble" },
        icon("retry"),
        h(
          "div",
          { class: "text" },
          h(
            "strong",
            {},
            named.map((one) => h("span", { key: one.id, "data-error-code": one.code }, titleOf(one), originView(one))),
            outages.length > named.length && h("span", {}, `${figure(outages.length - named.length)} more`),
          ),
          h("span", { class: "timer", role: "timer" }, progress(next, now, total)),
          this.problemWith(...outages),
        ),
        h(
          "div",
          { class: "actions" },
          [RETRY_ALL, DISMISS].map((action) => actionView(action, (click) => this.#choose(click, action))),
        ),
      ),
    );
    this.countTo(next.retryAt, next.resetAt);
  }

  #outages() {
    const standing = this.feed?.standing ?? new Map();
    for (const id of this.#dismissed) if (!standing.has(id)) this.#dismissed.delete(id);
    /** @type {(condition: Condition) => boolean} */
    const isShown = ({ id, status }) => ["recovering", "throttled"].includes(short(status)) && !this.#dismissed.has(id);
    return /** @type {Condition[]} */ ([...standing.values()]).filter(isShown);
  }

  /** @type {(click: Event, action: Action) => void} */
  #choose(click, action) {
    const outages = this.#outages();
    const done = outages.slice(0, CALLS_MAX).filter((outage) => this.act(click, outage, action));
    if (action !== DISMISS) return;
    [...done, ...outages.slice(CALLS_MAX)].forEach(({ id }) => this.#dismissed.add(id));
    this.#leavesAt = 0;
    this.redraw();
  }

  #leave() {
    this.#leavesAt ??= performance.now() + LINGER_MS;
    const left = this.#leavesAt - performance.now();
    if (left > 0 && this.root.querySelector("section")) return this.redraw(left);
    if (this.root.activeElement) this.#cameFrom?.focus({ preventScroll: true });
    this.show(announcer(""));
  }
}
