// What the feed has said: which conditions stand, and which of them hold calls.

import type { Condition, FeedEvent } from "../messages.js";
import { atAndAbove } from "../scope.js";
import { keyOf } from "./call.js";

/** After a hold, the share of calls that pass grows evenly for this long. */
export const RETURN_MS = 10_000;

/** Its times are on the client's monotonic clock. */
export interface Hold {
  condition: Condition;
  /** When it ended or will lapse, or infinity. It is kept for the gradual return after that. */
  endsAt: number;
  /** The earliest time at which to ask for a probe. */
  probeAt: number;
  /** During the return, a call passes each time that this reaches 1. */
  credit: number;
}

export function isThrottle(condition: Condition): boolean {
  return condition.status === "STATUS_LEVEL_THROTTLED";
}

export function probePeriodMs(condition: Condition): number {
  return condition.tier === "TIER_A" ? 30_000 : 5000;
}

export class Holds {
  /** The dependency of each standing condition, by the condition's id. */
  readonly #standing = new Map<string, string>();
  readonly #holds = new Map<string, Hold>();
  /** How the gateway spells the names that the client uses. */
  #spellings = new Map<string, string>();
  // These two are made from the above after each change, so that a call needs no search.
  #troubled = new Set<string>();
  #byPlace = new Map<string, Hold[]>();

  constructor(
    readonly hasEnvironment: boolean,
    readonly random: number,
  ) {}

  /** `wasLive` says whether holds were in force before this event. If not, calls have nothing to return from. */
  apply({ time, snapshot, update }: FeedEvent, now: number, wasLive: boolean): void {
    if (!snapshot && !update?.notices) return;
    const localTime = (gatewayTime = ""): number => now + Date.parse(gatewayTime) - Date.parse(time ?? "");
    if (snapshot) {
      const ids = new Set(snapshot.conditions?.map((condition) => condition.id));
      for (const id of this.#standing.keys()) {
        if (!ids.has(id)) this.#end(id, now, wasLive);
      }
      this.#spellings = new Map(Object.entries(snapshot.dependencyNames ?? {}));
    }
    const notices = update?.notices ?? snapshot?.conditions?.map((condition) => ({ kind: "", condition })) ?? [];
    for (const { kind, condition } of notices) {
      if (!condition.dependency || Boolean(condition.environment) !== this.hasEnvironment) continue;
      const stands = condition.standing && kind !== "NOTICE_KIND_ENDED";
      if (stands && condition.hold) this.#hold(condition, now, localTime);
      else this.#end(condition.id, now, wasLive);
      if (stands) this.#standing.set(condition.id, condition.dependency);
    }
    this.#index(now);
  }

  /** Whether anything stands on the dependency, in any scope. */
  isTroubled(dependency: string): boolean {
    return this.#troubled.has(this.#spelled(dependency));
  }

  /** The holds at and above the scope, those that have lately ended included. */
  covering(dependency: string, scope: string): Hold[] {
    if (this.#byPlace.size === 0) return [];
    const name = this.#spelled(dependency);
    return atAndAbove(scope).flatMap((above) => this.#byPlace.get(keyOf(name, above)) ?? []);
  }

  #spelled(dependency: string): string {
    return this.#spellings.get(dependency) ?? dependency;
  }

  #hold(condition: Condition, now: number, localTime: (gatewayTime?: string) => number): void {
    const resetAt = localTime(condition.resetAt);
    const firstSeen = localTime(condition.firstSeen);
    const endsAt = Number.isNaN(resetAt) ? Infinity : resetAt;
    const known = this.#holds.get(condition.id);
    if (known) {
      // It is changed in place, because a probe that is being asked for refers to it.
      known.condition = condition;
      known.endsAt = endsAt;
      return;
    }
    const probeAt = (Number.isNaN(firstSeen) ? now : firstSeen) + probePeriodMs(condition);
    this.#holds.set(condition.id, { condition, endsAt, probeAt, credit: this.random });
  }

  #end(id: string, now: number, returnsGradually: boolean): void {
    this.#standing.delete(id);
    const hold = this.#holds.get(id);
    if (hold && returnsGradually) hold.endsAt = Math.min(hold.endsAt, now);
    else this.#holds.delete(id);
  }

  #index(now: number): void {
    this.#troubled = new Set(this.#standing.values());
    this.#byPlace = new Map();
    for (const [id, hold] of this.#holds) {
      if (now >= hold.endsAt + RETURN_MS) {
        this.#holds.delete(id);
        continue;
      }
      const place = keyOf(hold.condition.dependency ?? "", hold.condition.scope ?? "");
      this.#byPlace.set(place, [...(this.#byPlace.get(place) ?? []), hold]);
    }
  }
}
