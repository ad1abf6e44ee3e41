// The components as an application gets them: from the packed npm package, bundled into a React app.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { buildSync } from "esbuild";
import { becomes, codesIn, stack, textOf } from "./harness.js";

const HERE = import.meta.dirname;
const app = mkdtempSync(join(tmpdir(), "faultgate-app-"));

/** Runs a program in the app's folder, and gives what it printed. */
function run(program, ...args) {
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd: app, encoding: "utf8" });
  assert.equal(status, 0, `${program} ${args.join(" ")}: ${error ?? stdout + stderr}`);
  return stdout.trim();
}

before(() => {
  cpSync(join(HERE, "react-app"), app, { recursive: true });
  writeFileSync(join(app, "package.json"), '{ "type": "module" }');
  // `npm test` hands down this folder's `ignore-scripts`, and packing must run `prepare`.
  const tarball = run(
    "npm",
    "pack",
    "--loglevel=error",
    "--ignore-scripts=false",
    join(HERE, "../../clients/typescript"),
  );
  const installed = join(app, "node_modules/faultgate-client");
  mkdirSync(installed, { recursive: true });
  run("tar", "-xzf", tarball.split("\n").at(-1), "-C", installed, "--strip-components=1");
  for (const name of ["react", "react-dom", "@types"]) {
    symlinkSync(join(HERE, "node_modules", name), join(app, "node_modules", name));
  }
});

after(() => rmSync(app, { recursive: true, force: true }));

test("the package's types accept a React app, and refuse its mistakes", () => {
  run(join(HERE, "node_modules/.bin/tsc"));
});

test("the client defines no elements, and a server without a DOM can import them", () => {
  const node = (script) => run(process.execPath, "--input-type=module", "--eval", script);
  assert.equal(node(`console.log(typeof (await import("faultgate-client/react")))`), "object");
  const definedBy = (entry) =>
    node(`
      const names = [];
      globalThis.customElements = { get() {}, define: (name) => names.push(name) };
      await import("${entry}");
      console.log(names.length);`);
  assert.equal(definedBy("faultgate-client"), "0");
  assert.equal(definedBy("faultgate-client/components"), "4");
});

test("a React app sends its form while the gateway is down, and a block survives a remount", async (t) => {
  const { outputFiles } = buildSync({ absWorkingDir: app, entryPoints: ["app.tsx"], bundle: true, write: false });
  const gateway = await stack(t);
  await gateway.kill();
  const page = await gateway.application(outputFiles[0].text);
  const send = async (text) => {
    await page.fill("#text", text);
    await page.click("#send");
  };
  await becomes(textOf(page, "faultgate-status .mark"), "veraltet");
  await send("first");
  await becomes(textOf(page, "main > ol > li"), "first");

  await gateway.restart();
  await gateway.fail({ code: "QUOTA_EXHAUSTED", actions: [{ kind: "upgrade_plan", label: "Upgrade" }] });
  for (const mount of [0, 1]) {
    const anchor = `faultgate-anchor[data-mount="${mount}"]`;
    if (mount) await page.getByRole("button", { name: "Remount" }).click();
    await becomes(codesIn(page, anchor), ["QUOTA_EXHAUSTED"]);
    await becomes(textOf(page, "form [data-action]"), "Upgrade");
    assert(await page.isDisabled("#text"));
    assert(await page.isHidden("#send"));
  }

  // The styles came in the bundle too.
  await page.evaluate(() => document.body.style.setProperty("--faultgate-tier-a", "rgb(1, 2, 3)"));
  const colour = await page.locator("faultgate-anchor .icon").evaluate((icon) => getComputedStyle(icon).color);
  assert.equal(colour, "rgb(1, 2, 3)");

  await page.getByRole("button", { name: "Upgrade" }).click();
  await becomes(textOf(page, "output"), "QUOTA_EXHAUSTED");

  await gateway.end("recovered");
  await send("second");
  await becomes(textOf(page, "main > ol > li"), "first second");

  // The types name the attributes by hand, so a new one must be added there. `token` comes from the element's type.
  const types = readFileSync(join(app, "node_modules/faultgate-client/dist/components/react.d.ts"), "utf8");
  const attributes = await page.evaluate(() => customElements.get("faultgate-anchor").observedAttributes);
  const untyped = attributes.filter((name) => !new RegExp(`[ "]${name}"?\\??: `).test(types));
  assert.deepEqual(untyped, ["token"]);
});
