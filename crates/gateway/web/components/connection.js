// Keeps a feed supplied with events: from a stream while it has a turn, and otherwise by short polls. A poll is the
// same request, ended once it has caught up, so the cursor carries over between the two and nothing is missed.

import { Refusal, subscribe } from "./link.js";
import { Turn } from "./turn.js";

/** @import { FeedEvent, Source } from "./types.js" */
/**
 * @typedef {object} Receiver
 * @property {() => void} onAttempt Before each request.
 * @property {(event: FeedEvent) => void} onEvent
 * @property {(error: unknown) => void} onError
 */

/** Three missed heartbeats. */
const SILENCE_MS_MAX = 15_000;
const BACKOFF_MS = { first: 250, max: 5_000, refused: 30_000 };
const POLL_MS = { visible: 2_000, hidden: 5_000, grace: 100 };

/**
 * Whether waiting will not help: the token or the filter must change.
 * @param {unknown} error
 * @returns {error is Refusal}
 */
export const isFinal = (error) => error instanceof Refusal && [400, 401, 403, 404].includes(error.status);

/** @type {(failures: number) => number} */
export const backoffAfter = (failures) => Math.min(BACKOFF_MS.first * 2 ** (failures - 1), BACKOFF_MS.max);

export class Connection {
  cursor = "";
  #source;
  #receiver;
  #turn;
  #request = new AbortController();
  #isClosed = false;
  #isStream = false;
  #failures = 0;
  /** Ends the wait before the next request. */
  wake = () => {};

  /**
   * @param {Source} source
   * @param {Receiver} receiver
   * @param {number} delay Before the first request.
   */
  constructor(source, receiver, delay) {
    this.#source = source;
    this.#receiver = receiver;
    this.#turn = new Turn(source.gateway, () => this.#request.abort());
    document.addEventListener("visibilitychange", this.#onVisibility);
    this.#run(delay);
  }

  close() {
    this.#isClosed = true;
    document.removeEventListener("visibilitychange", this.#onVisibility);
    this.#turn.close();
    this.#request.abort();
    this.wake();
  }

  /** A hidden tab may be frozen at any time, and would then keep its connection for good. */
  #onVisibility = () => {
    if (!document.hidden) this.wake();
    else if (this.#isStream) this.#request.abort();
  };

  /** @param {number} delay */
  async #run(delay) {
    if (delay) await this.#rest(delay);
    while (!this.#isClosed) {
      const error = await this.#read();
      this.#turn.giveUp();
      if (isFinal(error)) this.cursor = "";
      if (error) this.#receiver.onError(error);
      if (!this.#isClosed) await this.#rest(this.#waitAfter(error) * (0.5 + Math.random() / 2));
    }
  }

  /** Makes one request. Gives its error, or nothing if it was ended on purpose. */
  async #read() {
    const request = (this.#request = new AbortController());
    /** @type {Error | undefined} */
    let silence;
    const watch = () =>
      setTimeout(() => {
        silence = new Error("the gateway is silent");
        request.abort();
      }, SILENCE_MS_MAX);
    let watchdog = watch();
    this.#isStream = this.#turn.take();
    this.#receiver.onAttempt();
    try {
      for await (const event of subscribe(this.#source, this.cursor, request.signal)) {
        clearTimeout(watchdog);
        watchdog = watch();
        this.#failures = 0;
        this.cursor = event.cursor || this.cursor;
        this.#receiver.onEvent(event);
        // The gateway tells each new subscriber the status once it has caught up.
        const hasCaughtUp = event.snapshot?.last || event.update?.status || event.heartbeat;
        if (!this.#isStream && hasCaughtUp) setTimeout(() => request.abort(), POLL_MS.grace);
      }
      return new Error("the stream ended");
    } catch (error) {
      return request.signal.aborted ? silence : error;
    } finally {
      clearTimeout(watchdog);
      request.abort();
    }
  }

  /** @param {unknown} error */
  #waitAfter(error) {
    if (isFinal(error)) return BACKOFF_MS.refused;
    if (error) return backoffAfter(++this.#failures);
    // A stream that lost its turn may not have had its snapshot yet.
    if (!this.cursor) return 0;
    return document.hidden ? POLL_MS.hidden : POLL_MS.visible;
  }

  /** @type {(milliseconds: number) => Promise<void>} */
  #rest(milliseconds) {
    return new Promise((resolve) => {
      this.wake = resolve;
      setTimeout(resolve, milliseconds);
    });
  }
}
