// What an application relies on when it gives the components its form: tabs, remounts, tokens and outages.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { becomes, codesIn, stack, textOf } from "./harness.js";

const PARTS = "faultgate-anchor, faultgate-banner, faultgate-timeline, faultgate-status";
const ONE_OF_EACH = [{ code: "AUTH_FAILED" }, { code: "OVERLOADED" }, { code: "NOT_FOUND", correlationId: "m1" }];
const ALL_THREE = ["AUTH_FAILED", "NOT_FOUND", "OVERLOADED"];

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000);
const statusOf = (page) => () => page.locator("faultgate-status").getAttribute("data-status");
const formOf = (page) => async () =>
  (await page.isEnabled("#text")) && (await page.isVisible("#send")) ? "open" : "held";
const tokenOf = (gateway, scope, claims) =>
  gateway.sign({ faultgate: { scope, can: ["subscribe", "act"] }, ...claims });

/** Sets a property of all four elements, and gives what they hold one frame later. */
const setOnAll = (page, name, value) =>
  page.locator(PARTS).evaluateAll(
    async (parts, [name, value]) => {
      parts.forEach((part) => (name === "token" ? (part.token = value) : part.setAttribute(name, value)));
      await new Promise((resolve) => queueMicrotask(() => requestAnimationFrame(resolve)));
      const zones = [
        ...document.querySelectorAll("faultgate-anchor, faultgate-banner, faultgate-timeline, faultgate-note"),
      ];
      return zones.map((zone) => zone.shadowRoot.textContent).join("");
    },
    [name, value],
  );

async function hostWithClock(gateway, options) {
  const page = await gateway.host(options);
  await page.clock.install();
  await page.reload();
  await becomes(statusOf(page), "ok");
  return page;
}

