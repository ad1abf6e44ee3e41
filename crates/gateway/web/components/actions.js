// What a condition offers, as buttons and links, and the calls behind them.

import { h } from "./dom.js";
import { call } from "./link.js";
import { short } from "./words.js";

/** @import { Action, Condition, Source, View } from "./types.js" */

/** @type {Action} */
export const RETRY_ALL = { id: "retry", kind: "ACTION_KIND_RETRY", label: "Retry all" };
/** @type {Action} */
export const DISMISS = { id: "dismiss", kind: "ACTION_KIND_DISMISS", label: "Dismiss" };

/**
 * A condition's actions, less those of the `covered` kinds, which the caller shows in its own way. Links always stay.
 * @type {(condition: Condition, ...covered: string[]) => Action[]}
 */
export const offered = ({ actions = [] }, ...covered) =>
  actions.filter(({ kind, url }) => url || !covered.includes(short(kind)));

/** @type {(action: Action, onclick: (click: Event) => void, primary?: boolean) => View} */
export function actionView({ id, kind, label, url = "", shortcut = "" }, onclick, primary = false) {
  const props = {
    key: id,
    class: primary ? "button primary" : "button",
    part: primary ? "action primary" : "action",
    "data-action": short(kind),
    accesskey: shortcut.length === 1 && shortcut,
    onclick,
  };
  // The gateway drops other schemes too, but the page's safety should not rest on that.
  if (!/^https?:\/\//i.test(url)) return h("button", { ...props, type: "button" }, label);
  return h("a", { ...props, href: url, target: "_blank", rel: "noopener noreferrer" }, label);
}

/**
 * Sends a choice to the gateway.
 * @type {(source: Source, condition: Condition, action: Action, more?: object) => Promise<unknown>}
 */
export function sendAction(source, { id }, action, more = {}) {
  const path = `conditions/${encodeURIComponent(id)}`;
  if (short(action.kind) === "dismiss") return call(source, `${path}/dismiss`, { body: {} });
  return call(source, `${path}/actions`, { body: { actionId: action.id, ...more } });
}
