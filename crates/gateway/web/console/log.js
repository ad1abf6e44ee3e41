// The live feed: one line for each notice, newest first.

import { h } from "../components/dom.js";
import { originView } from "../components/note.js";
import { counted, figure, short, titleOf } from "../components/words.js";

/** @import { Child, Condition, FeedEvent, Kind } from "../components/types.js" */
/** @typedef {{key: number, time: string, what: string, count?: string, text: string, about?: Kind | Condition}} Line */

const LINES_KEPT_MAX = 1000;
const LINES_SHOWN_MAX = 100;

export class Log {
  /** @type {Line[]} */
  #lines = [];
  /**
   * What is shown while paused.
   * @type {Line[] | undefined}
   */
  #frozen;
  #added = 0;
  #addedAtPause = 0;

  /** @param {FeedEvent} event */
  hear({ time, update = {}, gap }) {
    /** @type {Omit<Line, "key" | "time">[]} */
    const lines = [
      ...(update.notices ?? []).filter(isNews).map(({ kind, count, condition }) => ({
        what: short(condition.endReason || kind).replace("_", " "),
        count,
        text: gistOf(condition),
        about: condition,
      })),
      ...(update.suppressed ?? []).map((about) => ({ what: "suppressed", count: about.count, text: "", about })),
      ...(update.actions ?? []).map((about) => ({ what: "action", text: about.actionId, about })),
      ...(gap ? [{ what: "gap", text: gap.message ?? "" }] : []),
    ];
    const added = lines.map((line) => ({ ...line, time, key: this.#added++ })).reverse();
    if (added.length) this.#lines = [...added, ...this.#lines].slice(0, LINES_KEPT_MAX);
  }

  togglePause() {
    this.#frozen = this.#frozen ? undefined : this.#lines;
    this.#addedAtPause = this.#added;
  }

  /**
   * @param {Condition[]} known Those without a line get one at the end, so that a new page is not blank.
   * @param {(about: Kind) => boolean} passes
   * @param {(id: string) => void} open
   * @param {() => void} redraw
   * @returns {Child}
   */
  view(known, passes, open, redraw) {
    const told = new Set(this.#lines.map(({ about }) => about && idOf(about)));
    const earlier = known
      .filter(({ id }) => !told.has(id))
      .sort((one, other) => Date.parse(other.lastSeen) - Date.parse(one.lastSeen))
      .map((about) => ({
        key: about.id,
        time: about.lastSeen,
        what: "earlier",
        count: about.total,
        text: gistOf(about),
        about,
      }));
    const lines = [...(this.#frozen ?? this.#lines), ...earlier].filter(({ about }) => !about || passes(about));
    const missed = this.#frozen && this.#added - this.#addedAtPause;
    const onclick = () => {
      this.togglePause();
      redraw();
    };
    return h(
      "section",
      { class: "card log", "aria-label": "Feed" },
      h(
        "header",
        {},
        h("h2", {}, "Feed"),
        h("span", { class: "quiet" }, missed && `${counted(missed, "new line")}`),
        h("button", { type: "button", class: "button", onclick }, this.#frozen ? "Resume" : "Pause"),
      ),
      h(
        "ol",
        {},
        lines.slice(0, LINES_SHOWN_MAX).map((line) => lineView(line, open)),
      ),
      lines.length === 0 && h("p", { class: "empty" }, "Nothing matches so far."),
    );
  }
}

/**
 * Whether a notice deserves a line. One that only says that an old tier C was forgotten does not.
 * @type {(notice: {count?: string, condition: Condition}) => boolean}
 */
const isNews = ({ count, condition: { tier, standing, endReason = "" } }) =>
  Boolean(count || standing) || tier !== "TIER_C" || !/EVICTED|EXPIRED/.test(endReason);

/** @type {(about: Kind | Condition) => string | undefined} */
const idOf = (about) => ("lastSeen" in about ? about.id : undefined);

/** @type {(condition: Condition) => string} */
export const gistOf = (condition) => condition.sample?.message?.split("\n", 1)[0] || titleOf(condition);

/** @type {(tier: string) => Child} */
export const tierView = (tier) => h("span", { class: `tier tier-${short(tier)}` }, short(tier).toUpperCase());

/** @type {(about: Kind) => Child} */
export const whereView = ({ service, scope }) =>
  h("span", { class: "where" }, service, scope && h("span", { class: "quiet" }, ` ${scope}`));

/** @type {(line: Omit<Line, "key"> & {key: number | string}, open: (id: string) => void) => Child} */
function lineView({ key, time, what, count, text, about }, open) {
  const id = about && idOf(about);
  const code = about && h("code", {}, about.code);
  return h(
    "li",
    { key, class: "line", "data-what": what },
    h("time", { datetime: time }, new Date(time).toLocaleTimeString("en-GB")),
    about ? tierView(about.tier) : h("span"),
    h("span", { class: "what" }, what),
    h("span", { class: "count" }, count && `×${figure(count)}`),
    h(
      "span",
      { class: "gist" },
      id ? h("button", { type: "button", class: "opener", onclick: () => open(id) }, code) : h("span", {}, code),
      about && [whereView(about), originView(about)],
      h("span", { class: "quiet said" }, text),
    ),
  );
}
