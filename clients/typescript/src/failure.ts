// Makes a failure of whatever was thrown. The gateway classifies it by its text, its type and its HTTP status.

import { inspect, types } from "node:util";
import type { Failure } from "./messages.js";

/** A limit, because a chain of causes may be endless. */
const CAUSES_MAX = 16;
const BODY_CHARS_MAX = 4096;

/** The failure of a thrown value and its causes, as `outer: inner: root`. It never throws. */
export function failureOf(thrown: unknown): Failure {
  const chain = causeChain(thrown);
  const failure: Failure = { message: "", errorType: typeOf(thrown), detail: textAt(thrown, "stack") };
  for (const error of chain) {
    failure.message = joined(failure.message, messageOf(error));
  }
  const answered = chain.find((error) => statusOf(error) !== undefined);
  if (answered !== undefined) {
    failure.httpStatus = statusOf(answered);
    failure.retry = retryOf(at(answered, "headers") ?? at(answered, "response", "headers"));
  }
  return failure;
}

/** The value and its causes, outermost first. The errors of an `AggregateError` count as its causes. */
export function causeChain(thrown: unknown): unknown[] {
  const chain = new Set([thrown]);
  for (const error of chain) {
    for (const cause of [at(error, "cause"), ...listAt(error, "errors")]) {
      if (cause != null && chain.size < CAUSES_MAX) chain.add(cause);
    }
  }
  return [...chain];
}

/** Whether the caller called the work off. A timeout is no cancellation, even if it came through a signal. */
export function isCancellation(thrown: unknown): boolean {
  const names = causeChain(thrown).map(typeOf);
  if (names.includes("TimeoutError")) return false;
  // Axios words a signal's timeout as it does any abort, and only the signal tells them apart.
  if (textAt(thrown, "config", "signal", "reason", "name") === "TimeoutError") return false;
  return ["AbortError", "APIUserAbortError", "CanceledError"].includes(typeOf(thrown));
}

/** Whether the error is of an SDK that retries by itself. Those of OpenAI and Anthropic share a base class. */
export function isFromRetryingSdk(thrown: unknown): boolean {
  return causeChain(thrown).some((error) => classesOf(error).some((name) => /^(OpenAI|Anthropic)Error$/.test(name)));
}

/** The wait that the headers of a response ask for. */
export function retryOf(headers: unknown): Failure["retry"] {
  const after = header(headers, "retry-after");
  const sentAt = Date.parse(header(headers, "date")) || Date.now();
  const waits = [
    parseFloat(header(headers, "retry-after-ms")),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - sentAt,
  ];
  const afterMs = waits.find((wait) => Number.isFinite(wait) && wait >= 0);
  return afterMs === undefined ? undefined : { afterMs };
}

function header(headers: unknown, name: string): string {
  try {
    const isHeaders = typeof at(headers, "get") === "function";
    return String((isHeaders ? (headers as Headers).get(name) : at(headers, name)) ?? "").trim();
  } catch {
    return "";
  }
}

function statusOf(error: unknown): number | undefined {
  const places = [at(error, "status"), at(error, "statusCode"), at(error, "response", "status")];
  return places.find((status): status is number => typeof status === "number" && status >= 400 && status <= 599);
}

function messageOf(error: unknown): string {
  const message = at(error, "message");
  if (typeof message !== "string") return printed(error);
  if (textAt(error, "config", "signal", "reason", "name") === "TimeoutError") return "The request timed out";
  // Node and the SDKs keep the most telling word, such as ECONNRESET or insufficient_quota, out of the message.
  const code = textAt(error, "code");
  const text = code && !message.includes(code) ? `${message} (${code})`.trim() : message;
  const body = at(error, "response", "data");
  return body ? joined(text, bodyText(body)) : text;
}

function bodyText(body: unknown): string {
  try {
    return (typeof body === "string" ? body : JSON.stringify(body)).slice(0, BODY_CHARS_MAX);
  } catch {
    return "";
  }
}

function printed(value: unknown): string {
  try {
    return typeof value === "string" ? value : inspect(value, { breakLength: Infinity });
  } catch {
    return "a value that cannot be printed";
  }
}

/** Many errors quote their cause as well as keeping it. */
function joined(outer = "", inner: string): string {
  if (outer.includes(inner)) return outer;
  return outer ? `${outer}: ${inner}` : inner;
}

/** Many errors never set their `name`, and then their class says more. */
function typeOf(error: unknown): string {
  const name = textAt(error, "name");
  if (name && name !== "Error") return name;
  return types.isNativeError(error) ? (classesOf(error)[0] ?? name) : name;
}

/** The names of an error's class and of those that it extends. */
function classesOf(error: unknown): string[] {
  const names = [];
  let prototype = at(error, "__proto__");
  while (prototype && names.length < CAUSES_MAX) {
    names.push(textAt(prototype, "constructor", "name"));
    prototype = at(prototype, "__proto__");
  }
  return names;
}

/** Follows a path of properties. Any of them may be missing, or be a getter that throws. */
function at(value: unknown, ...path: string[]): unknown {
  try {
    return path.reduce((owner, key) => (owner as Record<string, unknown> | undefined)?.[key], value);
  } catch {
    return undefined;
  }
}

function textAt(value: unknown, ...path: string[]): string {
  const text = at(value, ...path);
  return typeof text === "string" ? text : "";
}

function listAt(value: unknown, key: string): unknown[] {
  try {
    const list = at(value, key);
    return Array.isArray(list) ? list.slice(0, CAUSES_MAX) : [];
  } catch {
    return [];
  }
}
