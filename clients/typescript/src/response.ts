// `fetch` returns a bad status where other clients throw it.

import { retryOf } from "./failure.js";
import type { Failure } from "./messages.js";
import { within } from "./waits.js";

const BODY_BYTES_MAX = 4096;
const BODY_MS_MAX = 250;

export function isBadResponse(value: unknown): value is Response {
  // The tag also fits the responses of undici and node-fetch, which are of other classes.
  return Object.prototype.toString.call(value) === "[object Response]" && (value as Response).status >= 400;
}

/** Only the body tells a spent quota from a rate limit. It is read from a copy, so the caller can still read it. */
export async function failureOfResponse(response: Response): Promise<Failure> {
  const heading = `HTTP ${response.status} ${response.statusText}`.trim();
  const body = await startOfBody(response);
  return {
    message: body ? `${heading}: ${body}` : heading,
    httpStatus: response.status,
    retry: retryOf(response.headers),
  };
}

/** Frees the connection of a response that nobody will read. */
export function discard(value: unknown): void {
  if (isBadResponse(value) && value.body instanceof ReadableStream) value.body.cancel().catch(() => {});
}

async function startOfBody(response: Response): Promise<string> {
  if (!(response.body instanceof ReadableStream) || response.bodyUsed || response.body.locked) return "";
  const reader = (response.clone().body as ReadableStream<Uint8Array>).getReader();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  async function read(): Promise<void> {
    while (bytes < BODY_BYTES_MAX) {
      const { value } = await reader.read();
      if (!value) return;
      chunks.push(value);
      bytes += value.length;
    }
  }
  // A body that stalls or breaks off leaves what has come.
  await within(BODY_MS_MAX, read()).catch(() => {});
  reader.cancel().catch(() => {});
  return Buffer.concat(chunks).toString("utf8", 0, BODY_BYTES_MAX);
}
