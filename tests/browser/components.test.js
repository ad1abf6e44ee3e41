import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, becomes, codesIn, stack, textOf } from "./harness.js";

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000);
const statusOf = (page) => () => page.locator("faultgate-status").getAttribute("data-status");
const focusOf = (page) => () => page.evaluate(() => document.activeElement.id || document.activeElement.localName);
const outage = (correlationId, attempt = 2) => ({
  code: "CONNECTION_REFUSED",
  correlationId,
  retry: { attempt, maxAttempts: 5, after: 50 },
});

// Firefox fails to open pages side by side.
describe("the components", { concurrency: process.env.FIREFOX ? 1 : 3 }, () => {
  test("tier A holds the form, survives a reload and a reconnect, and never offers retry", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await page.fill("#text", "half a thought");
    const actions = ["retry", { kind: "upgrade_plan", label: "Upgrade", primary: true }, "settings"];
    await gateway.fail({ code: "QUOTA_EXHAUSTED", retry: { resetAt: inSeconds(3000) }, actions });

    const held = async () => {
      await becomes(codesIn(page, "faultgate-anchor"), ["QUOTA_EXHAUSTED"]);
      assert(await page.isDisabled("#text"));
      assert(await page.isHidden("#send"));
      assert.equal(await textOf(page, "form [data-action]")(), "Upgrade");
      assert.equal(await page.locator("[data-action=retry]").count(), 0);
      assert(await page.getByText("An earlier message").isVisible());
    };
    await held();
    assert.equal(await page.inputValue("#text"), "half a thought");
    const timer = textOf(page, "faultgate-anchor [role=timer]");
    const first = await timer();
    assert.match(first, /^Resets in (49|50) min \d+ s$/);
    await becomes(async () => (await timer()) !== first, true);

    await gateway.end("reconnected");
    await page.reload();
    await held();
    await gateway.end("recovered");
    await becomes(() => page.isEnabled("#text"), true);
    assert(await page.isVisible("#send"));
    assert.deepEqual(await codesIn(page, "body")(), []);
  });

  test("a block lifts by itself at its reset, and gives the focus back", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await page.focus("#text");
    await gateway.fail({ code: "QUOTA_EXHAUSTED", retry: { resetAt: inSeconds(4) } });
    await becomes(focusOf(page), "faultgate-anchor");
    await becomes(focusOf(page), "text");
    assert(await page.isEnabled("#text"));
  });

  test("tier B is one banner that takes no focus, relays Retry all, and leaves nothing behind", async (t) => {
    const gateway = await stack(t, { config: "rules.repeat_window = '50ms'" });
    const page = await gateway.host();
    await page.evaluate(() => addEventListener("faultgate-action", ({ detail }) => (window.chosen = detail.kind)));
    await page.focus("#text");
    await gateway.fail(...["a", "b", "c", "d", "e"].map((id) => outage(id)));
    await becomes(textOf(page, "faultgate-banner [role=timer]"), /^5 failures · retrying in \d+ s · attempt 2 of 5$/);
    assert.equal(await focusOf(page)(), "text");
    assert(await page.isEnabled("#send"));

    // It keeps its node through a change, so nothing flickers.
    const banner = await page.locator("faultgate-banner section").elementHandle();
    await gateway.fail(outage("a", 3));
    await becomes(textOf(page, "faultgate-banner [role=timer]"), /^6 failures .* attempt 3 of 5$/);
    assert(await banner.evaluate((node) => node.isConnected));

    await page.getByRole("button", { name: "Retry all" }).focus();
    const [relayed] = await Promise.all([page.waitForResponse(/\/actions/), page.keyboard.press("Enter")]);
    assert.equal((await relayed.json()).action.kind, "ACTION_KIND_RETRY");
    assert.equal(await page.evaluate(() => window.chosen), "retry");

    await gateway.end("recovered");
    await becomes(codesIn(page, "body"), []);
    assert.equal(await focusOf(page)(), "text");
  });

  test("Dismiss ends an outage, and one whose retries run out moves to the timeline", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await gateway.fail(outage("a"));
    await page.getByRole("button", { name: "Dismiss" }).click();
    await becomes(async () => (await gateway.get("conditions")).conditions, undefined);

    await gateway.fail(outage("b"));
    await becomes(codesIn(page, "faultgate-banner"), ["CONNECTION_REFUSED"]);
    await gateway.fail(outage("b", 5));
    await becomes(codesIn(page, "faultgate-timeline"), ["CONNECTION_REFUSED"]);
    await becomes(codesIn(page, "faultgate-banner"), []);
  });

  test("tier C goes to its element or the timeline, hides its details, and is back after a reload", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await gateway.fail(
      { code: "CONTEXT_TOO_LONG", correlationId: "m1", message: "212044 tokens" },
      { code: "PLUGIN_FAILED", warning: true, parts: { failed: 2, total: 5 } },
      { code: "CANCELLED" },
      { code: "NOT_FOUND", scope: "acme/chat8" },
    );
    for (const pass of ["live", "reloaded"]) {
      await becomes(codesIn(page, "[data-correlation-id=m1]"), ["CONTEXT_TOO_LONG"]);
      await becomes(codesIn(page, "faultgate-timeline"), ["PLUGIN_FAILED"]);
      assert.match(await textOf(page, "faultgate-timeline .note")(), /PLUGIN_FAILED.*2 of 5 failed/, pass);
      assert(await page.getByText("212044 tokens").isHidden());
      await page.locator("li summary").press("Enter");
      assert(await page.getByText("212044 tokens").isVisible());
      await page.reload();
    }
  });

  test("a mixed burst lands in three zones in one frame, over one connection, and the DOM stays bounded", async (t) => {
    const gateway = await stack(t, { config: "limits.new_key_rate = 100" });
    const page = await gateway.host();
    await page.evaluate(() => {
      let frame = 0;
      const count = () => requestAnimationFrame(() => (frame++, count()));
      count();
      window.drawnIn = new Set();
      const root = document.querySelector("faultgate-timeline").shadowRoot;
      new MutationObserver(() => window.drawnIn.add(frame)).observe(root, { subtree: true, childList: true });
    });
    const codes = ["CONNECTION_RESET", "OVERLOADED", "OUTPUT_MALFORMED", "TOOL_FAILED"];
    const burst = Array.from({ length: 99 }, (_, n) => ({ code: codes[n % 4], correlationId: `op${n}` }));
    await gateway.fail(...burst, { code: "PAYMENT_REQUIRED" });
    await becomes(codesIn(page, "faultgate-anchor"), ["PAYMENT_REQUIRED"]);
    await becomes(codesIn(page, "faultgate-banner"), ["CONNECTION_RESET", "OVERLOADED"]);
    await becomes(codesIn(page, "faultgate-timeline"), ["OUTPUT_MALFORMED", "TOOL_FAILED"]);
    assert.equal(await page.evaluate(() => window.drawnIn.size), 1);
    await audit(page);

    await gateway.fail(...Array.from({ length: 300 }, (_, n) => ({ code: `CODE_${n}` })));
    await becomes(async () => (await codesIn(page, "faultgate-timeline")()).includes("CODE_299"), true);
    assert.equal((await codesIn(page, "faultgate-timeline")()).length, 50);
    assert.equal(page.requests.filter((request) => request.url().includes("/v1/events")).length, 1);
  });

  test("the pill shows each of the six statuses", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await becomes(statusOf(page), "ok");
    const giveUp = (correlationId) => ({ code: "TOOL_FAILED", correlationId, retry: { attempt: 1, maxAttempts: 1 } });
    for (const [status, failures] of Object.entries({
      degraded: [{ code: "MODEL_UNAVAILABLE", fallback: { component: "model", name: "small" } }],
      recovering: [outage("a")],
      throttled: [{ httpStatus: 429, message: "Too many requests" }],
      paused: ["x", "y", "z"].map(giveUp),
      blocked: [{ code: "AUTH_FAILED" }],
    })) {
      for (const [index, failure] of failures.entries()) {
        // The guard counts only give-ups that are a second apart.
        if (index) await page.waitForTimeout(1200);
        await gateway.fail(failure);
      }
      await becomes(statusOf(page), status);
      assert.match(await textOf(page, "faultgate-status .pill")(), new RegExp(`^${status} (?!${status})`, "i"));
    }
  });

  test("through a kill -9 of the gateway the view is marked stale, holds, and then goes on", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await gateway.fail({ code: "AUTH_FAILED" }, { code: "NOT_FOUND" });
    await becomes(codesIn(page, "main"), ["AUTH_FAILED", "NOT_FOUND"]);
    await gateway.kill();
    await becomes(textOf(page, "faultgate-status .mark"), "stale");
    assert(await page.isDisabled("#text"));
    await page.locator("form [data-action]").click();
    await becomes(textOf(page, ".problem"), /^That did not go through/);

    await gateway.restart();
    await gateway.end("recovered", { code: "AUTH_FAILED" });
    await gateway.fail({ code: "CONFLICT" });
    await becomes(codesIn(page, "main"), ["CONFLICT", "NOT_FOUND"]);
    await becomes(textOf(page, "faultgate-status .pill"), "OK");
  });

  test("notifications start only once the user opts in", async (t) => {
    const gateway = await stack(t);
    const before = () => {
      window.raised = [];
      window.Notification = new Proxy(Notification, { construct: (_, [title]) => (window.raised.push(title), {}) });
    };
    const page = await gateway.host({ permissions: ["notifications"], before });
    await gateway.fail({ code: "AUTH_FAILED" });
    await becomes(statusOf(page), "blocked");
    await page.getByRole("button", { name: "Notifications", pressed: false }).click();
    await page.getByRole("button", { name: "Notifications", pressed: true }).waitFor();
    await gateway.fail(outage("a"), { code: "DISK_FULL" });
    await becomes(() => page.evaluate(() => window.raised), ["Disk full"]);
  });

  test("markup and javascript: URLs in a failure stay text", async (t) => {
    const gateway = await stack(t);
    const markup = `<img src=x onerror="window.injected=1"><u>underlined</u>`;
    const actions = [
      { kind: "custom", id: "bad", label: markup, url: "javascript:window.injected=1" },
      { kind: "custom", id: "good", label: "Help", url: "https://example.com/help" },
    ];
    const words = {
      title: markup,
      message: markup,
      userMessage: markup,
      detail: markup,
      attributes: { [markup]: markup },
    };
    const pages = [await gateway.host(), await gateway.open("/")];
    await gateway.fail(...["AUTH_FAILED", "OVERLOADED", "NOT_FOUND"].map((code) => ({ code, actions, ...words })));
    for (const zone of ["anchor", "banner", "timeline"]) {
      await becomes(async () => (await textOf(pages[0], `faultgate-${zone} strong`)()).includes(markup), true);
    }
    await pages[0].locator("faultgate-timeline [data-action]").first().click();
    const [{ id, incidentId }] = (await gateway.get("conditions")).conditions;
    pages.push(await gateway.open(`/?incident=${incidentId}`), await gateway.open(`/?report=${id}`));
    for (const page of pages.slice(1)) {
      await becomes(async () => (await textOf(page, "main")()).includes(markup), true);
    }
    await becomes(async () => (await textOf(pages[3], "pre.stack")()).includes(markup), true);
    for (const page of pages) {
      assert.equal(await page.locator("u, [onerror], [href^=javascript]").count(), 0);
      assert.equal(await page.evaluate(() => window.injected), undefined);
    }
    assert.equal(await pages[0].locator("faultgate-timeline a").getAttribute("href"), "https://example.com/help");
  });

  test("a tenant's token works in a header, and a wrong one is shown and reported", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const token = gateway.token("--scope", "acme", "--can", "subscribe,act");
    const page = await gateway.host({ more: `token="${token}"` });
    await gateway.fail({ code: "AUTH_FAILED", scope: "acme" });
    await becomes(codesIn(page, "main"), ["AUTH_FAILED"]);
    assert(page.requests.every((request) => !request.url().includes(token)));

    const refused = await page.evaluate(() => {
      document.querySelector("faultgate-status").token = "wrong";
      return new Promise((resolve) => addEventListener("faultgate-refused", ({ detail }) => resolve(detail.status)));
    });
    assert.equal(refused, 401);
    await becomes(textOf(page, "faultgate-status .mark"), "no access");
  });

  test("a page sets the colours through custom properties, and the defaults follow its scheme", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await gateway.fail({ code: "AUTH_FAILED" });
    const colour = () => page.locator("faultgate-anchor .icon").evaluate((icon) => getComputedStyle(icon).color);
    const light = await colour();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await colour(), light);
    await page.evaluate(() => document.body.style.setProperty("--faultgate-tier-a", "rgb(1, 2, 3)"));
    assert.equal(await colour(), "rgb(1, 2, 3)");
  });

  test("each zone names the dependency and environment as text, and a tenant gets only the environment", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const tokenFor = (can) => `token="${gateway.token("--scope", "acme", "--can", can)}"`;
    const detailed = await gateway.host({ more: tokenFor("subscribe,details") });
    const plain = await gateway.host({ more: tokenFor("subscribe") });
    const origin = { dependency: "orders-db:5432", environment: "<b>prod" };
    await gateway.fail(...["AUTH_FAILED", "OVERLOADED", "NOT_FOUND"].map((code) => ({ code, ...origin })));
    for (const zone of ["anchor", "banner", "timeline"]) {
      await becomes(textOf(detailed, `faultgate-${zone} .origin`), "orders-db:5432 · <b>prod");
      await becomes(textOf(plain, `faultgate-${zone} .origin`), "<b>prod");
    }
    assert.equal(await detailed.locator("b").count(), 0);
    await audit(detailed);
  });

  test("a block in staging leaves the form of production open", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host({ more: 'environment="production"' });
    await gateway.fail(
      { code: "DISK_FULL", environment: "staging" },
      { code: "OVERLOADED", environment: "production" },
    );
    await becomes(codesIn(page, "body"), ["OVERLOADED"]);
    await becomes(statusOf(page), "recovering");
    assert(await page.isEnabled("#text"));
    await gateway.fail({ code: "DISK_FULL", environment: "production" });
    await becomes(() => page.isDisabled("#text"), true);
  });

  test("a block that pages nobody holds the form, whatever min-loudness says", async (t) => {
    const gateway = await stack(t);
    const pages = [await gateway.host(), await gateway.host({ more: 'min-loudness="notify"' })];
    await gateway.fail({ code: "AUTH_FAILED", notify: false });
    for (const page of pages) {
      await becomes(codesIn(page, "faultgate-anchor"), ["AUTH_FAILED"]);
      assert(await page.isDisabled("#text"));
      await becomes(statusOf(page), "blocked");
    }
    const [{ tier, loudness }] = (await gateway.get("conditions")).conditions;
    assert.deepEqual([tier, loudness], ["TIER_A", "LOUDNESS_STATUS"]);
  });
});
