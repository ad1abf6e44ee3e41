// Tier B: one banner for every outage that stands. It never takes the focus, and never stops the page.

import { DISMISS, RETRY_ALL, isLink, mayRepeatWork } from "./actions.js";
import { h, icon } from "./dom.js";
import { isHidden } from "./hidden.js";
import { NOW_MS, Part, announcer } from "./part.js";
import { dotted, originOf, short } from "./words.js";

/** @import { Child, Condition, Subject } from "./types.js" */

/** Of titles, of messages and of links. */
const SHOWN_MAX = 3;
/** The outages that one click acts on, each with a call of its own. */
const CALLS_MAX = 50;
/** How long it outlasts its last condition, so that one that comes straight back causes no flicker. */
const LINGER_MS = 700;
const BANNER = "banner";

export class Banner extends Part {
  /** @type {Condition[]} */
  #shown = [];
  /** @type {number | undefined} */
  #leavesAt;

  forget() {
    this.#shown = [];
  }

  draw() {
    const outages = (this.feed?.current ?? []).filter(
      ({ id, status }) => ["recovering", "throttled"].includes(short(status)) && !isHidden(id),
    );
    if (outages.length === 0) return this.#leave();
    this.#shown = outages;
    this.#leavesAt = undefined;

    const { words } = this;
    /** @type {(outage: Condition) => number} */
    const wait = ({ retryAt, flapping }) => (!flapping && this.timeTo(retryAt) > 0 ? this.timeTo(retryAt) : Infinity);
    const next = outages.reduce((best, outage) => (wait(outage) < wait(best) ? outage : best));
    const titles = distinct(outages.map((outage) => words.title(outage)));
    const messages = distinct(outages.map((outage) => this.messageOf(outage))).slice(0, SHOWN_MAX);
    this.show(
      announcer(titles.slice(0, SHOWN_MAX).join(", ")),
      h(
        "section",
        { class: "panel banner tier-b", part: "banner", "aria-label": words.outages },
        icon("retry"),
        h(
          "div",
          { class: "text" },
          h(
            "strong",
            {},
            titles.slice(0, SHOWN_MAX).map((title) => this.#titleView(title, outages)),
            titles.length > SHOWN_MAX && h("span", {}, words.more(titles.length - SHOWN_MAX)),
          ),
          h("span", { class: "timer", role: "timer" }, this.#progress(next, outages)),
          messages.length > 0 && h("p", { class: "message" }, messages.join(" ")),
          this.choices.feedback(BANNER),
        ),
        h("div", { class: "actions" }, this.#links(outages), this.#buttons(outages)),
      ),
    );
    this.countTo(next.retryAt, next.resetAt);
  }

  /** @type {(title: string, outages: Condition[]) => Child} */
  #titleView(title, outages) {
    const alike = outages.filter((outage) => this.words.title(outage) === title);
    const origins = distinct(alike.map(originOf)).slice(0, SHOWN_MAX).join(", ");
    return h(
      "span",
      { key: title, "data-error-code": alike[0].code },
      title,
      origins && [" ", h("span", { class: "quiet origin" }, origins)],
    );
  }

  /**
   * "5 failures · retrying in 4 s · attempt 2 of 5". A total that the token may not see is left out.
   * @type {(next: Condition, outages: Condition[]) => string}
   */
  #progress(next, outages) {
    const { words } = this;
    const total = outages.reduce((sum, outage) => sum + Number(outage.total ?? 0), 0);
    const failures = total && words.failures(total);
    // A flapping condition stands on after its work has recovered, and no notice says when that was.
    if (next.flapping) return dotted(failures, words.flapping);
    const isUnderWay = this.timeTo(next.retryAt) > -NOW_MS;
    return dotted(
      failures,
      this.countdownTo(words.retryingIn, next.retryAt) ||
        (isUnderWay && words.retryingNow) ||
        this.countdownTo(words.limitResetsIn, next.resetAt),
      next.attempt && words.attempt(next.attempt, next.maxAttempts),
      outages.some(mayRepeatWork) && words.mayRepeatWork,
    );
  }

  /** @type {(outages: Condition[]) => Child} */
  #links(outages) {
    /** @type {Map<string | undefined, Child>} */
    const byUrl = new Map();
    for (const condition of outages) {
      for (const link of condition.actions?.filter(isLink) ?? []) {
        // Nested, since the links of two conditions may have the same id.
        byUrl.set(link.url, [this.choices.button(BANNER, [{ condition }], link)]);
      }
    }
    return [...byUrl.values()].slice(0, SHOWN_MAX);
  }

  /** @type {(outages: Condition[]) => Child} */
  #buttons(outages) {
    const { choices, words } = this;
    const retriable = outages.filter((outage) => choices.canWork(outage, RETRY_ALL)).slice(0, CALLS_MAX);
    /** @type {Subject[]} */
    const retried = retriable.map((condition) => ({ condition }));
    /** @type {Subject[]} */
    const dismissed = outages.map((condition, n) => ({ condition, mark: condition.id, staysLocal: n >= CALLS_MAX }));
    return [
      retried.length > 0 && choices.button(BANNER, retried, RETRY_ALL, { label: words.retryAll }),
      choices.button(BANNER, dismissed, DISMISS, { label: words.dismiss }),
    ];
  }

  #leave() {
    this.#leavesAt ??= performance.now() + LINGER_MS;
    const left = this.#leavesAt - performance.now();
    if (left > 0 && this.#shown.some(({ id }) => !isHidden(id))) return this.redraw(left);
    this.#shown = [];
    this.choices.forget();
    this.show(announcer(""));
  }
}

/** @type {(texts: string[]) => string[]} */
const distinct = (texts) => [...new Set(texts.filter(Boolean))];
