// The guard against the real gateway.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Held } from "faultgate-client";
import { eventually, failing, httpError, startGateway } from "./gateway.js";

const gateway = await startGateway();
after(() => gateway.stop());

const quotaSpent = () => httpError(429, "You exceeded your current quota (insufficient_quota)");

/** Waits until the client's calls are held, and gives the `Held`. The calls that pass meanwhile say nothing. */
function held(client, dependency, scope) {
  return eventually(async () => {
    const cancelled = AbortSignal.abort().reason;
    const thrown = await client.guard(dependency, { scope }, failing(cancelled)).catch((error) => error);
    assert(thrown instanceof Held);
    return thrown;
  });
}

describe("the guard", { concurrency: true }, () => {
  test("holds a tenant in every process once its quota is spent, until a recovery", async () => {
    const [first, second] = [1, 2].map(() => gateway.client("quota", { environment: "Production" }));
    const observer = gateway.client("quota", { environment: "Production", observe: true });
    await observer.guard("OpenAI", () => {});
    await second.guard("stripe", () => {});
    await assert.rejects(first.guard("OpenAI", { scope: "acme" }, failing(quotaSpent())), { status: 429 });

    const { code, dependency, conditionId, actions, userMessage, until } = await held(second, "OpenAI", "acme/chat7");
    const condition = await gateway.only("quota");
    assert.deepEqual([code, dependency, conditionId, until], ["QUOTA_EXHAUSTED", "OpenAI", condition.id, undefined]);
    assert.deepEqual([actions, userMessage], [condition.actions, condition.sample.userMessage]);
    assert.equal(await second.guard("OpenAI", { scope: "globex" }, () => "answer"), "answer");

    assert.equal(await observer.guard("OpenAI", { scope: "acme" }, () => "answer"), "answer");
    first.recovered("QUOTA_EXHAUSTED", { scope: "acme" });
    await eventually(() => second.guard("OpenAI", { scope: "acme" }, () => {}));
  });

  test("holds for as long as Retry-After says", async () => {
    const client = gateway.client("limit");
    const began = Date.now();
    await assert.rejects(client.guard("openai", failing(httpError(429, "Slow down", { "retry-after": "600" }))));
    const { code, until } = await held(client, "openai");
    assert.equal(code, "RATE_LIMITED");
    assert(until - began > 599_000 && until - Date.now() < 630_000, String(until));
  });

  test("opens a circuit, and ends it with a probe that works", async () => {
    const client = gateway.client("circuit");
    for (let made = 0; made < 25; made += 1) await assert.rejects(client.guard("openai", failing(httpError(503))));
    assert.equal((await held(client, "openai")).code, "CIRCUIT_OPEN");

    await eventually(() => client.guard("openai", () => {}));
    await eventually(async () => {
      const codes = (await gateway.standing("circuit")).map((condition) => condition.code);
      assert(!codes.includes("CIRCUIT_OPEN"));
    });
  });

  test("reports an error once through nested guards, and again when it is thrown anew", async () => {
    const client = gateway.client("nested");
    const error = httpError(404);
    const wrapping = () =>
      client.guard("db", failing(error)).catch((cause) => Promise.reject(new Error("outer", { cause })));
    await assert.rejects(client.guard("api", wrapping));
    await assert.rejects(client.guard("db", failing(error)));
    await assert.rejects(client.guard("db", failing(AbortSignal.abort().reason)));
    assert(await client.flush(20_000));
    assert.equal(client.stats().stored, 2);
  });

  test("fails no call when the gateway is killed, and delivers its reports to the next", async (t) => {
    const doomed = await startGateway();
    t.after(() => doomed.stop());
    const client = doomed.client("survivor");
    await assert.rejects(client.guard("openai", { scope: "acme" }, failing(quotaSpent())));
    await held(client, "openai", "acme");
    for (let made = 0; made < 200; made += 1) {
      if (made === 100) await doomed.kill();
      assert.equal(await client.guard("openai", () => made), made);
    }
    await assert.rejects(client.guard("openai", failing(quotaSpent())), { status: 429 });
    assert.equal(await client.flush(50), false);
    await eventually(() => assert.match(client.stats().lastError, /ECONNRE/));

    const next = await startGateway({ url: doomed.url });
    t.after(() => next.stop());
    assert.equal((await held(client, "openai")).code, "QUOTA_EXHAUSTED");
  });
});
