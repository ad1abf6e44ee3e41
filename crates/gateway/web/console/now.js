// What stands now, worst first.

import { h, icon } from "../components/dom.js";
import { originView } from "../components/note.js";
import { counted, figure, originOf, progress, short, titleOf } from "../components/words.js";
import { gistOf, whereView } from "./log.js";

/** @import { Child, Condition } from "../components/types.js" */
/** @typedef {{now: number, open: (id: string) => void, dismiss: (condition: Condition) => void}} NowContext */

const ROWS_MAX = 20;

/** @type {(condition: Condition, ...levels: string[]) => boolean} */
const hasStatus = ({ status }, ...levels) => levels.includes(short(status));
/** @type {(condition: Condition) => boolean} */
const isSurge = (condition) => condition.code === "ERROR_SURGE" && hasStatus(condition, "ok");

/** @type {{name: string, tone: string, takes: (condition: Condition) => boolean}[]} */
const GROUPS = [
  // An overflow of blocks has no status of its own.
  { name: "Blocked", tone: "tier-a", takes: (one) => hasStatus(one, "blocked") || short(one.tier) === "a" },
  { name: "Recovering", tone: "tier-b", takes: (one) => hasStatus(one, "recovering", "throttled") },
  { name: "Surging", tone: "tier-c", takes: isSurge },
  { name: "Degraded", tone: "warning", takes: (one) => hasStatus(one, "paused", "degraded") },
];

/** @type {(standing: Condition[], context: NowContext) => Child} */
export const nowView = (standing, context) =>
  h(
    "section",
    { class: "card now", "aria-label": "Now", tabindex: -1 },
    h("header", {}, h("h2", {}, "Now")),
    GROUPS.map(({ name, tone, takes }) => {
      const all = standing.filter(takes);
      return h(
        "div",
        { class: `group ${all.length ? tone : "unknown"}`, "data-group": name.toLowerCase() },
        h("h3", {}, name, h("span", { class: "tally" }, figure(all.length))),
        h(
          "ul",
          {},
          all
            .slice(-ROWS_MAX)
            .reverse()
            .map((condition) => rowView(condition, context)),
        ),
        all.length > ROWS_MAX &&
          h("p", { class: "empty" }, `${counted(all.length - ROWS_MAX, "older one")}: narrow the filter.`),
      );
    }),
  );

/** @type {(condition: Condition, context: NowContext) => Child} */
function rowView(condition, { now, open, dismiss }) {
  const { id, code, folded, flapping, hold, status } = condition;
  const marks = [
    folded && "storm",
    flapping && "flapping",
    hold && "holds calls",
    ["throttled", "paused"].includes(short(status)) && short(status),
  ];
  const place = [condition.service, condition.scope, originOf(condition)].filter(Boolean).join(" ");
  const label = `Dismiss ${titleOf(condition)} in ${place}`;
  return h(
    "li",
    { key: id, class: "row", "data-error-code": code },
    h(
      "div",
      { class: "text" },
      h(
        "p",
        {},
        h("button", { type: "button", class: "opener", onclick: () => open(id) }, h("strong", {}, titleOf(condition))),
        h("code", {}, code),
        originView(condition),
        marks.map((mark) => mark && h("span", { class: "tag" }, mark)),
      ),
      // Every surge has the same title, and only its message names the error.
      isSurge(condition) && h("p", { class: "said" }, gistOf(condition)),
      h("p", {}, whereView(condition), h("span", { class: "quiet timer" }, progress(condition, now))),
    ),
    h(
      "button",
      {
        type: "button",
        class: "button bare",
        title: "Dismiss for everyone",
        "aria-label": label,
        onclick: () => dismiss(condition),
      },
      icon("close"),
    ),
  );
}
