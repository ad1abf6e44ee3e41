// The guard's rules, without a clock or a network. The files in clients/scenarios are their tests.

import type { Condition, FeedEvent, ProbeAnswer } from "../messages.js";
import { Breakers } from "./breakers.js";
import type { Call, CallResult } from "./call.js";
import { Counter } from "./counter.js";
import { type Hold, Holds, RETURN_MS, isThrottle, probePeriodMs } from "./holds.js";

/** After this long without a live event, the client no longer trusts what it was told. */
const LIVE_MS = 20_000;

export interface RulesOptions {
  hasEnvironment: boolean;
  observe: boolean;
  /** From 0 to 1. It keeps the processes of a fleet from returning in step. */
  random: number;
}

/** Why a call may not be made. */
export interface Stop {
  code: string;
  until?: number;
  condition?: Condition;
  /** The call is to ask for this hold's probe, and passes if that is granted. */
  probe?: Hold;
}

export class Rules {
  readonly counter = new Counter();
  readonly #holds: Holds;
  readonly #breakers = new Breakers();
  readonly #observe: boolean;
  #liveAt: number;
  #isStale = false;

  constructor({ hasEnvironment, observe, random }: RulesOptions, now: number) {
    this.#holds = new Holds(hasEnvironment, random);
    this.#observe = observe;
    this.#liveAt = now;
  }

  /** Takes an event of the feed. A snapshot must be whole. */
  apply(event: FeedEvent, now: number): void {
    this.#holds.apply(event, now, this.#isLive(now));
    if (event.heartbeat) this.#isStale = event.heartbeat.stale ?? false;
    if (this.#isStale && (event.heartbeat || event.update)) return;
    this.#liveAt = now;
    this.#breakers.clear();
  }

  /** The next connection may be to a gateway that is well, and a busy feed has no heartbeat to say so. */
  disconnected(): void {
    this.#isStale = false;
  }

  /** Nothing if the call may be made. */
  check(call: Call, now: number): Stop | undefined {
    if (this.#observe) return undefined;
    if (!this.#isLive(now)) {
      const until = this.#breakers.heldUntil(call, now);
      return until === undefined ? undefined : { code: "CIRCUIT_OPEN", until };
    }
    const holds = this.#holds.covering(call.dependency, call.scope);
    if (holds.length === 0) return undefined;
    const [worst] = holds.filter((hold) => now < hold.endsAt).sort(worstFirst);
    return worst ? stopFor(worst, now) : stopDuringReturn(holds, now);
  }

  /** Takes the gateway's answer to a request for a probe. Without one, the next is asked for after a period. */
  answered(hold: Hold, answer: ProbeAnswer, now: number): void {
    const afterMs = parseFloat(answer.retryAfter ?? "") * 1000;
    if (Number.isFinite(afterMs)) hold.probeAt = now + afterMs;
  }

  record(call: Call, result: CallResult, now: number): void {
    const isLive = this.#isLive(now);
    if (!isLive) this.#breakers.record(call, result, now);
    this.counter.record(call, result, now, isLive && this.#holds.isTroubled(call.dependency));
  }

  #isLive(now: number): boolean {
    return now - this.#liveAt < LIVE_MS;
  }
}

/** Tier A, then a throttle, then a circuit. Among equals, the one that ends last. */
function worstFirst(one: Hold, other: Hold): number {
  if (rank(one) !== rank(other)) return rank(one) - rank(other);
  return one.endsAt === other.endsAt ? 0 : other.endsAt - one.endsAt;
}

function rank({ condition }: Hold): number {
  if (condition.tier === "TIER_A") return 0;
  return isThrottle(condition) ? 1 : 2;
}

function stopFor(hold: Hold, now: number): Stop {
  const { condition, endsAt } = hold;
  const stop: Stop = { code: condition.code, condition, until: Number.isFinite(endsAt) ? endsAt : undefined };
  if (!isThrottle(condition) && now >= hold.probeAt) {
    // Until the answer comes, other calls are held without asking.
    hold.probeAt = now + probePeriodMs(condition);
    stop.probe = hold;
  }
  return stop;
}

/** Of several holds that have ended, the latest sets the pace. */
function stopDuringReturn(ended: Hold[], now: number): Stop | undefined {
  const hold = ended.reduce((latest, hold) => (hold.endsAt > latest.endsAt ? hold : latest));
  const share = (now - hold.endsAt) / RETURN_MS;
  if (share >= 1) return undefined;
  hold.credit += share;
  if (hold.credit < 1) return { code: hold.condition.code, condition: hold.condition, until: hold.endsAt + RETURN_MS };
  hold.credit -= 1;
  return undefined;
}
