// The gateway itself: its lanes, their owners and their lag.

import { h } from "../components/dom.js";
import { figure } from "../components/words.js";

/** @import { Child, Gateway } from "../components/types.js" */

/** @type {(gateway: Gateway) => Child} */
export const lanesView = ({ version, bus, lanes }) =>
  h(
    "section",
    { class: "card lanes", "aria-label": "Lanes" },
    h("header", {}, h("h2", {}, "Lanes"), h("span", { class: "quiet" }, `${bus} bus · ${version}`)),
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          ["Lane", "Owner", "Lag", "Failures"].map((name) => h("th", { scope: "col" }, name)),
        ),
      ),
      h(
        "tbody",
        {},
        lanes.map(({ name, owner, lag, ready, totals }) =>
          h(
            "tr",
            { key: name },
            h(
              "th",
              { scope: "row" },
              h("span", { class: `key ${ready ? "ok" : "tier-a"}` }, name, !ready && " (not ready)"),
            ),
            h("td", {}, owner || "none"),
            h("td", {}, figure(lag)),
            h("td", {}, totals ? figure(totals.failures) : "–"),
          ),
        ),
      ),
    ),
  );
