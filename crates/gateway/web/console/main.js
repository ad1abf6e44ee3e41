// The console: joins the feed that the filters name, and draws the board from it.

import "../components/index.js";
import { DISMISS, sendAction } from "../components/actions.js";
import { h, nextFrame, patch } from "../components/dom.js";
import { Feed } from "../components/feed.js";
import { Refusal, call, excuse } from "../components/link.js";
import { StatusPill } from "../components/status.js";
import { Filters } from "./filters.js";
import { lanesView } from "./lanes.js";
import { Log } from "./log.js";
import { nowView } from "./now.js";
import { Plots } from "./plots.js";
import { Drawer } from "./report.js";
import { TokenPrompt } from "./token.js";
import { welcomeView } from "./welcome.js";

/** @import { Child, Condition, FeedEvent, Gateway, Source } from "../components/types.js" */

const POLL_MS = 2_000;

/** @type {<T extends HTMLElement = HTMLElement>(id: string) => T} */
const byId = (id) => /** @type {any} */ (document.getElementById(id));

class Board {
  #filters = new Filters(byId("filters"), () => this.#join());
  #prompt = new TokenPrompt(byId("token"), byId("ask-token"), () => this.#poll());
  #drawer = new Drawer(byId("report"), () => this.#filters.set("report"));
  #pill = new StatusPill();
  #log = new Log();
  #plots = new Plots();
  /** @type {Feed | undefined} */
  #feed;
  /** @type {Gateway | undefined} */
  #gateway;
  /**
   * Why the last poll failed.
   * @type {unknown}
   */
  #error;
  #problem = "";
  #isNew = true;

  async run() {
    setInterval(this.#redraw, 1000);
    await this.#poll();
    if (this.#filters.get("report")) this.#open(this.#filters.get("report"));
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      await this.#poll();
    }
  }

  /** @returns {Source} */
  get #source() {
    return {
      gateway: new URL(".", location.href).href,
      token: this.#prompt.token,
      lane: this.#filters.get("lane") || (this.#gateway?.lanes[0]?.name ?? ""),
      service: this.#filters.get("service"),
      scope: this.#filters.get("scope") || null,
      environment: "",
      // The plots count every failure.
      minLoudness: "silent",
    };
  }

  async #poll() {
    try {
      this.#gateway = await call(this.#source, "gateway", { query: { lane: "" } });
      this.#error = undefined;
    } catch (error) {
      if (error instanceof Refusal && error.status === 401 && !this.#error) this.#prompt.ask();
      this.#error = error;
    }
    this.#join();
    this.#plots.read(this.#lane?.totals, this.#feed?.now ?? Date.now());
  }

  get #lane() {
    return this.#gateway?.lanes.find(({ name }) => name === this.#source.lane);
  }

  #join() {
    this.#redraw();
    if (!this.#gateway) return;
    const source = this.#source;
    const feed = Feed.join(source, this.#hear, this.#feed);
    if (feed === this.#feed) return;
    this.#feed = feed;
    this.#log = new Log();
    this.#plots = new Plots();
    feed.restoreRecent();
    // With the same source, the pill shares this connection.
    const { gateway, lane, service, scope, minLoudness } = source;
    for (const [name, value] of Object.entries({
      gateway,
      lane,
      service,
      scope,
      "min-loudness": minLoudness,
      notify: "",
    })) {
      if (value === null) this.#pill.removeAttribute(name);
      else this.#pill.setAttribute(name, value);
    }
    this.#pill.token = source.token;
    if (!this.#pill.isConnected) byId("pill").append(this.#pill);
  }

  /** @param {FeedEvent} [event] */
  #hear = (event) => {
    if (event) [this.#log, this.#plots].forEach((view) => view.hear(event));
    this.#redraw();
  };

  /** @param {string} id */
  #open = (id) => {
    this.#filters.set("report", id);
    this.#drawer.open(
      this.#source,
      id,
      () => this.#feed?.standing.get(id) ?? this.#feed?.recent.get(id),
      this.#dismiss,
    );
  };

  /** @param {Condition} condition */
  #dismiss = async (condition) => {
    // The button is about to go, and a keyboard user would be sent back to the top of the page.
    /** @type {HTMLElement | null} */ (document.querySelector(".now"))?.focus({ preventScroll: true });
    const sent = sendAction(this.#source, condition, DISMISS);
    this.#problem = await sent.then(() => "").catch((error) => `Not dismissed: ${excuse(error)}.`);
    this.#redraw();
  };

  #redraw = () => nextFrame(this.#draw);

  #draw = () => {
    const [feed, gateway] = [this.#feed, this.#gateway];
    const error = this.#error ?? feed?.error;
    const troubles = (this.#lane?.troubles ?? []).map(({ kind, message }) => message || kind);
    const warnings = [...(error ? [`Not live: ${excuse(error)}.`] : troubles), this.#problem].filter(Boolean);
    patch(
      byId("board"),
      h(
        "div",
        { role: "alert" },
        warnings.map((text) => h("p", { class: "panel tier-b notice" }, text)),
      ),
      feed?.status && gateway && this.#view(feed, gateway),
    );
  };

  /** @type {(feed: Feed, gateway: Gateway) => Child} */
  #view(feed, gateway) {
    const known = [...feed.standing.values(), ...feed.recent.values()];
    const lanes = gateway.lanes.map(({ name }) => name);
    this.#filters.offer(
      lanes,
      feed.source.lane,
      known.map(({ service }) => service),
    );
    this.#isNew &&= known.length === 0;
    if (this.#isNew && !this.#lane?.totals?.failures && !this.#filters.isNarrowed) {
      return h("div", { key: "welcome", class: "start" }, welcomeView(feed.source, lanes.length), lanesView(gateway));
    }
    const passes = this.#filters.passes.bind(this.#filters);
    return h(
      "div",
      { class: "board" },
      this.#plots.view(feed.now),
      nowView([...feed.standing.values()].filter(passes), { now: feed.now, open: this.#open, dismiss: this.#dismiss }),
      this.#log.view(known, passes, this.#open, this.#redraw),
      lanesView(gateway),
    );
  }
}

new Board().run();
