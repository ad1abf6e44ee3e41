// A value that is live if it can be, else cached, else a default.

import type { Attempt } from "./attempt.js";
import type { Guard } from "./guard/guard.js";
import type { Failure, Target } from "./messages.js";
import type { Operation } from "./operation.js";
import { discard } from "./response.js";
import { WAIT_MS_MAX, backoffMs } from "./waits.js";

export interface FallbackOptions<T> extends Target {
  /** The value of last resort. */
  default: T;
  /** A value from an earlier run. Each live value then takes its place. */
  cached?: T;
  /** How long one try of the primary may take, 10 s by default. */
  timeoutMs?: number;
  /** The waits between background tries double from this, 1 s by default, to 30 s. */
  firstWaitMs?: number;
}

export interface Served<T> {
  value: T;
  source: "live" | "cached" | "default";
}

/** Gives the live value. Its signal aborts when the try has taken too long. */
export type Primary<T> = (signal: AbortSignal) => T | PromiseLike<T>;

/** @internal */
export interface ChainParts {
  component: string;
  guard: Guard;
  /** It has the same id in every run, so that a restart can end what a crash left standing. */
  operation: Operation;
  closing: AbortSignal;
}

/** Serves a value come what may. While the primary fails, the scope is `degraded` and the chain keeps trying. */
export class FallbackChain<T> {
  readonly #parts: ChainParts;
  readonly #options: FallbackOptions<T>;
  readonly #primary: Primary<T>;
  #served: Served<T>;
  #phase: "untried" | "live" | "failing" | "closed" = "untried";
  #failures = 0;
  #nextTry: NodeJS.Timeout | undefined;

  /** @internal */
  constructor(parts: ChainParts, options: FallbackOptions<T>, primary: Primary<T>) {
    this.#parts = parts;
    this.#options = options;
    this.#primary = primary;
    const { cached } = options;
    this.#served =
      cached === undefined ? { value: options.default, source: "default" } : { value: cached, source: "cached" };
  }

  /** Asks the primary, and falls back if it fails. While it is known to be failing, this answers at once. */
  async get(): Promise<Served<T>> {
    if (this.#phase === "untried" || this.#phase === "live") await this.#tryPrimary({ isAwaited: true });
    return this.#served;
  }

  /** The best value so far, without asking the primary. */
  get current(): Served<T> {
    return this.#served;
  }

  /** Stops the background tries, and ends the `degraded` status. */
  close(): void {
    if (this.#phase === "failing") this.#parts.operation.end("closed");
    this.#phase = "closed";
    clearTimeout(this.#nextTry);
  }

  async #tryPrimary({ isAwaited }: { isAwaited: boolean }): Promise<void> {
    const tried = await this.#parts.guard.attempt(this.#options, () => this.#fetchInTime(isAwaited));
    if (this.#phase === "closed") return;
    clearTimeout(this.#nextTry);
    if (tried.kind === "worked") this.#serveLive(tried.settle());
    else this.#fallBack(tried);
  }

  #fetchInTime(isAwaited: boolean): Promise<T> {
    const { timeoutMs = 10_000 } = this.#options;
    const controller = new AbortController();
    let timer: NodeJS.Timeout;
    const fetching = new Promise<T>((resolve, reject) => {
      const timeOut = (): void => {
        const error = new DOMException(`${this.#parts.component} timed out after ${timeoutMs} ms`, "TimeoutError");
        reject(error);
        controller.abort(error);
      };
      timer = setTimeout(timeOut, Math.min(timeoutMs, WAIT_MS_MAX));
      if (!isAwaited) timer.unref();
      Promise.resolve(this.#primary(controller.signal)).then(resolve, reject);
    });
    return fetching.finally(() => clearTimeout(timer));
  }

  #serveLive(value: T): void {
    if (this.#phase !== "live") this.#parts.operation.recovered();
    this.#phase = "live";
    this.#failures = 0;
    this.#served = { value, source: "live" };
  }

  #fallBack(tried: Attempt<T>): void {
    const wasFailing = this.#phase === "failing";
    this.#phase = "failing";
    if (this.#served.source === "live") this.#served = { value: this.#served.value, source: "cached" };
    discard(tried.result);

    // The gateway hears of the fallback even if an inner guard has reported its cause, or a hold is the cause.
    if (tried.kind === "failed") this.#report(tried.failure);
    else if (tried.kind === "held" && !wasFailing) this.#report({ code: tried.held.code, message: tried.held.message });

    this.#failures += 1;
    const tryAgain = (): void => {
      if (!this.#parts.closing.aborted) void this.#tryPrimary({ isAwaited: false });
    };
    this.#nextTry = setTimeout(tryAgain, backoffMs(this.#failures, this.#options.firstWaitMs ?? 1000, 30_000)).unref();
  }

  /** A last attempt that names a fallback has the outcome `fell_back`. */
  #report(failure: Failure): void {
    this.#parts.operation.reportFailure({
      ...failure,
      fallback: { component: this.#parts.component, name: this.#served.source === "default" ? "default" : "cache" },
      retry: { ...failure.retry, attempt: 1, maxAttempts: 1 },
    });
  }
}
