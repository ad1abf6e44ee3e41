// A copy of what the gateway knows, kept up over one connection that every part with the same source shares.

import { Connection, backoffAfter, isFinal } from "./connection.js";
import { call } from "./link.js";
import { RECENT_MAX, listRecent, withOperations } from "./recent.js";
import { short, within } from "./words.js";

/** @import { Caller, Condition, FeedEvent, Heartbeat, Notice, Recent, Source, Status } from "./types.js" */
/** @typedef {(event?: FeedEvent) => void} Listener */

/** After this long without fresh word, what stood is no longer believed. */
const STALE_MS_MAX = 60_000;
/** How long a page has to give its other elements a fresh token, before it is asked again. */
const REMINDER_MS = 1_000;

/** @type {Map<string, Feed>} */
const feeds = new Map();

export class Feed {
  /** @type {Source} */
  source;
  /** @type {Map<string, Condition>} */
  standing = new Map();
  /**
   * Tier C and warnings, oldest first.
   * @type {Map<string, Recent>}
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
  /** Changes when what was shown from it must be forgotten at once. */
  epoch = Symbol();
  /**
   * A new note that the user cannot see where they have scrolled to.
   * @type {Element | undefined}
   */
  unseenNote;

  /** @type {Set<Listener>} */
  #listeners = new Set();
  #connection;
  /** @type {Caller | undefined} */
  #caller;
  #skew = 0;
  /** @type {number | undefined} */
  #staleSince;
  #wasAccepted = false;
  /** The tokens in a row before this one that the gateway never accepted. */
  #refusedTokens = 0;
  /** @type {Condition[]} */
  #chunks = [];
  /**
   * The last heartbeat of the current request. The gateway begins each with one if it has troubles.
   * @type {Heartbeat}
   */
  #heartbeat = {};
  #wantsRecent = false;
  #hasRecent = false;
  /**
   * While recent conditions load: those that the feed has newer word of.
   * @type {Set<string> | undefined}
   */
  #overtaken;

