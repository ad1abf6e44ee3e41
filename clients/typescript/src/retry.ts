// Retries that report each attempt and the outcome.

import { setTimeout as sleep } from "node:timers/promises";
import type { Attempt, Work } from "./attempt.js";
import { isFromRetryingSdk } from "./failure.js";
import type { Guard } from "./guard/guard.js";
import type { Failure, Target } from "./messages.js";
import type { Operation } from "./operation.js";
import { discard } from "./response.js";
import { WAIT_MS_MAX, backoffMs } from "./waits.js";

/** The SDKs of OpenAI and Anthropic retry this often unless they are told otherwise. */
const SDK_RETRIES = 2;
/** A spent quota has the status of a rate limit, but waiting does not cure it. */
const QUOTA_SPENT = /insufficient_quota/;

/** The errors and responses on which a retry has given up. A retry around that one does not start it all again. */
const givenUp = new WeakSet<object>();

export interface RetryOptions extends Target {
  /** The requests in all, an SDK's own retries included. The default is 3. */
  attempts?: number;
  /** How often the SDK inside retries by itself. The default is 2 for errors of OpenAI's and Anthropic's, else 0. */
  sdkRetries?: number;
  /** Waits double from this, 1 s by default. Jitter adds up to as much again. */
  firstWaitMs?: number;
  /** Waits double up to this, 30 s by default. */
  longestWaitMs?: number;
  /** Decides, in place of the status, whether an error or a bad response is worth another attempt. */
  retryIf?: (result: unknown) => boolean;
  /** Says more about an error or a bad response, such as its `code` or `partialOutput`. */
  describe?: (result: unknown) => Failure;
  /** The operation's id. The default is a new one. */
  correlationId?: string;
  /** Ends a wait, and with it the retries. */
  signal?: AbortSignal;
}

/** @internal */
export async function retry<T>(guard: Guard, operation: Operation, options: RetryOptions, work: Work<T>): Promise<T> {
  const { attempts = 3, firstWaitMs = 1000, longestWaitMs = 30_000, signal } = options;
  let spent = 0;
  let hasReported = false;

  function report(tried: Attempt<T>, failure: Failure): void {
    if (tried.kind !== "failed" || tried.reportedInside) return;
    operation.reportFailure(failure);
    hasReported = true;
  }

  signal?.throwIfAborted();
  for (let round = 1; ; round += 1) {
    const tried = await guard.attempt(options, work);
    let waitMs: number;
    if (tried.kind === "failed") {
      const failure = { ...tried.failure, ...options.describe?.(tried.result) };
      const cost = 1 + (options.sdkRetries ?? (isFromRetryingSdk(tried.result) ? SDK_RETRIES : 0));
      spent += cost;
      const isSpent = spent + cost > attempts || (tried.reportedInside && givenUp.has(Object(tried.result)));
      const goesOn = !isSpent && (options.retryIf?.(tried.result) ?? mayRetry(failure));
      if (!goesOn) {
        givenUp.add(Object(tried.result));
        // The failure of the last attempt is itself the give-up.
        report(tried, { ...failure, retry: { ...failure.retry, attempt: spent, maxAttempts: spent } });
        if (tried.reportedInside && hasReported) operation.gaveUp();
        return tried.settle();
      }
      const askedMs = failure.retry?.afterMs ?? 0;
      waitMs = Math.min(Math.max(backoffMs(round, firstWaitMs, longestWaitMs), askedMs), WAIT_MS_MAX);
      report(tried, {
        ...failure,
        retry: { ...failure.retry, attempt: spent, maxAttempts: attempts, afterMs: waitMs },
      });
      discard(tried.result);
    } else if (tried.kind === "held") {
      // The rate limit that failed an earlier attempt often holds this one, so a hold that ends soon is waited out.
      spent += 1;
      waitMs = Math.max((tried.held.until?.getTime() ?? Infinity) - Date.now(), 0);
      if (round === 1 || spent >= attempts || waitMs > longestWaitMs) {
        if (hasReported) operation.gaveUp();
        return tried.settle();
      }
    } else {
      if (hasReported) operation.end(tried.kind === "worked" ? "recovered" : "interrupted");
      return tried.settle();
    }

    try {
      await sleep(waitMs, undefined, { signal });
    } catch (aborted) {
      if (hasReported) operation.interrupted();
      throw aborted;
    }
  }
}

function mayRetry({ retryable, partialOutput, mayStillBeRunning, httpStatus, message = "" }: Failure): boolean {
  if (partialOutput || mayStillBeRunning) return false;
  if (retryable !== undefined) return retryable;
  if (httpStatus === 429) return !QUOTA_SPENT.test(message);
  return httpStatus === undefined || httpStatus === 408 || httpStatus >= 500;
}
