// Turns records into the JSON that waits in the queue.

import { inspect } from "node:util";
import type { Failure } from "./messages.js";

const TEXT_CHARS_MAX = 16 << 10;
const ATTRIBUTE_CHARS_MAX = 1 << 10;
const ATTRIBUTES_MAX = 32;

/** A full queue drops the lowest first. Only the gateway derives tiers, so this goes by a failure's own fields. */
export enum Rank {
  /** A warning, or a failure that cannot be tier A or B. */
  Passing,
  /** It stands, but its producer repeats it. */
  Fallback,
  /** The gateway may yet make it tier A or B. */
  Untyped,
  /** Tier B by its own fields. */
  Outage,
  /** Tier A by its own fields, and all that is no failure. So no outcome goes before a failure that it ends. */
  Vital,
}

export function rankOf({ fallback, warning, category, severity, retryable, retry }: Failure): Rank {
  if (fallback) return Rank.Fallback;
  const mayBeIn = (...categories: string[]): boolean => category === undefined || categories.includes(category);
  const isGrave =
    severity === "high"
      ? mayBeIn("usage", "auth")
      : (severity ?? "critical") === "critical" && mayBeIn("usage", "auth", "system");
  const mayBlock = retryable !== true && isGrave;
  const isOnlyAttempt = retry?.attempt === 1 && retry.maxAttempts === 1;
  const mayBeOutage = retryable !== false && mayBeIn("network", "system") && !isOnlyAttempt;

  if (warning || !(mayBlock || mayBeOutage)) return Rank.Passing;
  if (category === undefined) return Rank.Untyped;
  if (retryable === false && severity !== undefined) return Rank.Vital;
  return retryable ? Rank.Outage : Rank.Untyped;
}

/** A failure in the gateway's own terms. */
export function failureFields({ retry, attributes, ...fields }: Failure): object {
  const { afterMs, ...attempts } = retry ?? {};
  const after = afterMs === undefined ? undefined : duration(afterMs);
  return {
    ...fields,
    occurredAt: new Date(),
    retry: retry && { ...attempts, after },
    attributes: attributes && attributeTexts(attributes),
  };
}

export function duration(ms: number): string {
  return `${(ms / 1000).toFixed(3)}s`;
}

/** Half a surrogate pair is no valid text to the gateway, and would cost the whole batch. */
export function encode(record: object): string {
  return JSON.stringify(record, (_, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    return typeof value === "string" ? keepEnds(value, TEXT_CHARS_MAX).toWellFormed() : value;
  });
}

function attributeTexts(attributes: Record<string, unknown>): Record<string, string> {
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
  const texts = given.slice(0, ATTRIBUTES_MAX).map(([name, value]) => {
    const text = typeof value === "string" ? value : inspect(value, { breakLength: Infinity });
    return [name.toWellFormed(), keepEnds(text, ATTRIBUTE_CHARS_MAX)];
  });
  return Object.fromEntries(texts);
}

/** The root cause and the last lines of a log are at the end, so the middle goes. */
function keepEnds(text: string, chars: number): string {
  return text.length > chars ? `${text.slice(0, chars / 2)} … ${text.slice(-chars / 2)}` : text;
}
