import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { audit, becomes, codesIn, stack, textOf } from "./harness.js";

const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };
const MIX = [
  { code: "QUOTA_EXHAUSTED" },
  { code: "UPSTREAM_TIMEOUT", correlationId: "a" },
  { code: "MODEL_UNAVAILABLE", fallback: { component: "model", name: "small" } },
  { code: "NOT_FOUND", message: `no such order ${"x".repeat(300)}`, scope: "beta" },
];
const linesOf = (page) => async () => (await page.locator(".line code").allInnerTexts()).sort();

test("an empty console's command sends a first failure, under a strict policy and with nothing from elsewhere", async (t) => {
  const gateway = await stack(t);
  const page = await gateway.open("/");
  const command = await page.locator(".welcome pre").first().innerText();
  await audit(page);
  execFileSync("sh", ["-c", command], { env: { PATH: process.env.PATH }, stdio: "ignore" });
  await becomes(codesIn(page, "[data-group=recovering]"), ["CONNECTION_REFUSED"]);
  const policy = (await page.requests[0].response()).headers()["content-security-policy"];
  assert.match(policy, /^default-src 'none'; script-src 'self';/);
  assert(page.requests.every((request) => request.url().startsWith(gateway.url)));
});

test("it shows what stands, plots the counts, and dismisses", async (t) => {
  const gateway = await stack(t, { config: "limits = { rate = 1, burst = 5 }" });
  const page = await gateway.open("/");
  await page.locator(".welcome").waitFor();
  await gateway.fail(
    ...MIX,
    { code: "UPSTREAM_TIMEOUT", correlationId: "b" },
    { code: "UPSTREAM_TIMEOUT", correlationId: "c" },
  );
  await becomes(codesIn(page, "[data-group=blocked]"), ["QUOTA_EXHAUSTED"]);
  await becomes(codesIn(page, "[data-group=recovering]"), ["UPSTREAM_TIMEOUT"]);
  await becomes(codesIn(page, "[data-group=degraded]"), ["MODEL_UNAVAILABLE"]);
  await gateway.fail(...Array.from({ length: 25 }, (_, n) => ({ code: "CONFLICT", scope: `t${n}` })));
  await gateway.end("recovered", { correlationIds: ["a"] });
  await gateway.end("gave_up", { correlationIds: ["b"] });
  await becomes(textOf(page, "[data-plot=Failures] p"), "31 A 1 B 3 C 27");
  await becomes(textOf(page, "[data-plot=Suppressed] strong"), "20");
  await becomes(textOf(page, "[data-plot='Recovery rate'] strong"), "50%");
  await becomes(textOf(page, ".lanes tbody"), /^default \S+ 0 31$/);
  await audit(page);

  await page.getByRole("button", { name: /^Dismiss Quota/ }).click();
  await becomes(codesIn(page, "[data-group=blocked]"), []);
  assert.equal((await gateway.get("conditions?tiers=A")).conditions, undefined);
});

test("filters live in the URL, and pause holds the feed", async (t) => {
  const gateway = await stack(t, { config: "lanes = ['default', 'batch']" });
  await gateway.publish(MIX, "lane=default&service=chat");
  await gateway.publish({ code: "DISK_FULL" }, "lane=batch&service=etl");
  const page = await gateway.open("/?lane=default");
  await becomes(linesOf(page), MIX.map(({ code }) => code).sort());
  await page.getByLabel("Tier C").check();
  await page.getByLabel("Search").fill("no such");
  await page.getByLabel("Service", { exact: true }).fill("chat");
  await page.keyboard.press("Enter");
  assert.deepEqual(Object.fromEntries(new URL(page.url()).searchParams), {
    lane: "default",
    tier: "c",
    text: "no such",
    service: "chat",
  });
  await page.reload();
  await becomes(linesOf(page), ["NOT_FOUND"]);
  assert(await page.getByLabel("Tier C").isChecked());

  await page.getByRole("button", { name: "Pause" }).click();
  await gateway.publish({ code: "CONFLICT", message: "no such version" }, "lane=default&service=chat");
  await becomes(textOf(page, ".log header"), /1 new line/);
  assert.deepEqual(await linesOf(page)(), ["NOT_FOUND"]);
  await page.getByRole("button", { name: "Resume" }).click();
  await becomes(linesOf(page), ["CONFLICT", "NOT_FOUND"]);

  await page.goto(gateway.url);
  await page.getByLabel("Lane", { exact: true }).selectOption("batch");
  await becomes(linesOf(page), ["DISK_FULL"]);
});

test("a report has four sections, with the fix that worked before, and fits a phone", async (t) => {
  const gateway = await stack(t);
  const failure = { message: "connect ECONNREFUSED 10.0.0.7:5432" };
  const page = await gateway.open("/", PHONE);
  await gateway.fail(failure);
  await becomes(linesOf(page), ["CONNECTION_REFUSED"]);
  await gateway.end("recovered", { note: "restart pgbouncer" });
  await gateway.fail(failure, ...MIX);
  await becomes(codesIn(page, "[data-group=blocked]"), ["QUOTA_EXHAUSTED"]);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
  await audit(page);

  await page.getByRole("button", { name: "Connection refused", exact: true }).click();
  await becomes(textOf(page, "#report h3"), "What Failed Why Similar Past Issues Suggested Actions");
  await page.reload();
  await becomes(textOf(page, "#report ol li:first-child"), /^restart pgbouncer ?worked 1 of 1 time$/);
  await audit(page);
  await page.keyboard.press("Escape");
  await becomes(() => page.url(), `${gateway.url}/`);
});

