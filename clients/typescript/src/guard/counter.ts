// Which dependencies are being counted, and their counts since the last were sent.

import type { Calls } from "../messages.js";
import { atAndAbove } from "../scope.js";
import { type Call, type CallResult, hasShortNames, keyOf } from "./call.js";

/** Calls are counted for this long after a failure. */
const LATELY_MS = 30_000;
/** When this many have failed, the one that failed longest ago is forgotten. */
const DEPENDENCIES_MAX = 100;
/** For each dependency. Further scopes are counted only while it has lately failed. */
const FAILING_SCOPES_MAX = 100;
/** In one message. Calls in further scopes go uncounted. */
const RECORDS_MAX = 200;
/** The gateway takes a higher count for a flaw. */
const COUNT_MAX = 10_000_000;

/** A dependency that has failed. */
interface Watch {
  /** The time of the failure that started the counting. A success that began before it is no sign of recovery. */
  since: number;
  /** Every call counts until then. */
  until: number;
  /** The scopes without a success since their failure. The next one counts however late it comes. */
  failingScopes: Set<string>;
}

export class Counter {
  readonly #watches = new Map<string, Watch>();
  readonly #counts = new Map<string, Calls>();

  get hasCounts(): boolean {
    return this.#counts.size > 0;
  }

  /** `isTroubled` says that the feed shows something standing on the dependency. */
  record(call: Call, result: CallResult, now: number, isTroubled: boolean): void {
    if (result === "bad request" || !hasShortNames(call)) return;
    if (result === "worked") this.#recordSuccess(call, now, isTroubled);
    else this.#recordFailure(call, result, now);
  }

  take(): Calls[] {
    const counts = [...this.#counts.values()];
    this.#counts.clear();
    return counts.filter(({ ok, failed }) => ok + failed > 0);
  }

  #recordSuccess(call: Call, now: number, isTroubled: boolean): void {
    const watch = this.#watches.get(call.dependency);
    if (watch && call.began < watch.since) return;
    const failing = watch ? atAndAbove(call.scope).filter((scope) => watch.failingScopes.has(scope)) : [];
    const isWanted = isTroubled || call.probeOf !== undefined || failing.length > 0 || now < (watch?.until ?? now);
    const counts = isWanted ? this.#countsOf(call) : undefined;
    if (!counts) return;
    counts.ok = Math.min(counts.ok + 1, COUNT_MAX);
    if (watch && failing.length > 0) {
      watch.until = now + LATELY_MS;
      for (const scope of failing) watch.failingScopes.delete(scope);
    }
  }

  #recordFailure(call: Call, result: CallResult, now: number): void {
    this.#watch(call, now);
    const counts = this.#countsOf(call);
    if (!counts) return;
    if (result === "unavailable") {
      counts.failed = Math.min(counts.failed + 1, COUNT_MAX);
    } else {
      // These came before the failure but would arrive after it, and pass for its end.
      counts.ok = 0;
    }
  }

  #watch({ dependency, scope }: Call, now: number): void {
    const watch = this.#watches.get(dependency) ?? { since: now, until: now, failingScopes: new Set<string>() };
    if (now >= watch.until) watch.since = now;
    watch.until = now + LATELY_MS;
    if (watch.failingScopes.size < FAILING_SCOPES_MAX) watch.failingScopes.add(scope);
    // The map keeps the order of insertion, so its first dependency is the one that failed longest ago.
    this.#watches.delete(dependency);
    this.#watches.set(dependency, watch);
    const [oldest] = this.#watches.keys();
    if (oldest !== undefined && this.#watches.size > DEPENDENCIES_MAX) this.#watches.delete(oldest);
  }

  /** Nothing if there is no room. A probe has a record of its own, for which there always is. */
  #countsOf({ dependency, scope, probeOf }: Call): Calls | undefined {
    const key = probeOf ?? keyOf(dependency, scope);
    if (!this.#counts.has(key) && (probeOf !== undefined || this.#counts.size < RECORDS_MAX)) {
      this.#counts.set(key, { dependency, scope, ok: 0, failed: 0, conditionId: probeOf });
    }
    return this.#counts.get(key);
  }
}
