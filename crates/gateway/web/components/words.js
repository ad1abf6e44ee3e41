// How the API's values read to people.

/** @import { Condition } from "./types.js" */

/**
 * An enum value without its prefix: `STATUS_LEVEL_OK` is `ok`.
 * @param {string} [value]
 */
export const short = (value = "") =>
  value.replace(/^(TIER|STATUS_LEVEL|LOUDNESS|CATEGORY|END_REASON|[A-Z]+_KIND)_/, "").toLowerCase();

/** @type {(count?: number | string) => string} */
export const figure = (count = 0) => Number(count).toLocaleString("en");

/** @type {(count: number | string, noun: string) => string} */
export const counted = (count, noun) => `${figure(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

/** @type {(...facts: (string | false | 0 | undefined)[]) => string} */
export const dotted = (...facts) => facts.filter(Boolean).join(" · ");

/** @type {(condition: Condition) => string} */
export const titleOf = (condition) => condition.sample?.title || condition.code;

/**
 * "orders-db:5432 · production", as far as they are known.
 * @type {(about: {dependency?: string, environment?: string}) => string}
 */
export const originOf = ({ dependency, environment }) => dotted(dependency, environment);

/**
 * A length of time in its two largest units.
 * @param {number} milliseconds
 */
export function span(milliseconds) {
  const s = Math.max(0, Math.ceil(milliseconds / 1000));
  const [min, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(s / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${min % 60} min`;
  return min ? `${min} min ${s % 60} s` : `${s} s`;
}

/**
 * "resets in 4 s", then "resets now" for a moment, then nothing.
 * @type {(verb: string, at: string | undefined, now: number) => string}
 */
export function countdown(verb, at, now) {
  const left = Date.parse(at ?? "") - now;
  if (left > 0) return `${verb} in ${span(left)}`;
  return left > -10_000 ? `${verb} now` : "";
}

/**
 * Whether `inner` is the scope `outer` or lies below it.
 * @type {(outer?: string, inner?: string) => boolean}
 */
export const within = (outer = "", inner = "") => !outer || inner === outer || inner.startsWith(`${outer}/`);