test("it asks for a token, keeps it out of URLs, and says when the gateway is gone", async (t) => {
  const gateway = await stack(t, { tokens: true });
  await gateway.fail(...MIX);
  const page = await gateway.open("/");
  const token = gateway.token("--can", "subscribe,details");
  await page.locator("#token input").fill(token);
  await audit(page);
  await page.keyboard.press("Enter");
  await becomes(codesIn(page, "[data-group=blocked]"), ["QUOTA_EXHAUSTED"]);
  await page.reload();
  await page.getByRole("button", { name: /^Dismiss Quota/ }).click();
  await becomes(textOf(page, ".notice"), /^Not dismissed: .*act/);
  assert(page.requests.every((request) => !request.url().includes(token)));
  await gateway.kill();
  await becomes(textOf(page, ".notice"), /^Not live: the gateway cannot be reached/);
});

test("each button of the sample chat causes its kind of failure", async (t) => {
  const gateway = await stack(t, { config: "rules.flap_after = 0" });
  const page = await gateway.open("/chat");
  for (const [cause, zone, code] of [
    ["quota", "faultgate-anchor", "QUOTA_EXHAUSTED"],
    ["credentials", "faultgate-anchor", "PROVIDER_AUTH_FAILED"],
    ["blip", "faultgate-banner", "CONNECTION_REFUSED"],
    ["throttle", "faultgate-banner", "RATE_LIMITED"],
    ["outage", "#messages", "UPSTREAM_TIMEOUT"],
    ["long", "#messages", "CONTEXT_TOO_LONG"],
    ["bug", "#messages", "NULL_REFERENCE"],
    ["plugins", "faultgate-timeline", "PLUGIN_FAILED"],
  ]) {
    await page.click(`[data-cause=${cause}]`);
    await becomes(codesIn(page, zone), [code]);
    await page.click("[data-cause=recover]");
    await becomes(codesIn(page, "body"), []);
  }
  for (const [cause, status] of Object.entries({ fallback: "degraded", runaway: "paused", burst: "blocked" })) {
    await page.click(`[data-cause=${cause}]`);
    await page.locator(`faultgate-status[data-status=${status}]`).waitFor();
  }
  await audit(page);
  await page.locator("form [data-action]").click();
  await page.getByLabel("Message").fill("hello");
});

test("dependencies and environments are shown as text, and the search finds them", async (t) => {
  const gateway = await stack(t);
  await gateway.fail(
    { code: "CONNECTION_REFUSED", dependency: "orders-db:5432", environment: "<b>prod" },
    { code: "UPSTREAM_TIMEOUT", dependency: "redis", environment: "staging" },
  );
  const page = await gateway.open("/", PHONE);
  await becomes(textOf(page, ".now .origin"), "redis · staging orders-db:5432 · <b>prod");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
  await page.getByLabel("Search").fill("Staging");
  await becomes(linesOf(page), ["UPSTREAM_TIMEOUT"]);
  await page.getByLabel("Search").fill("orders-db");
  await becomes(codesIn(page, ".now"), ["CONNECTION_REFUSED"]);
  await becomes(textOf(page, ".line .origin"), "orders-db:5432 · <b>prod");

  await page.locator(".now .opener").click();
  await becomes(textOf(page, "#report .facts"), /Dependency orders-db:5432 Environment <b>prod/);
  assert.equal(await page.locator("b").count(), 0);
});

test("a surge is listed with its error, and locks no form", async (t) => {
  const gateway = await stack(t, { config: "rules = { notify_after = '8s', surge_failures = 20 }" });
  const page = await gateway.open("/");
  // With an empty scope the form lies at the very scope of the surge.
  const host = await gateway.host();
  await host.evaluate(() => document.querySelectorAll("[scope]").forEach((part) => part.setAttribute("scope", "")));
  const bug = { errorType: "TypeError", message: "Cannot read properties of undefined", environment: "production" };
  const keepFailingUntil = (look, expected) => becomes(() => gateway.fail(bug).then(look), expected);

  await keepFailingUntil(codesIn(page, "[data-group=surging]"), ["ERROR_SURGE"]);
  assert.match(await textOf(page, "[data-group=surging]")(), /production.*Cannot read properties of undefined/);
  const hasSurge = () =>
    host.evaluate(() => [...document.querySelector("faultgate-anchor").feed.standing.values()].map(({ code }) => code));
  await keepFailingUntil(hasSurge, ["ERROR_SURGE"]);
  await host.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
  assert(await host.isEnabled("#text"));
  assert.equal(await host.locator("faultgate-status").getAttribute("data-status"), "ok");
  assert.deepEqual(await codesIn(host, ":is(faultgate-anchor, faultgate-banner)")(), []);
  await audit(page);
});
