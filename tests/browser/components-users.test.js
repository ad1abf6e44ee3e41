// What an application's users read and press: notes, the banner, buttons, words, and small screens.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, becomes, codesIn, stack, textOf } from "./harness.js";

const SMALL_PHONE = { viewport: { width: 375, height: 560 } };

const tokenFor = (gateway, scope, ...can) => `token="${gateway.sign({ faultgate: { scope, can } })}"`;
const button = (page, name) => page.getByRole("button", { name, exact: true });
const relaysOf = (page) => page.requests.filter((one) => one.method() === "POST" && one.url().includes("/actions"));
const focusOf = (page) => () =>
  page.evaluate(() => document.activeElement.dataset.correlationId ?? document.activeElement.localName);
const failureOf = (id) => ({ code: "TOOL_FAILED", correlationId: id, userMessage: `About ${id}.`, actions: ["retry"] });
const outage = (more) => ({ code: "CONNECTION_REFUSED", retry: { attempt: 1, maxAttempts: 5, after: 50 }, ...more });

const addMessages = (page, ids) =>
  page.evaluate((ids) => {
    const items = ids.map((id) => `<li data-correlation-id="${id}">Message ${id}</li>`);
    document.querySelector("ol").insertAdjacentHTML("beforeend", items.join(""));
  }, ids);

/** "m1: About m1." for each note that is beside a message. */
const notesOf = (page) => () =>
  page
    .locator("li .note .text > p:nth-child(2)")
    .evaluateAll((all) =>
      all
        .filter((text) => text.isConnected)
        .map((text) => `${text.getRootNode().host.parentElement.dataset.correlationId}: ${text.textContent}`),
    );

/** Whether nothing covers or clips the element's upper or lower edge. */
const isInView = (locator) => () =>
  locator.evaluate((element) => {
    const { left, width, top, bottom } = element.getBoundingClientRect();
    const shownAt = (y) => element.getRootNode().elementFromPoint(left + width / 2, y);
    return element.contains(shownAt(top + 2)) && element.contains(shownAt(bottom - 2));
  });

