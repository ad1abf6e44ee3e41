// What stands now, worst first.

import { h, icon } from "../components/dom.js";
import { counted, figure, progress, short, titleOf } from "../components/words.js";
import { whereView } from "./log.js";

/** @import { Child, Condition } from "../components/types.js" */
/** @typedef {{now: number, open: (id: string) => void, dismiss: (condition: Condition) => void}} NowContext */

const ROWS_MAX = 20;
const GROUPS = [
  { name: "Blocked", tone: "tier-a", statuses: ["blocked"] },
  { name: "Recovering", tone: "tier-b", statuses: ["recovering", "throttled"] },
  { name: "Degraded", tone: "warning", statuses: ["paused", "degraded"] },
];

/** @type {(standing: Condition[], context: NowContext) => Child} */
export const nowView = (standing, context) =>
  h(
    "section",
    { class: "card now", "aria-label": "Now", tabindex: -1 },
    h("header", {}, h("h2", {}, "Now")),
    GROUPS.map(({ name, tone, statuses }) => {
      // An overflow of blocks has no status of its own.
      const all = standing.filter(
        (one) => statuses.includes(short(one.status)) || (tone === "tier-a" && short(one.tier) === "a"),
      );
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
  const { id, code, folded, flapping, status } = condition;
  const marks = [
    folded && "storm",
    flapping && "flapping",
    ["throttled", "paused"].includes(short(status)) && short(status),
  ];
  const label = `Dismiss ${titleOf(condition)} in ${condition.service} ${condition.scope ?? ""}`;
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
        marks.map((mark) => mark && h("span", { class: "tag" }, mark)),
      ),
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
