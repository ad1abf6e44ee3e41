import type { Action } from "../messages.js";

/** @internal */
export type HeldFields = Pick<Held, "code" | "dependency" | "until" | "actions" | "userMessage" | "conditionId">;

/** What a guard throws in place of making a call. */
export class Held extends Error {
  override readonly name = "Held";
  /** Why, such as `QUOTA_EXHAUSTED`, `RATE_LIMITED` or `CIRCUIT_OPEN`. */
  readonly code: string;
  readonly dependency: string;
  /** When calls will pass again, if that is known. */
  readonly until: Date | undefined;
  /** What to offer the person affected, the primary action first. */
  readonly actions: Action[];
  /** What to tell that person. */
  readonly userMessage: string;
  /** It is undefined if the client's own breaker holds the call. */
  readonly conditionId: string | undefined;
  readonly #isHeld = true;

  /** @internal */
  constructor(fields: HeldFields) {
    super(`calls to ${fields.dependency} are held: ${fields.code}`);
    this.code = fields.code;
    this.dependency = fields.dependency;
    this.until = fields.until;
    this.actions = fields.actions;
    this.userMessage = fields.userMessage;
    this.conditionId = fields.conditionId;
  }

  /** @internal Unlike `instanceof`, this runs none of the value's own code, and so cannot throw. */
  static is(value: unknown): value is Held {
    return typeof value === "object" && value !== null && #isHeld in value && value.#isHeld;
  }
}