// Firefox fails to open pages side by side.
describe("the components before their users", { concurrency: process.env.FIREFOX ? 1 : 3 }, () => {
  test("each of 15 messages has its own note, which survives a reload and ends alone", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const page = await gateway.host({ more: tokenFor(gateway, "acme", "subscribe", "act") });
    const ids = Array.from({ length: 15 }, (_, n) => `op${n}`);
    const notesLeft = (...gone) => ids.filter((id) => !gone.includes(id)).map((id) => `${id}: About ${id}.`);
    await addMessages(page, ids);
    await gateway.fail(...ids.map(failureOf));
    await becomes(notesOf(page), notesLeft());

    await page
      .locator("[data-correlation-id=op3]")
      .getByRole("button", { name: /^Dismiss / })
      .press("Enter");
    await becomes(notesOf(page), notesLeft("op3"));
    assert.equal(await focusOf(page)(), "op3");
    await page.locator("[data-correlation-id=op14] [data-action=retry]").press("Enter");
    await becomes(textOf(page, "li .feedback"), "Retry requested.");
    // Firefox does not show Playwright a request's body, but the gateway answers with what it relayed.
    const answers = await Promise.all(relaysOf(page).map(async (request) => (await request.response()).json()));
    assert.deepEqual(
      answers.map(({ action }) => action.correlationIds),
      [["op14"]],
    );
    await gateway.end("recovered", { correlationIds: ["op14"] });
    await becomes(notesOf(page), notesLeft("op3", "op14"));
    assert.equal(await focusOf(page)(), "op14");

    await page.evaluate(() => sessionStorage.clear());
    await page.reload();
    await addMessages(page, ids);
    await becomes(notesOf(page), notesLeft("op3", "op14"));
  });

  test("a note without words of its own has the catalog's, and one without a message is listed", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await gateway.fail(failureOf("absent"));
    await becomes(textOf(page, "faultgate-timeline .note"), /About absent/);
    await gateway.fail({ code: "TOOL_FAILED", correlationId: "m1" });
    await becomes(notesOf(page), ["m1: A tool could not finish its job."]);
    assert.match(await textOf(page, "faultgate-timeline .note")(), /About absent/);
    await page.locator("faultgate-timeline .note > button").click();
    await becomes(textOf(page, "faultgate-timeline .note"), "");
    assert.equal(await page.locator("li .note").count(), 1);
  });

  test("a mistake in one element's strings does not stop the others", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await page.locator("faultgate-banner").evaluate((banner) => {
      addEventListener("error", (event) => ((window.reported = event.error.name), event.preventDefault()));
      banner.strings = { title: (condition) => condition.missing.title };
    });
    await gateway.fail(outage(), { code: "AUTH_FAILED" });
    await becomes(codesIn(page, "faultgate-anchor"), ["AUTH_FAILED"]);
    await gateway.end("recovered", { code: "AUTH_FAILED" });
    await becomes(() => page.locator("faultgate-status").getAttribute("data-status"), "recovering");
    assert(await page.isEnabled("#text"));
    assert.equal(await page.evaluate(() => window.reported), "TypeError");
  });

  test("Retry asks first on the message whose work may still be running, whatever failed after it", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const page = await gateway.host({ more: tokenFor(gateway, "acme", "subscribe", "act") });
    await addMessages(page, ["op1", "op2"]);
    await gateway.fail({ ...failureOf("op1"), mayStillBeRunning: true }, failureOf("op2"));
    await page.locator("[data-correlation-id=op1] [data-action=retry]").press("Enter");
    await button(page, "Retry anyway").waitFor();
    assert.equal(relaysOf(page).length, 0);
    await page.locator("[data-correlation-id=op2] [data-action=retry]").press("Enter");
    await becomes(textOf(page, "[data-correlation-id=op2] .feedback"), "Retry requested.");
  });

  test("the banner names a title once, shows the producer's words and links, and promises no retry that is over", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    const actions = [{ kind: "custom", id: "status", label: "Status page", url: "https://example.com/status" }];
    const about = { title: "No connection", userMessage: "Search is slow today.", actions };
    await gateway.fail(...["a", "b", "c"].map((name) => outage({ ...about, dependency: `${name}.example.com` })));
    await becomes(textOf(page, "faultgate-banner strong"), "No connection a.example.com, b.example.com, c.example.com");
    assert.equal(await textOf(page, "faultgate-banner .message")(), "Search is slow today.");
    assert.equal(await page.getByRole("link", { name: "Status page" }).getAttribute("href"), actions[0].url);
    await gateway.end("closed");

    for (const correlationId of ["1", "2", "3", "4"]) {
      await gateway.fail(outage({ correlationId }));
      await becomes(async () => (await gateway.get("conditions")).conditions?.length, 1);
      await gateway.end("recovered", { correlationIds: [correlationId] });
      if (correlationId !== "4") await becomes(async () => (await gateway.get("conditions")).conditions, undefined);
    }
    await becomes(textOf(page, "faultgate-banner [role=timer]"), "1 failure · comes and goes");
    assert.equal(await textOf(page, "faultgate-status [role=timer]")(), "");
  });

  test("Retry all relays once and says so, and asks first if the work may still be running", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const more = tokenFor(gateway, "acme", "subscribe", "act");
    const page = await gateway.host({ more });
    await gateway.fail(outage());
    await button(page, "Retry all").dblclick();
    await becomes(textOf(page, "faultgate-banner .feedback"), "Retry requested.");
    await page.keyboard.press("Enter");
    assert.equal(relaysOf(page).length, 1);
    await gateway.end("recovered");
    await becomes(codesIn(page, "body"), []);
    assert.notEqual(await focusOf(page)(), "body");

    // This token does not see `mayStillBeRunning` itself.
    await gateway.fail(outage({ mayStillBeRunning: true }));
    await button(page, "Retry all").dblclick();
    await becomes(textOf(page, "faultgate-banner [role=alert]"), /may still be running/);
    await audit(page);
    await button(page, "Cancel").click();
    await becomes(textOf(page, "faultgate-banner .feedback"), "");
    assert.equal(await focusOf(page)(), "faultgate-banner");
    assert.equal(relaysOf(page).length, 1);
    await button(page, "Retry all").click();
    await button(page, "Retry anyway").click();
    await becomes(textOf(page, "faultgate-banner .feedback"), "Retry requested.");
    assert.equal(relaysOf(page).length, 2);
  });

  test("a token is offered only what it may do, and what it dismisses stays away", async (t) => {
    const gateway = await stack(t, { tokens: true });
    const reader = await gateway.host({ more: tokenFor(gateway, "acme", "subscribe") });
    const below = await gateway.host({ more: tokenFor(gateway, "acme/chat7", "subscribe", "act") });
    const offers = (page) => async () => (await page.locator("[data-action]").allTextContents()).sort();
    const help = { kind: "contact_support", label: "Help", url: "https://example.com/help" };
    await gateway.fail(
      { code: "AUTH_FAILED", scope: "acme", actions: ["settings", help] },
      outage({ scope: "acme" }),
      failureOf("m1"),
    );
    await becomes(offers(below), ["Dismiss", "Help", "Retry"]);
    await becomes(codesIn(reader, "body"), ["AUTH_FAILED", "CONNECTION_REFUSED", "TOOL_FAILED"]);
    assert.deepEqual(await offers(reader)(), ["Dismiss", "Help"]);

    await reader.locator("faultgate-anchor").evaluate((anchor) => anchor.setAttribute("handles", "settings"));
    await reader.evaluate(() => addEventListener("faultgate-action", ({ detail }) => (window.chosen = detail.kind)));
    await button(reader, "Open settings").click();
    assert.equal(await reader.evaluate(() => window.chosen), "settings");
    await button(reader, "Dismiss").click();
    await reader.locator(".note > button").click();
    await becomes(codesIn(reader, "body"), ["AUTH_FAILED"]);
    assert(reader.requests.every((request) => request.method() !== "POST"));

    await gateway.fail({ code: "CONFLICT" });
    await reader.reload();
    await becomes(codesIn(reader, "body"), ["AUTH_FAILED", "CONFLICT"]);
  });

  test("a dismissal that fails leaves the note and the banner, and says so", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await gateway.fail(outage(), failureOf("m1"));
    await becomes(codesIn(page, "body"), ["CONNECTION_REFUSED", "TOOL_FAILED"]);
    const headers = { "access-control-allow-origin": "*" };
    await page.route("**/dismiss?*", (route) => route.fulfill({ status: 403, headers, json: { message: "jargon" } }));
    await button(page, "Dismiss").click();
    await page.locator(".note > button").click();
    for (const zone of ["faultgate-banner", "li"]) {
      await becomes(textOf(page, `${zone} .problem`), "Your account is not allowed to do that.");
    }
    assert.deepEqual(await codesIn(page, "body")(), ["CONNECTION_REFUSED", "TOOL_FAILED"]);
  });

  test("a page can replace every word", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    const resetAt = new Date(Date.now() + 600_000);
    await gateway.fail(
      ...["QUOTA_EXHAUSTED", "AUTH_FAILED", "DISK_FULL", "PAYMENT_REQUIRED"].map((code) => ({
        code,
        retry: { resetAt },
      })),
      outage(),
      { code: "PLUGIN_FAILED", warning: true, httpStatus: 500, parts: { failed: 2, total: 5 } },
    );
    await becomes(async () => (await codesIn(page, "body")()).length, 5);
    await page.locator("[service]").evaluateAll((parts) => {
      const replaced = Object.entries(parts[0].words).map(([name, word]) => [name, word.call ? () => "字" : "字"]);
      parts.forEach((part) => (part.strings = Object.fromEntries(replaced)));
    });
    const latinWords = () =>
      page.locator("[service], faultgate-action").evaluateAll((hosts) =>
        hosts
          .flatMap((host) => [...host.shadowRoot.querySelectorAll(":not(code)")])
          .flatMap((one) => [one.title, one.ariaLabel, ...[...one.childNodes].map((node) => node.data)])
          .filter((text) => /[a-z]/i.test(text ?? "")),
      );
    await becomes(latinWords, []);
    assert.equal(await textOf(page, "form [data-action]")(), "字");
  });

  test("a new note comes into view, and one who reads elsewhere is shown the way to it", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.host();
    await addMessages(
      page,
      Array.from({ length: 40 }, (_, n) => `op${n}`),
    );
    await page.locator("ol").evaluate((pane) => {
      Object.assign(pane.style, { height: "300px", overflow: "auto" });
      pane.scrollTop = pane.scrollHeight;
    });
    await gateway.fail(failureOf("op38"), failureOf("op39"));
    await becomes(isInView(page.locator("[data-correlation-id=op39] .note")), true);
    assert.equal(await button(page, "Show new problem").count(), 0);

    await page.locator("ol").evaluate((pane) => (pane.scrollTop = 0));
    await gateway.fail({ code: "CONFLICT", correlationId: "op30" });
    await button(page, "Show new problem").waitFor();
    assert.equal(await page.locator("ol").evaluate((pane) => pane.scrollTop), 0);
    await button(page, "Show new problem").click();
    await becomes(isInView(page.locator("[data-correlation-id=op30] .note")), true);
    await button(page, "Show new problem").waitFor({ state: "detached" });
  });

  test("on a small phone the sample chat keeps its form usable, its draft and its focus", async (t) => {
    const gateway = await stack(t);
    const page = await gateway.open("/chat", SMALL_PHONE);
    const field = page.getByLabel("Message");
    await field.fill("half a thought");
    await page.reload();
    assert.equal(await field.inputValue(), "half a thought");

    const scope = await page.locator("faultgate-anchor").getAttribute("scope");
    const label = "Upgrade to the Team plan to keep on chatting";
    await gateway.fail(
      { scope, code: "QUOTA_EXHAUSTED", actions: [{ kind: "upgrade_plan", label }, "contact_support"] },
      { scope, code: "AUTH_FAILED" },
      outage({ scope, userMessage: "A long message, which takes several lines of a small screen. ".repeat(3) }),
    );
    await becomes(codesIn(page, "body"), ["AUTH_FAILED", "CONNECTION_REFUSED", "QUOTA_EXHAUSTED"]);
    assert(await isInView(field)());
    assert((await field.boundingBox()).width > 180);
    await button(page, label).click();
    await becomes(codesIn(page, "faultgate-anchor"), ["AUTH_FAILED"]);
    assert.equal(await focusOf(page)(), "faultgate-anchor");
    await page.locator("form [data-action]").click();
    await becomes(focusOf(page), "input");
  });
});
