// Decides which feeds may keep a stream open. Over HTTP/1.1 a browser has six connections to a host for all its tabs
// together, and the page's own requests need some. Web Locks would be simpler, but plain HTTP does not have them.

/** @typedef {{id: number, since: number}} Claim */

const STREAMS_MAX = 2;
const RENEW_MS = 2_000;
/** A tab that crashes cannot withdraw its claim, so a claim lapses unless it is renewed. */
const LAPSE_MS = 3 * RENEW_MS;

/** One feed's turn at a stream. The oldest claims of the visible tabs win. */
export class Turn {
  #channel;
  #onLost;
  /** @type {Claim | undefined} */
  #claim;
  /** @type {Map<number, Claim & {heardAt: number}>} */
  #others = new Map();
  #renewal = 0;

  /**
   * @param {string} gateway
   * @param {() => void} onLost Called when it must let go of its stream.
   */
  constructor(gateway, onLost) {
    this.#onLost = onLost;
    this.#channel = new BroadcastChannel(`faultgate streams ${gateway}`);
    this.#channel.onmessage = ({ data }) => this.#hear(data);
  }

  /** Claims a stream if one seems to be free, and says whether it has one. */
  take() {
    if (!this.#claim && !document.hidden && this.#rivals().length < STREAMS_MAX) {
      this.#claim = { id: Math.random(), since: Date.now() };
      this.#renewal = setInterval(this.#announce, RENEW_MS);
      this.#announce();
    }
    return Boolean(this.#claim);
  }

  giveUp() {
    if (this.#claim) this.#channel.postMessage({ ...this.#claim, isWithdrawn: true });
    this.#claim = undefined;
    clearInterval(this.#renewal);
  }

  close() {
    this.giveUp();
    this.#channel.close();
  }

  #announce = () => this.#channel.postMessage(this.#claim);

  /** @param {Claim & {isWithdrawn?: boolean}} other */
  #hear(other) {
    if (other.isWithdrawn) {
      this.#others.delete(other.id);
      return;
    }
    const isNewcomer = !this.#others.has(other.id);
    this.#others.set(other.id, { ...other, heardAt: Date.now() });
    const rivals = this.#rivals();
    const own = this.#claim;
    if (!own) return;
    const older = rivals.filter(({ id, since }) => (since - own.since || id - own.id) < 0);
    if (older.length >= STREAMS_MAX) {
      this.giveUp();
      this.#onLost();
    } else if (isNewcomer) {
      this.#announce();
    }
  }

  #rivals() {
    for (const [id, { heardAt }] of this.#others) if (Date.now() - heardAt > LAPSE_MS) this.#others.delete(id);
    return [...this.#others.values()];
  }
}
