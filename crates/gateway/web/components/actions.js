// What a condition offers, as buttons and links, and the calls behind them.

import { h } from "./dom.js";
import { call } from "./link.js";
import { short } from "./words.js";

/** @import { Action, Condition, Subject, Source, View } from "./types.js" */

/** @type {Action} */
export const RETRY_ALL = { id: "retry", kind: "ACTION_KIND_RETRY", label: "Retry all" };
/** @type {Action} */
export const DISMISS = { id: "dismiss", kind: "ACTION_KIND_DISMISS", label: "Dismiss" };

/**
 * The gateway drops other schemes too, but the page's safety should not rest on that.
 * @type {(action: Action) => boolean}
 */
export const isLink = ({ url = "" }) => /^https?:\/\//i.test(url);

/** @type {(action: Action) => boolean} */
export const isRetry = ({ kind }) => ["retry", "regenerate"].includes(short(kind));

/**
 * Whether the work may still be running, or has left output behind. A tenant's token does not see those two fields,
 * but does see that a failure which could be retried is not to be retried without asking.
 * @type {(condition: Condition) => boolean}
 */
export function mayRepeatWork({ sample = {}, autoRetry, attempt = 0, maxAttempts = Infinity }) {
  if (sample.partialOutput || sample.mayStillBeRunning) return true;
  const seesDetails = Boolean(sample.message);
  return !seesDetails && Boolean(sample.retryable) && !autoRetry && attempt < maxAttempts;
}

/**
 * The same for what a button is about. An operation with a note of its own is judged by that.
 * @type {(subject: Subject) => boolean}
 */
export function retryNeedsAsking({ condition, operation }) {
  const own = condition.operations?.find(({ correlationId }) => correlationId === operation);
  return own ? Boolean(own.unsafeToRetry) : mayRepeatWork(condition);
}

/** @type {(action: Action, label: string, onclick: (click: MouseEvent) => void, primary?: boolean) => View} */
export function actionView(action, label, onclick, primary = false) {
  const props = {
    key: action.id,
    class: primary ? "button primary" : "button",
    part: primary ? "action primary" : "action",
    "data-action": short(action.kind),
    accesskey: action.shortcut?.length === 1 && action.shortcut,
    onclick,
  };
  if (!isLink(action)) return h("button", { ...props, type: "button" }, label);
  return h("a", { ...props, href: action.url, target: "_blank", rel: "noopener noreferrer" }, label);
}

/**
 * Sends a choice to the gateway.
 * @type {(source: Source, condition: Condition, action: Action, correlationIds: string[], value: string) => Promise<unknown>}
 */
export function sendAction(source, { id, operations }, action, correlationIds, value) {
  const path = `conditions/${encodeURIComponent(id)}`;
  if (short(action.kind) === "dismiss") {
    return call(source, `${path}/dismiss`, { body: operations?.length ? { correlationIds } : {} });
  }
  return call(source, `${path}/actions`, { body: { actionId: action.id, correlationIds, value } });
}
