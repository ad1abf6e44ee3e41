// A copy of what the gateway knows, kept up over one connection that every part with the same source shares.

import { Refusal, call, filterOf, subscribe } from "./link.js";
import { short } from "./words.js";

/** @import { Condition, FeedEvent, Heartbeat, Notice, Source, Status } from "./types.js" */
/** @typedef {(event?: FeedEvent) => void} Listener */

/** Conditions that do not stand. When full, the one that has been quiet longest goes. */
const RECENT_MAX = 200;
const OPERATIONS_MAX = 20;
/** A page holds about 1 MiB, and a lane 16 MiB by default. */
const PAGES_MAX = 32;
/** Three missed heartbeats. */
const SILENCE_MS_MAX = 15_000;
const BACKOFF_MS = { first: 250, max: 5_000, refused: 30_000 };

/** @type {Map<string, Feed>} */
const feeds = new Map();

export class Feed {
  /** @type {Map<string, Condition>} */
  standing = new Map();
  /**
   * Tier C and warnings, oldest first, each with the correlation ids seen so far.
   * @type {Map<string, Condition & {operations: string[]}>}
   */
  recent = new Map();
  /**
   * Unset until the first snapshot.
   * @type {Status | undefined}
   */
  status;
  /** @type {Heartbeat} */
  health = {};
  /**
   * Why the last attempt to connect failed, until one succeeds.
   * @type {unknown}
   */
  error;

