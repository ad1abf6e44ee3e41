// What the user has dismissed in this tab. It keeps away, across reloads, what the gateway still has for others.

import { withStorage } from "./dom.js";

const HIDDEN_KEY = "faultgate.hidden";
const HIDDEN_MAX = 200;

/** @type {Set<string> | undefined} */
let hiddenMarks;

function loadHidden() {
  if (!hiddenMarks) withStorage(() => (hiddenMarks = new Set(JSON.parse(sessionStorage.getItem(HIDDEN_KEY) ?? "[]"))));
  return (hiddenMarks ??= new Set());
}

/** @type {(mark: string) => boolean} */
export const isHidden = (mark) => loadHidden().has(mark);

/** @param {string} mark */
export function hide(mark) {
  const latest = [...loadHidden().add(mark)].slice(-HIDDEN_MAX);
  hiddenMarks = new Set(latest);
  withStorage(() => sessionStorage.setItem(HIDDEN_KEY, JSON.stringify(latest)));
}
