// The package as a user gets it: packed, installed outside the checkout, and run in processes of its own.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startGateway } from "./gateway.js";
import { closedUrl, startProvider } from "./provider.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "faultgate-client-"));
const run = (program, args, options) =>
  promisify(execFile)(program, args, { cwd: folder, timeout: 60_000, ...options });

// dist/ is built already.
const packing = ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder];
const tarball = (await run("npm", packing, { cwd: PACKAGE })).stdout.trim();
writeFileSync(join(folder, "package.json"), "{}");
await run("npm", ["install", "--offline", "--no-audit", "--no-fund", `./${tarball}`]);

const gateway = await startGateway();
after(async () => {
  await gateway.stop();
  rmSync(folder, { recursive: true });
});

/** Runs a program that has all kinds of background work under way, and gives its exit code. */
async function exitCode(service, ending, url = gateway.url) {
  const program = `
    import { Client } from "faultgate-client";
    const client = new Client("${service}");
    client.heartbeat("worker", 60_000);
    client.subscribe();
    await client.guard("openai", () => new Promise((resolve) => setTimeout(resolve, 100)));
    const call = () => client.guard("openai", () => Promise.reject(new Error("insufficient_quota")));
    ${ending}`;
  const env = { ...process.env, FAULTGATE_GATEWAY: url, FAULTGATE_ENVIRONMENT: "staging" };
  const ended = await run(process.execPath, ["--input-type=module", "--eval", program], { env }).catch(
    (error) => error,
  );
  return ended instanceof Error ? ended.code : 0;
}

const ENDINGS = {
  "by-itself": ["await call().catch(() => {});", 0],
  "after-a-flush": ["await call().catch(() => {}); await client.flush(20_000);", 0],
  "by-process-exit": ["await call().catch(() => process.exit(3));", 3],
  "by-an-uncaught-error": ["await call();", 1],
};

for (const [name, [ending, code]] of Object.entries(ENDINGS)) {
  test(`a process that ends ${name} has its report stored`, async () => {
    assert.equal(await exitCode(name, ending), code);
    const condition = await gateway.only(name);
    assert.deepEqual([condition.code, condition.total, condition.environment], ["QUOTA_EXHAUSTED", "1", "staging"]);
  });
}

test("a process ends by itself though its gateway is gone or never answers", async (t) => {
  const provider = await startProvider();
  t.after(() => provider.stop());
  const ending = `await client.fallback("models", { default: [] }, call).get();`;
  const urls = [await closedUrl(), `${provider.url}/silent`];
  assert.deepEqual(await Promise.all(urls.map((url) => exitCode("alone", ending, url))), [0, 0]);
});

test("require gives the same classes as import", async () => {
  const program = `import("faultgate-client").then(({ Held }) => console.log(Held === require("faultgate-client").Held))`;
  assert.equal((await run(process.execPath, ["--input-type=commonjs", "--eval", program])).stdout, "true\n");
});

test("the declarations check a user's code", async () => {
  const program = `
    import { Client, Held } from "faultgate-client";
    const client = new Client("chat");
    const answer: string = await client.guard("openai", { scope: "acme" }, async () => "hello");
    // @ts-expect-error A guard gives what its work gives.
    const count: number = await client.guard("openai", () => answer);
    export const until = (error: unknown): Date | undefined => (error instanceof Held ? error.until : undefined);`;
  writeFileSync(join(folder, "user.mts"), program);
  const flags = ["--noEmit", "--strict", "--skipDefaultLibCheck", "--module", "nodenext", "--target", "es2022"];
  const checked = await run(join(PACKAGE, "node_modules/.bin/tsc"), [...flags, "user.mts"]).catch((error) => error);
  assert.equal(checked.stdout, "");
  assert(!(checked instanceof Error));
});
