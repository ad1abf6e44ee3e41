// The client, through which a service does everything else.

import { setMaxListeners } from "node:events";
import { sendAtExit } from "./exit.js";
import { failureOf } from "./failure.js";
import { FallbackChain, type FallbackOptions, type Primary } from "./fallback.js";
import { Gateway } from "./gateway.js";
import { Guard } from "./guard/guard.js";
import { Held } from "./guard/held.js";
import type { Failure, Outcome, Target } from "./messages.js";
import { Operation } from "./operation.js";
import { Outbox, type Stats } from "./outbox.js";
import { Rank, duration } from "./records.js";
import { type RetryOptions, retry } from "./retry.js";
import { type SubscribeOptions, Subscriber } from "./subscriber.js";
import { WAIT_MS_MAX, within } from "./waits.js";

/** The names that the gateway leaves as they are. */
const SERVICE_NAME = /^[\p{L}\p{N}_/:@-]+(\.[\p{L}\p{N}_/:@-]+)*$/u;
const SERVICE_BYTES_MAX = 128;
/** The gateway expects no heartbeat more often. */
const HEARTBEAT_MS_MIN = 100;

export interface ClientOptions {
  /** The default is `FAULTGATE_GATEWAY`, or else `http://127.0.0.1:7477`. */
  gateway?: string;
  /** The default is `FAULTGATE_TOKEN`. */
  token?: string;
  /** Needed where the gateway serves several. The default is `FAULTGATE_LANE`. */
  lane?: string;
  /** Such as `production`. The default is `FAULTGATE_ENVIRONMENT`. */
  environment?: string;
  /** Guards report and count, but never hold a call. */
  observe?: boolean;
  /** The default is 4 MiB. */
  queueBytesMax?: number;
}

export interface Heartbeat {
  /** Says that the component stops on purpose. */
  stop(): void;
}

/** One service's link to the gateway. Make one for the process, and share it. */
export class Client {
  readonly #outbox: Outbox;
  readonly #guard: Guard;
  readonly #closing = new AbortController();

