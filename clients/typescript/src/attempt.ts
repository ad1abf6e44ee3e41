// Runs the caller's work once, and says what became of it. Guards, retries and fallback chains all build on this.

import { causeChain, failureOf, isCancellation } from "./failure.js";
import { Held } from "./guard/held.js";
import type { Failure } from "./messages.js";
import { failureOfResponse, isBadResponse } from "./response.js";

export type Work<T> = () => T | PromiseLike<T>;

type Ending =
  | { kind: "worked" }
  | { kind: "cancelled" }
  | { kind: "held"; held: Held }
  | { kind: "failed"; failure: Failure; reportedInside: boolean };

export type Attempt<T> = Ending & {
  /** What the work returned or threw. */
  result: unknown;
  /** Returns or throws that again, unchanged. */
  settle(): T;
};

/** When each error or response last left an attempt. An application may throw the same object many times. */
const lastSeen = new WeakMap<object, number>();
let failuresSeen = 0;

export async function attempt<T>(work: Work<T>): Promise<Attempt<T>> {
  const began = failuresSeen;
  let value: T;
  try {
    value = await work();
  } catch (thrown) {
    const settle = (): never => {
      throw thrown;
    };
    return { ...endingOf(thrown, began), result: thrown, settle };
  }
  const returned = { result: value, settle: () => value };
  if (!isBadResponse(value)) return { kind: "worked", ...returned };
  const reportedInside = see([value], began);
  return { kind: "failed", failure: await failureOfResponse(value), reportedInside, ...returned };
}

function endingOf(thrown: unknown, began: number): Ending {
  const chain = causeChain(thrown);
  const held = chain.find(Held.is);
  if (held) return { kind: "held", held };
  if (isCancellation(thrown)) return { kind: "cancelled" };
  return { kind: "failed", failure: failureOf(thrown), reportedInside: see(chain, began) };
}

/** Notes a failure, and says whether it or one of its causes has left another attempt since `began`. */
function see(chain: unknown[], began: number): boolean {
  const objects = chain.filter((error) => typeof error === "object" && error !== null);
  const seenInside = objects.some((error) => (lastSeen.get(error) ?? 0) > began);
  failuresSeen += 1;
  if (objects[0]) lastSeen.set(objects[0], failuresSeen);
  return seenInside;
}