  /**
   * @param {Source} source
   * @param {Feed} [previous]
   */
  constructor(source, previous) {
    this.source = source;
    if (previous && isRenewal(previous.source, source)) this.#inherit(previous);
    if (previous?.refusal && previous.source.token && !previous.#wasAccepted) {
      this.#refusedTokens = previous.#refusedTokens + 1;
    }
    const receiver = { onAttempt: this.#onAttempt, onEvent: this.#onEvent, onError: this.#onError };
    // A page that answers each refusal with another bad token must not spin.
    this.#connection = new Connection(source, receiver, this.#refusedTokens && backoffAfter(this.#refusedTokens));
  }

  /**
   * Joins the feed of `source`, opening it if need be. `listener` hears of every change.
   * @param {Source} source
   * @param {Listener} listener
   * @param {Feed} [previous] Left in exchange. If its token was only renewed, its view holds until the next snapshot.
   */
  static join(source, listener, previous) {
    const feed = feeds.get(keyOf(source)) ?? new Feed(source, previous);
    feeds.set(keyOf(source), feed);
    feed.#listeners.add(listener);
    if (previous !== feed) previous?.leave(listener);
    return feed;
  }

  /** @param {Listener} listener */
  leave(listener) {
    if (!this.#listeners.delete(listener)) return;
    if (this.#listeners.size === 0) {
      feeds.delete(keyOf(this.source));
      this.#connection.close();
    } else if (this.refusal) {
      setTimeout(this.#connection.wake, REMINDER_MS);
    }
  }

  /** The gateway's time, since the page's clock may be wrong. */
  get now() {
    return Date.now() + this.#skew;
  }

  /** Whether what it holds may be out of date. */
  get stale() {
    return Boolean(this.error || this.health.stale);
  }

  /** Whether it has been stale for too long to go by. */
  get isLost() {
    return Date.now() - (this.#staleSince ?? Infinity) >= STALE_MS_MAX;
  }

  /** Set if waiting will not help: the token or the filter must change. */
  get refusal() {
    return isFinal(this.error) ? this.error : undefined;
  }

  /** What stands, as far as the page can tell. A block ends at its reset, whether or not the gateway can say so. */
  get current() {
    if (this.isLost) return [];
    /** @type {(condition: Condition) => boolean} */
    const hasReset = ({ status, resetAt = "" }) => short(status) === "blocked" && Date.parse(resetAt) <= this.now;
    return [...this.standing.values()].filter((condition) => !hasReset(condition));
  }

  /**
   * Whether the gateway would take a dismissal or an action from this token.
   * @param {Condition} condition
   */
  mayActOn(condition) {
    return Boolean(this.#caller?.rights?.includes("act")) && within(this.#caller?.scope, condition.scope);
  }

  /** Also loads the recent conditions from before it connected. */
  restoreRecent() {
    this.#wantsRecent = true;
    if (this.#connection.cursor && !this.error) this.#restore();
  }

  /** @param {Element | undefined} note */
  pointTo(note) {
    if (note === this.unseenNote) return;
    this.unseenNote = note;
    this.#tell();
  }

  /** @param {Feed} previous */
  #inherit(previous) {
    this.standing = new Map(previous.standing);
    this.recent = new Map(previous.recent);
    this.status = previous.status;
    this.epoch = previous.epoch;
    this.#caller = previous.#caller;
    this.#skew = previous.#skew;
    this.#staleSince = previous.#staleSince;
  }

  #onAttempt = () => {
    this.#chunks = [];
    this.#heartbeat = {};
    if (!this.#wasAccepted || this.error) this.#askForRights();
  };

  async #askForRights() {
    /** @type {{caller?: Caller}} */
    const { caller } = await call(this.source, "gateway").catch(() => ({}));
    // An older gateway does not say, and a proxy may not pass this route. Trying is then the only way to know.
    this.#caller = caller ?? this.#caller ?? { rights: ["act"] };
    this.#tell();
  }

  /** @param {unknown} error */
  #onError = (error) => {
    this.error = error;
    this.health = {};
    this.#staleSince ??= Date.now();
    // The view outlasts a token that expires, so that nothing flickers while the page fetches the next.
    const hasExpired = this.#wasAccepted && this.refusal?.status === 401;
    if (this.refusal && !hasExpired) this.#clear();
    this.#tell();
  };

  #clear() {
    this.standing = new Map();
    this.recent = new Map();
    this.status = undefined;
    this.epoch = Symbol();
    this.#overtaken = undefined;
  }

  /** @param {FeedEvent} event */
  #onEvent = (event) => {
    const { snapshot, update, heartbeat } = event;
    // An update may be a replay, so it only shows that the time is at least that.
    this.#skew = Math.max(Date.parse(event.time) - Date.now(), update ? this.#skew : -Infinity);
    this.#wasAccepted = true;
    this.error = undefined;
    this.#heartbeat = heartbeat ?? this.#heartbeat;
    this.health = this.#heartbeat;
    this.#staleSince = this.stale ? (this.#staleSince ?? Date.now()) : undefined;
    this.status = snapshot?.status ?? update?.status ?? this.status;
    this.#chunks.push(...(snapshot?.conditions ?? []));
    if (snapshot?.last) {
      this.standing = new Map(this.#chunks.splice(0).map((condition) => [condition.id, condition]));
      this.#hasRecent = false;
      this.#overtaken = undefined;
    }
    update?.notices?.forEach((notice) => this.#note(notice));
    if (this.#wantsRecent) this.restoreRecent();
    this.#tell(event);
  };

  /** @param {Notice} notice */
  #note({ kind, condition, correlationIds }) {
    const { id } = condition;
    const earlier = this.recent.get(id);
    this.#overtaken?.add(id);
    this.recent.delete(id);
    if (short(kind) === "ended" || !condition.standing) this.standing.delete(id);
    if (short(kind) === "ended") return;
    if (condition.standing) this.standing.set(id, condition);
    else this.recent.set(id, withOperations(condition, earlier, correlationIds));
    if (this.recent.size > RECENT_MAX) this.recent.delete(this.recent.keys().next().value ?? "");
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
      ...restored.map((condition) => withOperations(condition, this.recent.get(condition.id))),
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
  JSON.stringify([gateway, token, lane, service, scope, environment, minLoudness]);

/**
 * Whether two sources differ only in a token that is for the same user and grant.
 * @type {(one: Source, other: Source) => boolean}
 */
const isRenewal = (one, other) =>
  keyOf({ ...one, token: holderOf(one.token) }) === keyOf({ ...other, token: holderOf(other.token) });

/** @type {(token: string) => string} */
function holderOf(token) {
  try {
    const { iss, sub, faultgate } = JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    return JSON.stringify([iss, sub, faultgate]);
  } catch {
    // It is not a JWT, so only the same token has the same holder.
    return token;
  }
}
