// A mock provider on loopback, and each library's way to call it.

import Anthropic from "@anthropic-ai/sdk";
import axios from "axios";
import { once } from "node:events";
import { createServer } from "node:http";
import OpenAI from "openai";

const openaiError = (type, code, message) => ({ error: { message, type, param: null, code } });
const anthropicError = (type, message) => ({ type: "error", error: { type, message } });

/** What the provider answers, by the first part of the path. */
const ANSWERS = {
  ok: [200, {}],
  quota: [
    429,
    openaiError(
      "insufficient_quota",
      "insufficient_quota",
      "You exceeded your current quota, please check your plan and billing details.",
    ),
  ],
  credit: [400, anthropicError("invalid_request_error", "Your credit balance is too low to access the Anthropic API.")],
  key: [401, openaiError("invalid_request_error", "invalid_api_key", "Incorrect API key provided.")],
  limit: [429, openaiError("requests", "rate_limit_exceeded", "Rate limit reached."), { "retry-after": "40" }],
  500: [500, openaiError("server_error", null, "The server had an error while processing your request.")],
  503: [503, openaiError("server_error", null, "Service Unavailable")],
  529: [529, anthropicError("overloaded_error", "Overloaded")],
};

export async function startProvider() {
  const provider = { requests: 0 };
  const server = createServer((request, response) => {
    provider.requests += 1;
    const name = request.url.split("/")[1];
    if (name === "silent") return;
    if (name === "reset") return request.socket.resetAndDestroy();
    const [status, body, headers] = ANSWERS[name];
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  provider.url = `http://127.0.0.1:${server.address().port}`;
  provider.stop = () => server.close().closeAllConnections();
  return provider;
}

/** The address of a port that was ours a moment ago, and on which nothing listens now. */
export async function closedUrl() {
  const provider = await startProvider();
  provider.stop();
  return provider.url;
}

const chat = { model: "small", max_tokens: 1, messages: [] };

export const LIBRARIES = {
  openai: (baseURL, timeout, maxRetries = 0) =>
    new OpenAI({ baseURL, apiKey: "test", timeout, maxRetries }).chat.completions.create(chat),
  anthropic: (baseURL, timeout, maxRetries = 0) =>
    new Anthropic({ baseURL, apiKey: "test", timeout, maxRetries }).messages.create(chat),
  fetch: (url, timeout) => fetch(url, { signal: AbortSignal.timeout(timeout) }),
  axios: (url, timeout) => axios.get(url, { timeout, proxy: false }),
  "axios-with-signal": (url, timeout) => axios.get(url, { signal: AbortSignal.timeout(timeout), proxy: false }),
};
