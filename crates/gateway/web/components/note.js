// How one tier C failure or warning looks.

import { DISMISS, actionView, offered } from "./actions.js";
import { h, icon } from "./dom.js";
import { figure, originOf, titleOf } from "./words.js";

/** @import { Action, Child, Condition, Failure } from "./types.js" */

/**
 * The dependency and environment, to follow a title or a code.
 * @type {(about: Parameters<typeof originOf>[0]) => Child}
 */
export const originView = (about) => originOf(about) && [" ", h("span", { class: "quiet origin" }, originOf(about))];

/**
 * A failure's fields for engineers, as far as the token may see them.
 * @type {(sample: Failure, ...more: [string, string | undefined][]) => Child}
 */
export function factsView({ correlationId, traceId, httpStatus, parts, attributes = {} }, ...more) {
  const facts = [
    ...more,
    ["Operation", correlationId],
    ["Trace", traceId],
    ["HTTP status", httpStatus?.toString()],
    ["Parts", parts?.names?.join(", ")],
    ...Object.entries(attributes).sort(),
  ];
  const rows = facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, rows);
}

/**
 * @param {Condition} condition
 * @param {string | undefined} operation The one that it is attached to, if any.
 * @param {(click: Event, action: Action) => void} choose
 * @param {Child} problem
 * @returns {Child}
 */
export function noteView(condition, operation, choose, problem) {
  const { id, code, total = 0, lastSeen, sample = {} } = condition;
  // The sample is one operation's, so its particulars would mislead beside another.
  const own = !operation || operation === sample.correlationId ? sample : { correlationId: operation };
  const actions = offered(condition, "view_details", "dismiss");
  const tone = sample.warning ? "warning" : "tier-c";
  return h(
    "div",
    { key: id, class: `panel note entry ${tone}`, part: "note", "data-error-code": code },
    icon(sample.warning ? "warning" : "alert"),
    h(
      "div",
      { class: "text" },
      h(
        "p",
        {},
        h("strong", {}, titleOf(condition)),
        " ",
        h("code", {}, code),
        originView(condition),
        !operation && Number(total) > 1 && h("span", { class: "quiet" }, ` ×${figure(total)}`),
      ),
      h("p", {}, own.parts?.total && `${own.parts.failed ?? 0} of ${own.parts.total} failed. `, sample.userMessage),
      h(
        "div",
        { class: "actions" },
        actions.map((action) => actionView(action, (click) => choose(click, action))),
        h(
          "details",
          {},
          h("summary", {}, "Details"),
          [own.message, own.detail].map((text) => text && h("pre", { tabindex: 0 }, text)),
          factsView(own, ["Last seen", new Date(lastSeen).toLocaleString()]),
        ),
      ),
      problem,
    ),
    h(
      "button",
      {
        type: "button",
        class: "button bare",
        "aria-label": `Dismiss ${titleOf(condition)}`,
        onclick: (/** @type {Event} */ click) => choose(click, DISMISS),
      },
      icon("close"),
    ),
  );
}
