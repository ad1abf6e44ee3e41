// Sends the counts of calls. They are tried once, because late ones would be evidence about a time that has passed.

import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Post } from "../exit.js";
import type { Outbox } from "../outbox.js";
import { encode } from "../records.js";
import type { Counter } from "./counter.js";

const EVERY_MS = 1000;
/** The first counts after a lull gather for this long. */
const GATHER_MS = 100;

export class CountSender {
  readonly #instance = process.env.FAULTGATE_INSTANCE?.trim() || `${process.env.HOSTNAME || hostname()}:${process.pid}`;
  readonly #onTheirWay = new Map<Post, Promise<unknown>>();
  #timer: NodeJS.Timeout | undefined;
  #sentAt = -Infinity;

  constructor(
    readonly outbox: Outbox,
    readonly counter: Counter,
  ) {}

  /** Sends what has been counted, at most once a second. */
  sendSoon(): void {
    if (this.#timer || !this.counter.hasCounts) return;
    const waitMs = Math.max(this.#sentAt + EVERY_MS - performance.now(), GATHER_MS);
    this.#timer = setTimeout(() => void this.sendNow(), waitMs).unref();
  }

  /** Resolves once no counts are on their way. It never rejects. */
  async sendNow(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#sentAt = performance.now();
    const post = this.#takePost();
    if (post) this.#onTheirWay.set(post, this.#send(post));
    await Promise.all(this.#onTheirWay.values());
  }

  takeUnsent(): Post[] {
    const post = this.#takePost();
    return [...this.#onTheirWay.keys(), ...(post ? [post] : [])];
  }

  async #send(post: Post): Promise<void> {
    // The caller of a failed call reports it in this turn of the event loop, and counts must not overtake that report.
    await new Promise((resolve) => setImmediate(resolve));
    if (await this.outbox.flushed(EVERY_MS)) await this.outbox.gateway.post(post.url, post.body).catch(() => {});
    this.#onTheirWay.delete(post);
  }

  #takePost(): Post | undefined {
    const common = { environment: this.outbox.environment, instance: this.#instance };
    const records = this.counter.take().map((calls) => encode({ calls: { ...calls, ...common } }));
    return records.length > 0 ? this.outbox.postOf(randomUUID(), records) : undefined;
  }
}
