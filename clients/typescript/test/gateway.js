// The real gateway, on the memory bus and a free loopback port.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "faultgate-client";

const BINARY = process.env.FAULTGATE;
assert(BINARY && existsSync(BINARY), "set FAULTGATE to the gateway's binary, or run `make test-typescript`");
for (const name of Object.keys(process.env)) {
  if (name.startsWith("FAULTGATE_")) delete process.env[name];
}

export async function startGateway({ url = "http://127.0.0.1:0", flags = [] } = {}) {
  const addresses = ["--listen", url.slice("http://".length), "--ops-listen", "127.0.0.1:0"];
  const child = spawn(BINARY, ["serve", "--bus", "memory", ...addresses, ...flags], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.once("exit", () => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  let log = "";
  createInterface(child.stderr).on("line", (line) => (log += `${line}\n`));
  await eventually(() => assert.match(log, /now owns the lane/));

  const gateway = { url: `http://${/api=(\S+)/.exec(log)[1]}` };
  const clients = [];
  gateway.get = async (path) => (await fetch(gateway.url + path)).json();
  gateway.client = (service, options) => {
    clients.push(new Client(service, { gateway: gateway.url, ...options }));
    return clients.at(-1);
  };
  gateway.standing = async (service) => (await gateway.get(`/v1/conditions?services=${service}`)).conditions ?? [];
  gateway.recent = async (service) => {
    const query = `services=${service}&include_recent=true&min_loudness=silent`;
    return (await gateway.get(`/v1/conditions?${query}`)).conditions ?? [];
  };
  /** Waits until the service has a condition, and gives it. It must be the only one. */
  gateway.only = (service) =>
    eventually(async () => {
      const conditions = await gateway.recent(service);
      assert.equal(conditions.length, 1, JSON.stringify(conditions));
      return conditions[0];
    });
  gateway.totals = async () => (await gateway.get("/v1/gateway")).lanes[0].totals ?? {};
  gateway.kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  gateway.stop = async () => {
    await Promise.all(clients.map((client) => client.close(0)));
    await gateway.kill();
  };
  return gateway;
}

/** Gives what `check` gives once it no longer throws. */
export async function eventually(check, timeoutMs = 20_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(20);
    }
  }
}

export function httpError(status, message = `failed with ${status}`, headers = {}) {
  return Object.assign(new Error(message), { status, headers });
}

export const failing = (error) => () => Promise.reject(error);
