// The flush at exit. Node runs no more I/O on a thread that is exiting, as after `process.exit()` or an uncaught
// error. So a worker thread sends what is left, while this one waits for it.

import { Worker } from "node:worker_threads";

const EXIT_MS_MAX = 2000;

export interface Post {
  url: string;
  headers: Record<string, string>;
  body: string;
}

/** Tries each client's requests once and in order. It is text so that it survives a bundler. */
const WORKER_SOURCE = `
  const { clients, done } = require("node:worker_threads").workerData;
  const send = ({ url, headers, body }) => new Promise((resolve, reject) => {
    const { request } = require(url.startsWith("https") ? "node:https" : "node:http");
    request(url, { method: "POST", headers }, (response) => resolve(response.resume())).on("error", reject).end(body);
  });
  const sendAll = async (posts) => {
    for (const post of posts) await send(post);
  };
  Promise.allSettled(clients.map(sendAll)).then(() => {
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
  });
`;

const sources = new Set<() => Post[]>();

/** Sends what `takeUnsent` gives when the process exits, unless the function that this returns was called. */
export function sendAtExit(takeUnsent: () => Post[]): () => void {
  if (sources.size === 0) process.on("exit", sendUnsent);
  sources.add(takeUnsent);
  return () => {
    sources.delete(takeUnsent);
    if (sources.size === 0) process.off("exit", sendUnsent);
  };
}

function sendUnsent(): void {
  try {
    const clients = [...sources].map((takeUnsent) => takeUnsent());
    if (clients.flat().length === 0) return;
    const done = new Int32Array(new SharedArrayBuffer(4));
    // Without the process's flags and NODE_OPTIONS, the worker loads none of the application's code.
    new Worker(WORKER_SOURCE, { eval: true, execArgv: [], env: {}, workerData: { clients, done } }).unref();
    Atomics.wait(done, 0, 0, EXIT_MS_MAX);
  } catch {
    // Where workers are forbidden the reports are lost, but the process keeps its exit code.
  }
}
