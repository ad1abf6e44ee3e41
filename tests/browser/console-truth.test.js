// The console says only what is so, and shows only what the present token may see.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { PHONE, audit, becomes, codesIn, stack, textOf } from "./harness.js";

const BLOCK = { code: "QUOTA_EXHAUSTED", message: "the secret plan ran out" };
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

async function enterToken(page, token) {
  await page.locator("#token input").fill(token);
  await page.keyboard.press("Enter");
}

describe("what the console says", { concurrency: 3 }, () => {
  test("nothing that one token loaded stays for the next", async (t) => {
    const gateway = await stack(t, { tokens: true });
    await gateway.fail(BLOCK);
    const admin = gateway.token("--can", "subscribe,details");
    const page = await gateway.open("/?scope=acme", { token: admin });
    const everything = () => page.locator("html").textContent();
    await becomes(everything, /secret plan/);
    await press(page, "Pause");
    await press(page, "Token");
    await enterToken(page, gateway.token("--scope", "beta"));
    await becomes(textOf(page, "h1"), "The token does not cover this");
    assert.doesNotMatch(await everything(), /secret plan|Quota|chat/);

    await press(page, "Token");
    await enterToken(page, admin);
    await page.locator("#latest .row a").click();
    await becomes(textOf(page, "#what-failed"), /secret plan/);
    await press(page, "Token");
    await press(page, "Forget it");
    assert.doesNotMatch(await everything(), /secret plan|Quota|chat/);
    await page.goBack();
    await becomes(textOf(page, "h1"), "A token is needed");
  });

  test("the token dialog keeps a shared link, stays open for a wrong token, and starts empty", async (t) => {
    const gateway = await stack(t, { tokens: true });
    await gateway.fail(BLOCK);
    await becomes(async () => (await gateway.get("conditions")).conditions?.length, 1);
    const [{ id }] = (await gateway.get("conditions")).conditions;
    const page = await gateway.open(`/?report=${id}`);
    await enterToken(page, "wrong");
    await becomes(textOf(page, "#token[open] .problem"), /token/);
    assert.doesNotMatch(await textOf(page, "body")(), /--token|Authorization/);
    await audit(page);
    await enterToken(page, gateway.token("--can", "publish"));
    await becomes(textOf(page, "#token[open] .problem"), "This token lacks the right to subscribe.");

    const token = gateway.token("--can", "subscribe,details");
    await enterToken(page, ` Bearer ${token} `);
    await becomes(textOf(page, "h1"), "Quota used up");
    assert.equal(await page.getByRole("button", { name: "Dismiss" }).count(), 0, "it lacks the right to act");

    await press(page, "Token");
    assert.equal(await page.locator("#token input").inputValue(), "");
    await enterToken(page, "");
    await becomes(textOf(page, "#token[open] .problem"), "Paste a token first.");
    await page.reload();
    await becomes(textOf(page, "h1"), "Quota used up");
    assert(page.requests.every((request) => !request.url().includes(token)));
  });

  test("a dismissal that fails says so in view, and not once it has landed or been given up", async (t) => {
    const gateway = await stack(t);
    await gateway.fail(BLOCK, { code: "DISK_FULL" });
    const page = await gateway.open("/", PHONE);
    await page.route(/\/dismiss/, (route) => route.abort());
    await press(page, "Dismiss chat: Quota used up");
    await press(page, "Dismiss for everyone");
    await becomes(textOf(page, "#dismissal .problem"), /^Not confirmed.*cannot be reached/);
    const { y, height } = await page.locator("#dismissal .problem").boundingBox();
    assert(y > 0 && y + height < PHONE.viewport.height);
    await audit(page);
    await press(page, "Cancel");
    assert.doesNotMatch(await textOf(page, "body")(), /Not confirmed|Not dismissed/);

    // The gateway gets the request, and its answer is lost.
    await page.route(/\/dismiss/, (route) => route.fetch().then(() => route.abort()));
    await press(page, "Dismiss chat: Quota used up");
    await page.getByRole("button", { name: "Dismiss for everyone" }).tap();
    await becomes(textOf(page, "#toast"), "Dismissed: chat: Quota used up");
    await page.mouse.move(0, 0);
    await becomes(codesIn(page, "#now"), ["DISK_FULL"]);
    assert.doesNotMatch(await textOf(page, "body")(), /Not confirmed|Not dismissed/);
  });

  test("a dismissal that the gateway refuses gives its reason", async (t) => {
    const gateway = await stack(t, { tokens: true });
    await gateway.fail({ code: "DISK_FULL", scope: "" });
    const page = await gateway.open("/", { token: gateway.token("--can", "subscribe,act", "--scope", "acme") });
    await page.locator("#now button").click();
    await press(page, "Dismiss for everyone");
    await becomes(
      textOf(page, "#dismissal .problem"),
      /^Not dismissed: .*affects others too, so only an operator can dismiss it/,
    );
  });

  test("a tenant is not told that nothing has failed, or that a lane has no owner", async (t) => {
    const gateway = await stack(t, { tokens: true });
    await gateway.fail(...Array(40).fill({ code: "UPSTREAM_TIMEOUT" }));
    await gateway.end("recovered");
    const page = await gateway.open("/", { token: gateway.token("--scope", "acme") });
    await becomes(textOf(page, "#recent .row"), /^Recovered .* 40 failures/);
    await press(page, "Token");
    await enterToken(page, gateway.token("--scope", "beta"));
    await becomes(textOf(page, "h1"), "No open incidents in beta");
    assert.equal(await textOf(page, ".lane")(), "Ready default");
  });

  test("a misspelled filter or a gateway that is down never looks like all is well", async (t) => {
    const gateway = await stack(t, { config: "lanes = ['default', 'batch']" });
    await gateway.publish(BLOCK, "lane=batch&service=checkout");
    const page = await gateway.open("/?tier=A");
    await becomes(codesIn(page, "#now"), ["QUOTA_EXHAUSTED"]);
    assert(await page.getByLabel("Tier A").isChecked());

    await page.goto(`${gateway.url}/?tier=c`);
    await becomes(textOf(page, "h1, #now .card"), "1 open incident in all lanes None matches the filters.");
    await page.goto(`${gateway.url}/?service=Checkout`);
    await becomes(textOf(page, ".headline"), /^Check the service's name .*did you mean "checkout"\?$/);
    await page.goto(`${gateway.url}/?lane=bacth`);
    await becomes(textOf(page, ".message"), /^Not found .*batch/);
    await page.getByLabel("Lane", { exact: true }).selectOption("batch");
    await becomes(textOf(page, "h1, .lane .badge"), "1 open incident in lane batch Ready Ready");

    await gateway.kill();
    await becomes(textOf(page, ".troubles"), "Not live: the gateway cannot be reached.");
    assert.equal(await textOf(page, "h1, .lane .badge")(), "The present state is not known Unknown Unknown");
    await audit(page);
  });

  test("rows have an age, old ones a date, and the error can be read at any width", async (t) => {
    const gateway = await stack(t);
    const message = 'connection to server at "orders-db" failed: Connection refused';
    await gateway.fail({ code: "CONNECTION_REFUSED", message });
    for (const options of [{}, PHONE]) {
      const page = await gateway.open("/", options);
      await becomes(textOf(page, ".row .error"), `${message} ${message}`);
      const isWhole = (one) =>
        one.clientWidth > 300 && one.scrollWidth <= one.clientWidth && one.scrollHeight <= one.clientHeight;
      for (const error of await page.locator(".row .error").all()) assert(await error.evaluate(isWhole));
      assert.match(await textOf(page, "#now .when")(), /^\d+ s (since \d\d:\d\d|since \d+ \w+ 23:59)$/);
      assert.match(await textOf(page, "#latest .when")(), /^\d+ s ago /);
    }

    const page = await gateway.open("/");
    await page.route(/v1\/(incidents|conditions)\?/, async (route) => {
      const text = await (await route.fetch()).text();
      const twoDaysBefore = (time) => new Date(Date.parse(time) - 49.5 * 3600_000).toISOString();
      await route.fulfill({ body: text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, twoDaysBefore) });
    });
    await page.reload();
    await becomes(
      textOf(page, ".when"),
      /^2 d 1 h since \d+ [A-Z]\w\w \d\d:\d\d 2 d 1 h ago \d+ [A-Z]\w\w \d\d:\d\d:\d\d$/,
    );
    await page.unrouteAll({ behavior: "ignoreErrors" });
  });
});
