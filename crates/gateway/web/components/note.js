// How one tier C failure or warning looks.

import { DISMISS } from "./actions.js";
import { h, icon } from "./dom.js";
import { originOf } from "./words.js";

/** @import { Part } from "./part.js" */
/** @import { Child, Failure, Note, Strings } from "./types.js" */

/**
 * The dependency and environment, to follow a title or a code.
 * @type {(about: Parameters<typeof originOf>[0]) => Child}
 */
export const originView = (about) => originOf(about) && [" ", h("span", { class: "quiet origin" }, originOf(about))];

/**
 * A failure's fields for engineers, as far as the token may see them.
 * @type {(words: Strings, sample: Failure, time: string) => Child}
 */
function factsView(words, { correlationId, traceId, httpStatus, parts, attributes = {} }, time) {
  const facts = [
    [words.lastSeen, words.time(new Date(time))],
    [words.operation, correlationId],
    [words.trace, traceId],
    [words.httpStatus, httpStatus?.toString()],
    [words.parts, parts?.names?.join(", ")],
    ...Object.entries(attributes).sort(),
  ];
  const rows = facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, rows);
}

/** @type {(part: Part, note: Note) => Child} */
export function noteView(part, note) {
  const { choices, words } = part;
  const { condition, operation, place } = note;
  const { id, code, total = 0, sample = {} } = condition;
  // The sample is one operation's, so its particulars would mislead beside another.
  const own = !operation || operation === sample.correlationId ? sample : { correlationId: operation };
  const title = words.title(condition);
  const tone = sample.warning ? "warning" : "tier-c";
  return h(
    "div",
    { key: id, class: `panel note entry ${tone}`, part: "note", "data-error-code": code, "data-place": place },
    icon(sample.warning ? "warning" : "alert"),
    h(
      "div",
      { class: "text" },
      h(
        "p",
        {},
        h("strong", {}, title),
        " ",
        h("code", {}, code),
        originView(condition),
        !operation && Number(total) > 1 && h("span", { class: "quiet" }, " ", words.times(Number(total))),
      ),
      h(
        "p",
        {},
        own.parts?.total && `${words.partsFailed(own.parts.failed ?? 0, own.parts.total)} `,
        part.messageOf(condition, note.userMessage),
      ),
      h(
        "div",
        { class: "actions" },
        choices.offered(condition, "view_details", "dismiss").map((action) => choices.button(place, [note], action)),
        h(
          "details",
          {},
          h("summary", {}, words.details),
          [own.message, own.detail].map((text) => text && h("pre", { tabindex: 0 }, text)),
          factsView(words, own, note.time),
        ),
      ),
      choices.feedback(place),
    ),
    h(
      "button",
      {
        type: "button",
        class: "button bare",
        "aria-label": words.dismissNote(title),
        onclick: (/** @type {MouseEvent} */ click) => choices.choose(click, place, [note], DISMISS),
      },
      icon("close"),
    ),
  );
}
