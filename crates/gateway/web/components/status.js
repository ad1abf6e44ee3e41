// The status pill, and browser notifications for whoever asks for them.

import { h, icon, withStorage } from "./dom.js";
import { excuse } from "./link.js";
import { Part } from "./part.js";
import { countdown, dotted, originOf, short, titleOf } from "./words.js";

/** @import { FeedEvent } from "./types.js" */

const CHOICE_KEY = "faultgate.notify";

export class StatusPill extends Part {
  /** @type {Set<string>} */
  #notified = new Set();
  #optedIn = false;

  constructor() {
    super();
    withStorage(() => (this.#optedIn = localStorage.getItem(CHOICE_KEY) === "on"));
  }

  get #canNotify() {
    return this.hasAttribute("notify") && "Notification" in window;
  }

  get #notifies() {
    return this.#canNotify && this.#optedIn && Notification.permission === "granted";
  }

  /**
   * Notifies from here rather than in `draw`, since a tab in the background gets no frames.
   * @param {FeedEvent} [event]
   */
  hear(event) {
    for (const id of this.#notified) if (!this.feed?.standing.has(id)) this.#notified.delete(id);
    const loud = (event?.update?.notices ?? [])
      .filter(({ kind }) => ["opened", "changed"].includes(short(kind)))
      .map((notice) => notice.condition)
      .filter(({ id, loudness }) => short(loudness) === "notify" && !this.#notified.has(id));
    loud.forEach(({ id }) => this.#notified.add(id));
    if (loud.length && this.#notifies) {
      const body = dotted(
        loud[0].sample?.userMessage,
        originOf(loud[0]),
        loud.length > 1 && `and ${loud.length - 1} more`,
      );
      try {
        // With one tag, a storm or a second tab replaces the notification instead of adding to a pile.
        new Notification(titleOf(loud[0]), { body, tag: `faultgate ${loud[0].service} ${loud[0].code}` });
      } catch {
        // Phones allow notifications only from a service worker.
        this.#optedIn = false;
      }
    }
    this.redraw();
  }

  draw() {
    const { status, stale = false, health, error, refusal, standing, now = 0 } = this.feed ?? {};
    const level = status ? short(status.level) : "unknown";
    const cause = standing?.get(status?.conditionId ?? "");
    const label =
      { ok: "OK", unknown: stale ? "Unknown" : "Connecting" }[level] ?? level[0].toUpperCase() + level.slice(1);
    const mark = refusal ? "no access" : stale ? "stale" : health?.behind && "behind";
    const why = error ? excuse(error) : health?.troubles?.[0]?.message;
    const resumes = countdown("resumes", status?.resumeAt, now);
    this.dataset.status = level;
    this.toggleAttribute("data-stale", stale);
    this.show(
      h(
        "span",
        {
          class: `pill ${level}${stale ? " stale" : ""}`,
          part: "pill",
          title: why || (cause && dotted(titleOf(cause), originOf(cause))),
        },
        h(
          "span",
          { role: "status" },
          h("strong", {}, label),
          cause && h("span", { class: "cause" }, titleOf(cause)),
          mark && h("span", { class: "mark" }, mark),
        ),
        resumes && h("span", { class: "timer", role: "timer" }, resumes),
      ),
      this.#canNotify && this.#bell(),
    );
    this.countTo(status?.resumeAt);
  }

  #bell() {
    const denied = Notification.permission === "denied";
    const onclick = async () => {
      this.#optedIn = !this.#notifies && (await Notification.requestPermission()) === "granted";
      withStorage(() => localStorage.setItem(CHOICE_KEY, this.#optedIn ? "on" : "off"));
      this.redraw();
    };
    const title = denied ? "The browser blocks notifications from this site" : "Notify me of blocks and long outages";
    const state = { "aria-label": "Notifications", "aria-pressed": String(this.#notifies), disabled: denied };
    return h("button", { type: "button", class: "button bare", title, onclick, ...state }, icon("bell"));
  }
}
