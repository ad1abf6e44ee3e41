// A call to a dependency, and what its failure says about that dependency.

import type { Failure } from "../messages.js";

export interface Call {
  dependency: string;
  scope: string;
  began: number;
  /** The condition for which it was granted as a probe. */
  probeOf?: string;
}

export type CallResult =
  | "worked"
  /** A connection error, a timeout, 408 or 5xx. Only these count as failed. */
  | "unavailable"
  /** The dependency found this one request wrong, as with 404. */
  | "bad request"
  /** Any other error, such as a rejected key. It may have opened a condition that only later successes can end. */
  | "refused";

/** How Node and common clients word a connection error, a timeout or a server's error. */
const UNAVAILABLE = new RegExp(
  [
    "\\bE(CONNREFUSED|CONNRESET|CONNABORTED|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH)\\b",
    "connect(ion)? (is )?(error|aborted|closed|lost|refused|reset|terminated)",
    "fetch failed|socket hang up|other side closed|network error|not connected|broken pipe",
    "timed out|timeout|deadline.exceeded",
    "bad gateway|server error|overloaded|unavailable|unreachable",
  ].join("|"),
  "i",
);

/** The gateway's classifier is too large to ship with every service, so this goes by a few plain signs. */
export function resultOf({ httpStatus, message, errorType }: Failure): CallResult {
  if (httpStatus === undefined) return UNAVAILABLE.test(`${errorType} ${message}`) ? "unavailable" : "refused";
  if (httpStatus === 408 || httpStatus >= 500) return "unavailable";
  return [401, 402, 403, 429].includes(httpStatus) ? "refused" : "bad request";
}

export function keyOf(dependency: string, scope: string): string {
  return `${dependency}\n${scope}`;
}

/** Calls with longer names are neither counted nor given a breaker, so that memory stays bounded. */
export function hasShortNames({ dependency, scope }: Call): boolean {
  return dependency.length + scope.length <= 1024;
}
