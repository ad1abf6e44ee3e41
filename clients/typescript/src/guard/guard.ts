// Joins the guard's rules to the clock and the gateway.

import { type Attempt, type Work, attempt } from "../attempt.js";
import { follow } from "../feed.js";
import type { ProbeAnswer, Target } from "../messages.js";
import type { Outbox } from "../outbox.js";
import { tidyScope } from "../scope.js";
import { within } from "../waits.js";
import { type Call, resultOf } from "./call.js";
import { CountSender } from "./count-sender.js";
import { Held } from "./held.js";
import type { Hold } from "./holds.js";
import { Rules, type Stop } from "./rules.js";

const PROBE_MS_MAX = 250;
/** The gateway's limit for one filter. Further dependencies are counted, but the gateway's holds do not reach them. */
const DEPENDENCIES_MAX = 100;
/** A longer name could get the subscription refused, for all dependencies. */
const NAME_CHARS_MAX = 256;
/** Dependencies that are first guarded within this time share one new subscription. */
const RESUBSCRIBE_MS = 20;

export class Guard {
  readonly #dependencies = new Set<string>();
  /** Made at the first guarded call, from which the wait for a live feed runs. */
  #started: { rules: Rules; counts: CountSender } | undefined;
  #stopFeed: (() => void) | undefined;
  #resubscription: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    readonly outbox: Outbox,
    readonly observe: boolean,
  ) {}

  get counts(): CountSender | undefined {
    return this.#started?.counts;
  }

  /** Runs the work unless its dependency is held, and counts the call. Reporting a failure is left to the caller. */
  async attempt<T>(target: Target, work: Work<T>): Promise<Attempt<T>> {
    const dependency = String(target.dependency ?? "").trim();
    if (dependency === "" || this.#closed) return attempt(work);
    const { rules, counts } = (this.#started ??= this.#start());
    this.#subscribeTo(dependency, rules);

    const call: Call = { dependency, scope: tidyScope(target.scope), began: performance.now() };
    const stop = rules.check(call, call.began);
    if (stop?.probe && (await this.#askForProbe(stop.probe, rules))) {
      call.probeOf = stop.probe.condition.id;
    } else if (stop) {
      return attempt(() => Promise.reject(heldBy(stop, dependency)));
    }

    const tried = await attempt(work);
    if (tried.kind === "worked") {
      rules.record(call, "worked", performance.now());
    } else if (tried.kind === "failed" && !tried.reportedInside) {
      rules.record(call, resultOf(tried.failure), performance.now());
    }
    if (call.probeOf === undefined) counts.sendSoon();
    else void counts.sendNow();
    return tried;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#resubscription);
    this.#stopFeed?.();
  }

  #start(): { rules: Rules; counts: CountSender } {
    const options = { hasEnvironment: this.outbox.environment !== "", observe: this.observe, random: Math.random() };
    const rules = new Rules(options, performance.now());
    return { rules, counts: new CountSender(this.outbox, rules.counter) };
  }

  #subscribeTo(dependency: string, rules: Rules): void {
    const hasRoom = this.#dependencies.size < DEPENDENCIES_MAX && dependency.length <= NAME_CHARS_MAX;
    if (!hasRoom || this.#dependencies.has(dependency)) return;
    this.#dependencies.add(dependency);
    if (!this.#stopFeed) this.#subscribe(rules);
    else this.#resubscription ??= setTimeout(() => this.#subscribe(rules), RESUBSCRIBE_MS).unref();
  }

  #subscribe(rules: Rules): void {
    this.#resubscription = undefined;
    this.#stopFeed?.();
    rules.disconnected();
    const { gateway, service, environment } = this.outbox;
    const filter = {
      services: service,
      environments: environment || undefined,
      dependencies: [...this.#dependencies],
      tiers: ["A", "B"],
    };
    this.#stopFeed = follow(gateway, filter, {
      onEvent: (event) => rules.apply(event, performance.now()),
      onDisconnect: () => rules.disconnected(),
    });
  }

  async #askForProbe(hold: Hold, rules: Rules): Promise<boolean> {
    const { gateway } = this.outbox;
    const url = gateway.url(`/v1/conditions/${encodeURIComponent(hold.condition.id)}/probe`);
    const answer = await within(PROBE_MS_MAX, gateway.post<ProbeAnswer>(url, "{}")).catch(() => undefined);
    if (answer) rules.answered(hold, answer, performance.now());
    return answer?.granted === true;
  }
}

function heldBy({ code, until, condition }: Stop, dependency: string): Held {
  return new Held({
    code,
    dependency,
    until: until === undefined ? undefined : new Date(Math.ceil(Date.now() + until - performance.now())),
    actions: condition?.actions ?? [],
    userMessage: condition?.sample?.userMessage ?? "A service that this depends on is unavailable. Try again shortly.",
    conditionId: condition?.id,
  });
}