  /** It does not wait for the gateway, and throws only for a name, an address or a token that cannot be right. */
  constructor(service: string, options: ClientOptions = {}) {
    if (typeof service !== "string" || !SERVICE_NAME.test(service) || Buffer.byteLength(service) > SERVICE_BYTES_MAX) {
      throw new TypeError(
        `a service's name is up to 128 letters, digits and "-_/:@.", such as "chat", not "${service}"`,
      );
    }
    const setting = (name: "gateway" | "token" | "lane" | "environment"): string =>
      String(options[name] ?? process.env[`FAULTGATE_${name.toUpperCase()}`] ?? "").trim();
    const gateway = new Gateway(setting("gateway") || "http://127.0.0.1:7477", setting("token"), setting("lane"));
    this.#outbox = new Outbox(gateway, service, setting("environment"), options.queueBytesMax ?? 4 << 20);
    this.#guard = new Guard(this.#outbox, options.observe ?? false);

    setMaxListeners(Infinity, this.#closing.signal);
    const takeUnsent = () => [...this.#outbox.takeUnsent(), ...(this.#guard.counts?.takeUnsent() ?? [])];
    this.#closing.signal.addEventListener("abort", sendAtExit(takeUnsent));
  }

  /**
   * Runs `work` unless calls to `dependency` are held, and then throws `Held`. An error of the work is reported and
   * thrown again unchanged. A `Response` with a status from 400 is reported, and returned.
   */
  guard<T>(dependency: string, work: () => T | PromiseLike<T>): Promise<T>;
  guard<T>(dependency: string, options: { scope?: string }, work: () => T | PromiseLike<T>): Promise<T>;
  async guard<T>(dependency: string, ...rest: OptionsAndWork<{ scope?: string }, T>): Promise<T> {
    const [options, work] = optionsAndWork(rest);
    const target = { dependency, scope: options?.scope };
    const tried = await this.#guard.attempt(target, work);
    if (tried.kind === "failed" && !tried.reportedInside) this.#outbox.report({ ...tried.failure, ...target });
    return tried.settle();
  }

  /** Runs `work` as one operation until it works or may not be tried again. A `dependency` guards each attempt. */
  retry<T>(work: () => T | PromiseLike<T>): Promise<T>;
  retry<T>(options: RetryOptions, work: () => T | PromiseLike<T>): Promise<T>;
  async retry<T>(...rest: OptionsAndWork<RetryOptions, T>): Promise<T> {
    const [options = {}, work] = optionsAndWork(rest);
    return retry(this.#guard, this.operation(options.correlationId, options), options, work);
  }

  /** A chain for `component`, such as `model-list`, that serves the primary's value, the last one or a default. */
  fallback<T>(component: string, options: FallbackOptions<T>, primary: Primary<T>): FallbackChain<T> {
    const operation = this.operation(`fallback:${component}`, options);
    const parts = { component, operation, guard: this.#guard, closing: this.#closing.signal };
    return new FallbackChain(parts, options, primary);
  }

  /** Reports a text, or whatever was thrown with its causes. Like all reporting, it never waits and never throws. */
  report(error: unknown, fields: Failure = {}): void {
    if (!Held.is(error)) this.#outbox.report({ ...failureOf(error), ...fields });
  }

  /** Says that whatever failed with `code`, in the scope and below, works again. An empty code ends nothing. */
  recovered(code: string, target: Target = {}): void {
    if (String(code ?? "").trim() !== "") this.outcome({ ...target, kind: "recovered", code });
  }

  /** Reports any outcome. One that nothing narrows **ends everything** in its scope and below. */
  outcome(outcome: Outcome): void {
    this.#outbox.outcome(outcome);
  }

  /** One piece of work, whose failures and outcome share an id. The default is a new one. */
  operation(correlationId?: string, target: Target = {}): Operation {
    return new Operation(this.#outbox, correlationId, target);
  }

  /** Reports a reading of an allowance. It replaces an earlier one that is still queued. */
  quota(name: string, used: number, limit: number, options: { scope?: string; resetAt?: Date } = {}): void {
    const { scope, resetAt } = options;
    // JSON has no infinity, and to the gateway zero means unlimited.
    const quota = { name, used, limit: limit === Infinity ? 0 : limit, scope, resetAt };
    this.#outbox.push({ quota }, Rank.Vital, `quota\n${scope}\n${name}`);
  }

  /** Beats now and at every interval. If the beats cease without `stop`, the gateway opens `PRODUCER_SILENT`. */
  heartbeat(component: string, intervalMs = 30_000, { scope }: { scope?: string } = {}): Heartbeat {
    const everyMs = Math.min(Math.max(intervalMs || 0, HEARTBEAT_MS_MIN), WAIT_MS_MAX);
    const beat = (stopping: boolean): void => {
      const heartbeat = { component, scope, interval: duration(everyMs), stopping };
      this.#outbox.push({ heartbeat }, Rank.Vital, `heartbeat\n${scope}\n${component}`);
    };
    beat(false);
    const timer = setInterval(() => (this.#closing.signal.aborted ? clearInterval(timer) : beat(false)), everyMs);
    timer.unref();
    return {
      stop: () => {
        clearInterval(timer);
        beat(true);
      },
    };
  }

  /** Follows the feed in the background, across reconnects. */
  subscribe(options: SubscribeOptions = {}): Subscriber {
    const { gateway, service, environment } = this.#outbox;
    const { services = [service], environments = environment ? [environment] : [] } = options;
    return new Subscriber(gateway, { ...options, services, environments }, this.#closing.signal);
  }

  /** Waits for all that was reported before. It gives false at the deadline, and once after records were refused. */
  async flush(timeoutMs = 2000): Promise<boolean> {
    const sending = [this.#outbox.flushed(Math.min(timeoutMs, WAIT_MS_MAX)), this.#guard.counts?.sendNow()] as const;
    const [isFlushed] = (await within(timeoutMs, Promise.all(sending))) ?? [false];
    return isFlushed && !this.#outbox.takeRefusal();
  }

  stats(): Stats {
    return this.#outbox.stats();
  }

  /** Flushes, and ends all background work. After that, guarded calls pass and reports are dropped. */
  async close(timeoutMs = 2000): Promise<boolean> {
    this.#guard.close();
    const isFlushed = await this.flush(timeoutMs);
    this.#outbox.close();
    this.#closing.abort();
    return isFlushed;
  }
}

type OptionsAndWork<Options, T> = [() => T | PromiseLike<T>] | [Options, () => T | PromiseLike<T>];

function optionsAndWork<Options, T>(rest: OptionsAndWork<Options, T>): [Options | undefined, () => T | PromiseLike<T>] {
  const [options, work] = rest.length === 1 ? [undefined, rest[0]] : rest;
  if (typeof work !== "function") throw new TypeError("pass the work last and as a function, such as () => fetch(url)");
  return [options, work];
}
