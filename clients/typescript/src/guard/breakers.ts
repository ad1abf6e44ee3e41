// The plain breakers that a client uses while it has no live feed, one for each dependency and scope.

import { type Call, type CallResult, hasShortNames, keyOf } from "./call.js";

const FAILURES_TO_OPEN = 5;
const TRIAL_EVERY_MS = 5000;
/** When there are this many, the one that failed longest ago is forgotten. */
const BREAKERS_MAX = 1000;

export class Breakers {
  readonly #breakers = new Map<string, { failures: number; trialAt: number }>();

  /** When the next call may be tried, or nothing if this one passes. */
  heldUntil({ dependency, scope }: Call, now: number): number | undefined {
    const breaker = this.#breakers.get(keyOf(dependency, scope));
    if (!breaker || breaker.failures < FAILURES_TO_OPEN) return undefined;
    if (now < breaker.trialAt) return breaker.trialAt;
    breaker.trialAt = now + TRIAL_EVERY_MS;
    return undefined;
  }

  /** Any answer of the dependency closes the breaker. */
  record(call: Call, result: CallResult, now: number): void {
    const key = keyOf(call.dependency, call.scope);
    const failures = (this.#breakers.get(key)?.failures ?? 0) + 1;
    this.#breakers.delete(key);
    if (result !== "unavailable" || !hasShortNames(call)) return;
    this.#breakers.set(key, { failures, trialAt: now + TRIAL_EVERY_MS });
    const [oldest] = this.#breakers.keys();
    if (oldest !== undefined && this.#breakers.size > BREAKERS_MAX) this.#breakers.delete(oldest);
  }

  clear(): void {
    this.#breakers.clear();
  }
}
