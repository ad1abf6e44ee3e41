// What the gateway makes of the errors of real libraries, and of anything else that can be thrown.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { failureOf, isCancellation, retryOf } from "../dist/failure.js";
import { resultOf } from "../dist/guard/call.js";
import { eventually, failing, startGateway } from "./gateway.js";
import { LIBRARIES, closedUrl, startProvider } from "./provider.js";

const gateway = await startGateway();
const provider = await startProvider();
after(() => Promise.all([gateway.stop(), provider.stop()]));

/** For each answer of the provider: the catalog's code, and whether the call counts as failed. */
const CASES = {
  quota: [/^QUOTA_EXHAUSTED$/, false],
  credit: [/^PAYMENT_REQUIRED$/, false],
  key: [/^(PROVIDER_)?AUTH_FAILED$/, false],
  limit: [/^RATE_LIMITED$/, false],
  500: [/^UPSTREAM_ERROR$/, true],
  503: [/^UPSTREAM_UNAVAILABLE$/, true],
  529: [/^OVERLOADED$/, true],
  silent: [/^UPSTREAM_TIMEOUT$/, true],
  reset: [/^CONNECTION_RESET$/, true],
  refused: [/^CONNECTION_REFUSED$/, true],
};

for (const [library, call] of Object.entries(LIBRARIES)) {
  test(`errors of ${library} arrive with the catalog's codes`, async () => {
    const client = gateway.client(library);
    for (const [name, [, countsAsFailed]] of Object.entries(CASES)) {
      const url = name === "refused" ? await closedUrl() : `${provider.url}/${name}`;
      const work = () => call(url, name === "silent" ? 50 : 20_000);
      const result = await client.guard(`provider-${name}`, work).catch((error) => error);
      if (result instanceof Error) assert.equal(resultOf(failureOf(result)) === "unavailable", countsAsFailed, name);
    }
    await eventually(async () => assert.equal((await gateway.recent(library)).length, Object.keys(CASES).length));
    for (const { dependency, code, retryAt, resetAt, firstSeen } of await gateway.recent(library)) {
      assert.match(code, CASES[dependency.slice("provider-".length)][0], dependency);
      if (code === "RATE_LIMITED") assert.equal(Date.parse(retryAt ?? resetAt) - Date.parse(firstSeen), 40_000);
    }
  });
}

test("a bad response comes back unchanged, with its body unread", async () => {
  const response = await fetch(`${provider.url}/quota`);
  assert.equal(await gateway.client("unread").guard("openai", () => response), response);
  assert.equal((await response.json()).error.code, "insufficient_quota");
});

test("any thrown value is reported, and thrown again unchanged", async () => {
  const circular = new Error("outer");
  circular.cause = new Error("inner", { cause: circular });
  const loop = { reason: "loop" };
  loop.self = loop;
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  const hostile = Object.defineProperty(new Error(), "message", { get: () => assert.fail("a getter that throws") });
  const texts = ["text", "half a pair \ud83d", "x".repeat(1 << 20)];
  const values = [undefined, null, 7, 7n, Symbol("s"), Object.create(null), loop, circular, revoked.proxy, hostile];

  const client = gateway.client("odd");
  for (const value of [...texts, ...values]) {
    let isSame = false;
    try {
      await client.guard("db", failing(value));
    } catch (thrown) {
      isSame = thrown === value;
    }
    assert(isSame);
  }
  client.report("odd attributes", { attributes: { loop, big: 7n, "\ud83d": null } });
  assert(await client.flush(20_000));
  assert.deepEqual(client.stats(), { stored: 14, pending: 0, dropped: 0, lastError: undefined });
  await eventually(async () => {
    const messages = (await gateway.recent("odd")).map((condition) => condition.sample.message);
    for (const message of ["outer: inner", "half a pair \ufffd", "odd attributes"]) assert(messages.includes(message));
  });
});

test("the errors of an AggregateError are its causes", () => {
  const errors = ["::1", "127.0.0.1"].map((host) => new Error(`connect ECONNREFUSED ${host}:5432`));
  const { message } = failureOf(new TypeError("fetch failed", { cause: new AggregateError(errors) }));
  assert.equal(message, "fetch failed: connect ECONNREFUSED ::1:5432: connect ECONNREFUSED 127.0.0.1:5432");
});

test("Retry-After is read as seconds, as a date and as milliseconds", () => {
  const date = "Tue, 01 Jan 2030 00:00:00 GMT";
  assert.deepEqual(retryOf({ "retry-after": " 2 " }), { afterMs: 2000 });
  assert.deepEqual(retryOf({ "retry-after": "Tue, 01 Jan 2030 00:00:30 GMT", date }), { afterMs: 30_000 });
  assert.deepEqual(retryOf(new Headers({ "Retry-After": "2", "retry-after-ms": "1500" })), { afterMs: 1500 });
  assert.equal(retryOf({ "retry-after": "soon" }), undefined);
});

test("an abort is a cancellation", async () => {
  const aborted = await fetch(`${provider.url}/ok`, { signal: AbortSignal.abort() }).catch((error) => error);
  assert(isCancellation(aborted));
});