  /** @type {Set<Listener>} */
  #listeners = new Set();
  #connection = new AbortController();
  #cursor = "";
  #skew = 0;
  /** @type {Condition[]} */
  #chunks = [];
  #wantsRecent = false;
  #hasRecent = false;
  /**
   * While recent conditions load: those that the feed has newer word of.
   * @type {Set<string> | undefined}
   */
  #overtaken;

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
  }

  /**
   * Joins the feed of `source`, opening it if need be. `listener` hears of every change.
   * @param {Source} source
   * @param {Listener} listener
   * @param {Feed} [previous] Left in exchange. If only the token differs, its view holds until the next snapshot.
   */
  static join(source, listener, previous) {
    const feed = feeds.get(keyOf(source)) ?? new Feed(source);
    feed.#listeners.add(listener);
    if (!feeds.has(keyOf(source))) {
      feeds.set(keyOf(source), feed);
      if (previous && keyOf({ ...previous.source, token: source.token }) === keyOf(source)) {
        Object.assign(feed, { standing: new Map(previous.standing), recent: new Map(previous.recent) });
        feed.status = previous.status;
        feed.#skew = previous.#skew;
      }
      feed.#follow();
    }
    if (previous !== feed) previous?.leave(listener);
    return feed;
  }

  /** @param {Listener} listener */
  leave(listener) {
    if (!this.#listeners.delete(listener) || this.#listeners.size) return;
    feeds.delete(keyOf(this.source));
    this.#connection.abort();
  }

  /** The gateway's time, since the page's clock may be wrong. */
  get now() {
    return Date.now() + this.#skew;
  }

  /** Whether what it holds may be out of date. */
  get stale() {
    return Boolean(this.error || this.health.stale);
  }

  /** Set if waiting will not help: the token or the filter must change. */
  get refusal() {
    return this.error instanceof Refusal && [400, 401, 403, 404].includes(this.error.status) ? this.error : undefined;
  }

  /** Also loads the recent conditions from before it connected. */
  restoreRecent() {
    this.#wantsRecent = true;
    if (this.#cursor) this.#restore();
  }

  async #follow() {
    for (let backoff = BACKOFF_MS.first; this.#listeners.size; backoff = Math.min(2 * backoff, BACKOFF_MS.max)) {
      const connection = (this.#connection = new AbortController());
      const watch = () => setTimeout(() => connection.abort(), SILENCE_MS_MAX);
      let watchdog = watch();
      try {
        for await (const event of subscribe(this.source, this.#cursor, connection.signal)) {
          clearTimeout(watchdog);
          watchdog = watch();
          backoff = BACKOFF_MS.first;
          this.#apply(event);
        }
        this.error = new Error("the stream ended");
      } catch (error) {
        this.error = error;
      }
      clearTimeout(watchdog);
      connection.abort();
      this.#chunks = [];
      this.health = {};
      if (this.refusal) this.#cursor = "";
      this.#tell();
      const wait = this.refusal ? BACKOFF_MS.refused : backoff;
      await new Promise((resolve) => setTimeout(resolve, wait * (0.5 + Math.random() / 2)));
    }
  }

  /** @param {FeedEvent} event */
  #apply(event) {
    const { snapshot, update, heartbeat } = event;
    // An update may be a replay, so it only shows that the time is at least that.
    this.#skew = Math.max(Date.parse(event.time) - Date.now(), update ? this.#skew : -Infinity);
    this.#cursor = event.cursor || this.#cursor;
    this.error = undefined;
    this.health = heartbeat ?? this.health;
    this.status = snapshot?.status ?? update?.status ?? this.status;
    this.#chunks.push(...(snapshot?.conditions ?? []));
    if (snapshot?.last) {
      this.standing = new Map(this.#chunks.splice(0).map((condition) => [condition.id, condition]));
      this.#hasRecent = false;
      this.#overtaken = undefined;
    }
    update?.notices?.forEach((notice) => this.#note(notice));
    if (this.#wantsRecent && this.#cursor) this.#restore();
    this.#tell(event);
  }

  /** @param {Notice} notice */
  #note({ kind, condition, correlationIds = [] }) {
    const { id } = condition;
    const operations = this.#operations(condition, correlationIds);
    this.#overtaken?.add(id);
    this.recent.delete(id);
    if (short(kind) === "ended" || !condition.standing) this.standing.delete(id);
    if (short(kind) === "ended") return;
    if (condition.standing) this.standing.set(id, condition);
    else this.recent.set(id, { ...condition, operations });
    if (this.recent.size > RECENT_MAX) this.recent.delete(this.recent.keys().next().value ?? "");
  }

  /** @type {(condition: Condition, more?: string[]) => string[]} */
  #operations({ id, sample }, more = []) {
    const all = [...(this.recent.get(id)?.operations ?? []), ...more, sample?.correlationId ?? ""];
    return [...new Set(all.filter(Boolean))].slice(-OPERATIONS_MAX);
  }

  async #restore() {
    if (this.#hasRecent || this.#overtaken) return;
    const overtaken = (this.#overtaken = new Set());
    const listed = await listRecent(this.source).catch(() => undefined);
    // A new snapshot has started another load.
    if (this.#overtaken !== overtaken) return;
    this.#overtaken = undefined;
    // The next event tries again.
    if (!listed) return;
    const restored = listed.filter(({ id }) => !overtaken.has(id));
    const all = [
      ...restored.map((condition) => ({ ...condition, operations: this.#operations(condition) })),
      ...[...this.recent.values()].filter(({ id }) => overtaken.has(id)),
    ];
    this.recent = new Map(all.slice(-RECENT_MAX).map((condition) => [condition.id, condition]));
    this.#hasRecent = true;
    this.#tell();
  }

  /** @param {FeedEvent} [event] */
  #tell(event) {
    this.#listeners.forEach((listener) => listener(event));
  }
}

/** @type {(source: Source) => string} */
const keyOf = ({ gateway, token, lane, service, scope, environment, minLoudness }) =>
  JSON.stringify([gateway.replace(/\/+$/, ""), token, lane, service, scope, environment, minLoudness]);

/** @type {(source: Source) => Promise<Condition[]>} */
async function listRecent(source) {
  /** @type {Condition[]} */
  let latest = [];
  const query = { ...filterOf(source), include_recent: "true", page_size: "1000", page_token: "" };
  for (let pages = 0; pages < PAGES_MAX; pages++) {
    /** @type {{conditions?: Condition[], nextPageToken?: string}} */
    const { conditions = [], nextPageToken } = await call(source, "conditions", { query });
    latest = [...latest, ...conditions.filter((condition) => !condition.standing)]
      .sort((one, other) => Date.parse(one.lastSeen) - Date.parse(other.lastSeen))
      .slice(-RECENT_MAX);
    if (!nextPageToken) break;
    query.page_token = nextPageToken;
  }
  return latest;
}
