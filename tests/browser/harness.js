// A real gateway on a real nats-server, and browser pages that fail their test on any script or policy error.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };

const PATIENCE_MS = 30_000;
const JWT_KEY = "a secret for tests, of 32 bytes or more";
const { FAULTGATE, NATS_SERVER, FIREFOX, PATH = "" } = process.env;
const CHROMIUM =
  process.env.CHROMIUM ??
  PATH.split(":")
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);

/** Another origin than the gateway's, as an application's would be. */
const HOST_PAGE = (gateway, attributes) => `<!doctype html><html lang="en"><title>Host</title>
  <meta name="color-scheme" content="light dark"><script type="module" src="${gateway}/faultgate.js"></script>
  <faultgate-banner ${attributes}></faultgate-banner>
  <main><h1>Host</h1><faultgate-status ${attributes} notify></faultgate-status>
  <ol><li data-correlation-id="m1">An earlier message</li></ol>
  <faultgate-timeline ${attributes}></faultgate-timeline>
  <faultgate-anchor ${attributes} for="form"></faultgate-anchor>
  <form id="form"><input id="text" aria-label="Message"><button id="send">Send</button></form></main></html>`;

/** A page that has nothing but an application's own bundle. */
const APPLICATION_PAGE = (gateway) => `<!doctype html><html lang="en"><meta charset="utf-8"><title>Application</title>
  <body data-gateway="${gateway}"><script src="/bundle.js"></script></body></html>`;

let browser;

function launchChromium() {
  assert(CHROMIUM, "Chromium is missing; run `apt-get install chromium`, or set CHROMIUM");
  // Browsers trust 127.0.0.1 more than a name, so some tests reach it under names of their own.
  const args = ["--no-proxy-server", "--host-resolver-rules=MAP *.test 127.0.0.1"];
  return chromium.launch({ executablePath: CHROMIUM, args });
}

/** Drives an ordinary Firefox over WebDriver BiDi. Every name resolves to 127.0.0.1 in it. */
async function launchFirefox() {
  // Playwright 1.66 opens no page without `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks.
  const { firefox } = await import("playwright-for-firefox");
  const firefoxUserPrefs = { "network.proxy.type": 0, "network.dns.forceResolve": "127.0.0.1" };
  return firefox.launch({ channel: "moz-firefox", executablePath: FIREFOX, firefoxUserPrefs });
}

before(async () => {
  assert(FAULTGATE && NATS_SERVER, "FAULTGATE and NATS_SERVER must name the programs; run `make test-browser`");
  browser = await (FIREFOX ? launchFirefox() : launchChromium());
});

after(() => browser?.close());

/** Resolves, once a line on standard error matches, to the child and that line. */
export function start(t, program, args, env, pattern) {
  const child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => child.kill("SIGKILL"));
  const lines = [];
  return new Promise((resolve, reject) => {
    createInterface(child.stderr).on("line", (line) => {
      lines.push(line);
      if (pattern.test(line)) resolve({ child, line });
    });
    child.on("error", reject).on("close", () => reject(new Error(`${program} ended:\n${lines.join("\n")}`)));
  });
}