// Firefox fails to open pages side by side.
describe("the components in an application", { concurrency: process.env.FIREFOX ? 1 : 3 }, () => {
  test("twenty tabs over plain HTTP all load, hear of failures and can act", async (t) => {
    const gateway = await stack(t, { config: "public_url = 'http://chat.test'" });
    // The sample chat comes from the gateway, so its own requests share the six connections.
    const address = `${gateway.url.replace("127.0.0.1", "chat.test")}/chat`;
    const tabs = [await gateway.open(address)];
    assert.equal(await tabs[0].evaluate(() => isSecureContext), false);
    // Tabs that a page opens share its process, and so start sooner. They would also inherit its scope.
    await tabs[0].evaluate(() => sessionStorage.clear());
    while (tabs.length < 20) {
      const [tab] = await Promise.all([
        tabs[0].waitForEvent("popup"),
        tabs[0].evaluate(() => void open(location.href)),
      ]);
      tabs.push(tab);
    }
    await gateway.fail({ code: "AUTH_FAILED", scope: "demo" });
    for (const tab of tabs) await becomes(statusOf(tab), "blocked");
    await gateway.end("recovered", { scope: "demo" });

    // The tabs that had the streams close, and the rest go on.
    await Promise.all(tabs.splice(1, 2).map((tab) => tab.close()));
    const last = tabs.at(-1);
    await last.click("[data-cause=bug]");
    await last.getByRole("button", { name: /^Dismiss / }).click();
    await becomes(async () => (await gateway.get("conditions?include_recent=true")).conditions, undefined);
    for (const tab of tabs) await becomes(textOf(tab, "faultgate-status .pill"), "OK");
  });

  test("a hidden tab lets go of its stream, and still hears of a block", async (t) => {
    const gateway = await stack(t);
    const page = await hostWithClock(gateway);
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    const ended = () => page.waitForEvent("requestfailed", (request) => request.url().includes("/v1/events"));
    await Promise.all([ended(), setHidden(true)]);
    await gateway.fail({ code: "AUTH_FAILED" });
    const [poll] = await Promise.all([ended(), page.clock.fastForward(5000)]);
    assert.match(poll.url(), /cursor=./);
    await becomes(formOf(page), "held");
    await setHidden(false);
    await gateway.end("recovered");
    await becomes(formOf(page), "open");
    assert.equal(await page.locator("[data-stale]").count(), 0);
  });

  test("the form comes back after its anchor was remounted, doubled or removed during a block", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    const onAnchor = (change) => page.locator("faultgate-anchor").first().evaluate(change);
    await gateway.fail({ code: "AUTH_FAILED" });
    await becomes(formOf(page), "held");
    await onAnchor((old) => (old.before(old.cloneNode()), old.remove()));
    await onAnchor((one) => one.after(one.cloneNode()));
    await becomes(codesIn(page, "faultgate-anchor"), ["AUTH_FAILED", "AUTH_FAILED"]);
    assert.equal(await page.locator("form [data-action]").count(), 1);
    await gateway.end("recovered");
    await becomes(formOf(page), "open");

    await gateway.fail({ code: "AUTH_FAILED" });
    await becomes(formOf(page), "held");
    await page.locator("faultgate-anchor").evaluateAll((all) => all.forEach((one) => one.remove()));
    await becomes(formOf(page), "open");
  });

  test("with the gateway down, the form comes back at the reset, or else after a minute", async (t) => {
    const gateway = await stack(t);
    const timed = await hostWithClock(gateway, { more: 'environment="timed"' });
    const endless = await hostWithClock(gateway, { more: 'environment="endless"' });
    await gateway.fail(
      { code: "QUOTA_EXHAUSTED", environment: "timed", retry: { resetAt: inSeconds(30) } },
      { code: "AUTH_FAILED", environment: "endless" },
      { code: "OVERLOADED", environment: "endless" },
    );
    await becomes(formOf(timed), "held");
    await becomes(codesIn(endless, "body"), ["AUTH_FAILED", "OVERLOADED"]);
    await gateway.kill();
    for (const page of [timed, endless]) {
      await page.locator("[data-stale]").waitFor();
      await page.clock.fastForward(30_000);
    }
    await becomes(formOf(timed), "open");
    await becomes(statusOf(timed), "unknown");
    assert.equal(await formOf(endless)(), "held");
    await endless.clock.fastForward(30_000);
    await becomes(formOf(endless), "open");
    await becomes(codesIn(endless, "body"), []);
    await becomes(statusOf(endless), "unknown");
  });

  test("signing out, another user and another scope each clear the view at once, and a renewal does not", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const token = tokenOf(gateway, "acme");
    const page = await gateway.host({ more: `token="${token}"` });
    for (const [name, value, back] of [
      ["token", "", token],
      ["token", tokenOf(gateway, "globex"), token],
      ["scope", "acme/chat8", "acme/chat7"],
    ]) {
      await gateway.fail(...ONE_OF_EACH);
      await becomes(codesIn(page, "body"), ALL_THREE);
      await becomes(textOf(page, "faultgate-timeline [role=status]"), /./);
      assert.equal(await setOnAll(page, name, value), "", `${name} = ${value}`);
      assert.equal(await formOf(page)(), "open");
      await setOnAll(page, name, back);
      await becomes(statusOf(page), "blocked");
    }
    await becomes(codesIn(page, "body"), ALL_THREE);
    assert.match(await setOnAll(page, "token", tokenOf(gateway, "acme", { jti: "next" })), /AUTH_FAILED/);
    await setOnAll(page, "token", tokenOf(gateway, "acme", { exp: 1 }));
    await becomes(codesIn(page, "body"), []);
  });

  test("each listener hears once of each refused token, so a page can refresh until one works", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const page = await gateway.host({ more: `token="${tokenOf(gateway, "acme")}"` });
    await gateway.fail({ code: "AUTH_FAILED" });
    await becomes(formOf(page), "held");
    await page.locator(PARTS).evaluateAll(
      (parts, tokens) => {
        window.heard = { document: 0, main: 0, "faultgate-status": 0 };
        for (const name of Object.keys(window.heard)) {
          (document.querySelector(name) ?? document).addEventListener("faultgate-refused", () => window.heard[name]++);
        }
        addEventListener("faultgate-refused", () => {
          const token = tokens.shift();
          parts.forEach((part) => (part.token = token));
        });
      },
      ["wrong", tokenOf(gateway, "acme", { exp: 2 }), tokenOf(gateway, "acme", { jti: "fresh" })],
    );
    await setOnAll(page, "token", tokenOf(gateway, "acme", { exp: 1 }));
    const thrice = { document: 3, main: 3, "faultgate-status": 3 };
    await becomes(() => page.evaluate(() => window.heard), thrice);
    await becomes(formOf(page), "held");
    assert.deepEqual(await page.evaluate(() => window.heard), thrice);
    assert.equal(await page.locator("[data-stale]").count(), 0);
  });

  test("with its token expired, a page keeps the block until the reset", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const page = await hostWithClock(gateway, { more: `token="${tokenOf(gateway, "acme")}"` });
    await gateway.fail({ code: "QUOTA_EXHAUSTED", retry: { resetAt: inSeconds(45) } });
    await becomes(formOf(page), "held");
    await page.route("**/v1/events?*", (route) =>
      route.continue({
        headers: { ...route.request().headers(), authorization: `Bearer ${tokenOf(gateway, "acme", { exp: 1 })}` },
      }),
    );
    await gateway.kill();
    await gateway.restart();
    await becomes(textOf(page, "faultgate-status .mark"), "no access");
    assert.equal(await formOf(page)(), "held");
    await page.clock.fastForward(45_000);
    await becomes(formOf(page), "open");
  });

  test("a second copy of the module does no harm, and a bundled one asks for the gateway's address", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await page.evaluate((url) => import(`${url}/faultgate.js?again`).then(() => {}), gateway.url);
    await page.locator(PARTS).evaluateAll((parts) => parts.forEach((part) => part.removeAttribute("gateway")));
    await gateway.fail({ code: "AUTH_FAILED" });
    await becomes(formOf(page), "held");

    const content = await page.evaluate(async (url) => (await fetch(`${url}/faultgate.js`)).text(), gateway.url);
    await page.goto("about:blank");
    await page.addScriptTag({ type: "module", content });
    const refused = await page.evaluate(() => {
      document.body.append(document.createElement("faultgate-status"));
      return new Promise((resolve) => addEventListener("faultgate-refused", ({ detail }) => resolve(detail)));
    });
    assert.match(refused.message, /^set the attribute `gateway`/);
  });
});
