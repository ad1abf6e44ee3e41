// One piece of work, whose failures and outcome share a correlation id.

import { randomUUID } from "node:crypto";
import { failureOf } from "./failure.js";
import { Held } from "./guard/held.js";
import type { Failure, Outcome, Target } from "./messages.js";
import type { Outbox } from "./outbox.js";

/** Its outcomes name it, so they end nothing else. */
export class Operation {
  /** Its correlation id. */
  readonly id: string;
  readonly #outbox: Outbox;
  readonly #target: Target;

  /** @internal */
  constructor(outbox: Outbox, id: string | undefined, { scope, dependency }: Target) {
    this.id = String(id ?? "").trim() || randomUUID();
    this.#outbox = outbox;
    this.#target = { scope, dependency };
  }

  /** Reports a text, or whatever was thrown with its causes. */
  report(error: unknown, fields: Failure = {}): void {
    if (!Held.is(error)) this.reportFailure({ ...failureOf(error), ...fields });
  }

  /** @internal The outcome goes to the operation's scope and dependency, so its failures must too. */
  reportFailure(failure: Failure): void {
    const dependency = this.#target.dependency ?? failure.dependency;
    this.#outbox.report({ ...failure, scope: this.#target.scope, dependency, correlationId: this.id });
  }

  /** It works again. */
  recovered(): void {
    this.end("recovered");
  }

  /** The primary failed, and a fallback did the work. */
  fellBack(): void {
    this.end("fell_back");
  }

  /** The service stopped trying. A failure that says it is the last attempt has said so already. */
  gaveUp(): void {
    this.end("gave_up");
  }

  /** Someone cancelled it. */
  interrupted(): void {
    this.end("interrupted");
  }

  /** @internal */
  end(kind: Outcome["kind"]): void {
    this.#outbox.outcome({ ...this.#target, kind, correlationIds: [this.id] });
  }
}
