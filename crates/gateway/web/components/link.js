// HTTP calls to a gateway. The token always travels in a header, which is why this does not use EventSource.

/** @import { FeedEvent, Source } from "./types.js" */

const CALL_MS_MAX = 15_000;

/** A request that the gateway refused, with the message that it gave. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {(source: Source, path: string, query: Record<string, string>, init: RequestInit) => Promise<Response>} */
async function request({ gateway, token, lane }, path, query, init) {
  if (!gateway) throw new Refusal(400, "set the attribute `gateway` to the gateway's URL; this copy cannot know it");
  if (/[^ -~]/.test(token)) throw new Refusal(401, "the token has characters that no token has; copy it again");
  const url = `${gateway.replace(/\/+$/, "")}/v1/${path}?${new URLSearchParams({ lane, ...query })}`;
  /** @type {HeadersInit} */
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  // A browser that may cache a response makes a second request for its URL wait for it, and a stream never ends.
  const response = await fetch(url, { ...init, headers, cache: "no-store" });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, message ?? `the gateway answered ${response.status}`);
}

/**
 * One call, which is a POST if it has a body.
 * @param {Source} source
 * @param {string} path
 * @param {{query?: Record<string, string>, body?: object}} [options]
 */
export async function call(source, path, { query = {}, body } = {}) {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  return (await request(source, path, query, { ...post, signal: AbortSignal.timeout(CALL_MS_MAX) })).json();
}

/** @type {(source: Source) => Record<string, string>} */
export const filterOf = ({ service, scope, environment, minLoudness }) => ({
  service,
  ...(scope !== null && { scope }),
  ...(environment && { environment }),
  ...(minLoudness && { min_loudness: minLoudness }),
});

/**
 * The feed's events from `cursor` on, until the stream ends.
 * @param {Source} source
 * @param {string} cursor
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<FeedEvent>}
 */
export async function* subscribe(source, cursor, signal) {
  const { body } = await request(source, "events", { ...filterOf(source), cursor }, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    // The data names its own kind and cursor, so the other lines of an event add nothing.
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