/** Polls until `look` gives `expected`. */
export async function becomes(look, expected) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await new Promise((resolve) => setTimeout(resolve, 25))) {
    const actual = await look();
    try {
      return expected instanceof RegExp ? assert.match(actual, expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** A JWT with claims that `faultgate token` has no flag for. */
function sign(claims) {
  const parts = [
    { alg: "HS256", typ: "JWT" },
    { exp: Math.floor(Date.now() / 1000) + 3600, ...claims },
  ];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${createHmac("sha256", JWT_KEY).update(signed).digest("base64url")}`;
}

let lastTest = Promise.resolve();

/** Firefox focuses one window at a time, and can fail to open several at once, so there tests take turns. */
async function takeTurn(t) {
  const earlier = lastTest;
  lastTest = once(t.signal, "abort");
  await earlier;
}

/** Everything that it starts ends with the test `t`. */
export async function stack(t, { config = "", tokens = false } = {}) {
  if (FIREFOX) await takeTurn(t);
  const folder = mkdtempSync(join(tmpdir(), "faultgate-"));
  const write = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));
  const broker = await start(t, NATS_SERVER, ["-js", "-sd", folder, "-a", "127.0.0.1", "-p", "-1"], {}, /client conn/);
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

  let attributes;
  let bundle;
  const host = createServer((request, response) => {
    if (request.url === "/bundle.js") return response.setHeader("content-type", "text/javascript").end(bundle);
    const html = request.url === "/application" ? APPLICATION_PAGE(url) : HOST_PAGE(url, attributes);
    response.setHeader("content-type", "text/html").end(html);
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  t.after(() => host.close().closeAllConnections());
  const origin = `http://127.0.0.1:${host.address().port}`;

  const env = {
    NATS_URL: `nats://${broker.line.split(" ").at(-1)}`,
    FAULTGATE_CONFIG: write("config.toml", `api = { allowed_origins = ['${origin}'], sample_chat = true }\n${config}`),
    ...(tokens && { FAULTGATE_AUTH_JWT_KEY_FILE: write("key", JWT_KEY) }),
  };
  const serve = (listen) =>
    start(
      t,
      FAULTGATE,
      ["serve", "--listen", listen, "--ops-listen", "127.0.0.1:0", "--log-format", "json"],
      env,
      /"listening"/,
    );
  let gateway = await serve("127.0.0.1:0");
  const address = JSON.parse(gateway.line).api;
  const url = `http://${address}`;
  const token = (...flags) => execFileSync(FAULTGATE, ["token", ...flags], { env, encoding: "utf8" }).trim();
  const headers = tokens ? { authorization: `Bearer ${token("--can", "publish,subscribe")}` } : {};
  const get = async (path) => (await fetch(`${url}/v1/${path}`, { headers })).json();
  const ready = () => becomes(async () => (await get("gateway")).lanes.every((lane) => lane.ready), true);
  await ready();

  async function open(path, options = {}) {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    // Firefox cannot be told which scheme its user prefers, so there the page chooses it.
    if (FIREFOX) {
      page.emulateMedia = ({ colorScheme }) =>
        page.evaluate((style) => void Object.assign(document.documentElement.style, style), {
          colorScheme,
          // Without one, axe takes the background for white.
          background: "Canvas",
        });
    }
    const errors = [];
    // Firefox counts a request to a gateway that is down among the page's errors, even though the script caught it.
    page.on("pageerror", ({ message }) => message.includes("CORS request did not succeed") || errors.push(message));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && errors.push(message.text()),
    );
    t.after(async () => {
      await context.close();
      assert.deepEqual(errors, []);
    });
    page.requests = [];
    page.on("request", (request) => page.requests.push(request));
    if (options.before) await page.addInitScript(options.before);
    if (options.token) {
      await page.addInitScript((token) => (sessionStorage["faultgate.token"] ??= token), options.token);
    }
    await page.goto(new URL(path, url).href);
    return page;
  }

  async function publish(records, query = "service=chat") {
    const response = await fetch(`${url}/v1/records?${query}`, {
      method: "POST",
      headers,
      body: JSON.stringify(records),
    });
    assert.equal(response.status, 200, await response.text());
  }

  return {
    url,
    get,
    token,
    sign,
    open,
    publish,
    fail: (...failures) => publish(failures.map((failure) => ({ failure: { scope: "acme/chat7", ...failure } }))),
    end: (kind, about) => publish([{ outcome: { kind, scope: "acme/chat7", ...about } }]),
    /** A page with all four elements, once it has its snapshot. */
    async host({ more = "", ...options } = {}) {
      attributes = `gateway="${url}" service="chat" scope="acme/chat7" ${more}`;
      const page = await open(origin, options);
      await page.locator("faultgate-status:not([data-status=unknown])[data-status]").waitFor();
      return page;
    },
    /** A page that runs `script`, and loads nothing from the gateway. */
    application(script) {
      bundle = script;
      return open(`${origin}/application`);
    },
    async kill() {
      gateway.child.kill("SIGKILL");
      await once(gateway.child, "close");
    },
    async restart() {
      gateway = await serve(address);
      await ready();
    },
  };
}

export const textOf = (page, selector) => async () =>
  (await page.locator(selector).allInnerTexts()).join(" ").replace(/\s+/g, " ");

export const codesIn = (page, selector) => () =>
  page.locator(`${selector} [data-error-code]`).evaluateAll((all) => all.map((one) => one.dataset.errorCode).sort());

/** Runs axe in both themes. */
export async function audit(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations, passes } = await page.evaluate(() => window.axe.run());
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`),
    );
    assert.deepEqual(found, [], colorScheme);
    assert(passes.some(({ id }) => id === "color-contrast"));
  }
}
