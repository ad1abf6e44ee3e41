// The status pill, and browser notifications for whoever asks for them.

import { h, icon, withStorage } from "./dom.js";
import { Part } from "./part.js";
import { moveFocusTo } from "./sight.js";
import { dotted, originOf, short } from "./words.js";

/** @import { Condition, FeedEvent } from "./types.js" */

const CHOICE_KEY = "faultgate.notify";
const LEVELS = /** @type {const} */ (["ok", "degraded", "recovering", "throttled", "paused", "blocked"]);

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
        this.messageOf(loud[0]),
        originOf(loud[0]),
        loud.length > 1 && this.words.more(loud.length - 1),
      );
      try {
        // With one tag, a storm or a second tab replaces the notification instead of adding to a pile.
        new Notification(this.words.title(loud[0]), { body, tag: `faultgate ${loud[0].service} ${loud[0].code}` });
      } catch {
        // Phones allow notifications only from a service worker.
        this.#optedIn = false;
      }
    }
    this.redraw();
  }

  draw() {
    const { words } = this;
    const { status, stale = false, health, refusal, current, isLost, unseenNote } = this.feed ?? {};
    const cause = current?.find(({ id }) => id === status?.conditionId);
    const isOutdated = isLost || (stale && status?.conditionId && !cause);
    const level = isOutdated ? undefined : LEVELS.find((one) => one === short(status?.level));
    const label = words[level ?? (stale ? "unknown" : "connecting")];
    const mark = refusal ? words.noAccess : stale ? words.stale : health?.behind && words.behind;
    // The work behind a flapping outage may have resumed long ago.
    const resumeAt = level && (level === "blocked" || !cause?.flapping) ? status?.resumeAt : undefined;
    const resumes = this.countdownTo(words.resumesIn, resumeAt);
    this.dataset.status = level ?? "unknown";
    this.toggleAttribute("data-stale", stale);
    this.show(
      h(
        "span",
        {
          class: `pill ${level ?? "unknown"}${stale ? " stale" : ""}`,
          part: "pill",
          title: mark ? words.outOfDate : cause && dotted(words.title(cause), originOf(cause)),
        },
        h("span", { role: "status" }, this.#headline(label, cause), mark && h("span", { class: "mark" }, mark)),
        resumes && h("span", { class: "timer", role: "timer" }, resumes),
      ),
      unseenNote?.isConnected && this.#wayTo(unseenNote),
      this.#canNotify && this.#bell(),
    );
    this.countTo(resumeAt);
  }

  /**
   * A title such as "Paused after repeated failures" needs no label before it.
   * @param {string} label
   * @param {Condition} [cause]
   */
  #headline(label, cause) {
    const title = cause ? this.words.title(cause) : "";
    if (title.toLowerCase().startsWith(label.toLowerCase())) return h("strong", { class: "cause" }, title);
    return [h("strong", {}, label), title && h("span", { class: "cause" }, title)];
  }

  /** @param {Element} note */
  #wayTo(note) {
    const onclick = () => {
      note.scrollIntoView({ block: "nearest" });
      moveFocusTo(note);
    };
    const label = this.words.showNote;
    const props = { type: "button", class: "button way", part: "action", "aria-label": label, onclick };
    return h("button", props, icon("alert"), h("span", {}, label));
  }

  #bell() {
    const denied = Notification.permission === "denied";
    const onclick = async () => {
      this.#optedIn = !this.#notifies && (await Notification.requestPermission()) === "granted";
      withStorage(() => localStorage.setItem(CHOICE_KEY, this.#optedIn ? "on" : "off"));
      this.redraw();
    };
    const title = denied ? this.words.notificationsDenied : this.words.notifyMe;
    const state = { "aria-label": this.words.notifications, "aria-pressed": String(this.#notifies), disabled: denied };
    return h("button", { type: "button", class: "button bare", title, onclick, ...state }, icon("bell"));
  }
}
