// Waiting. Only a wait that the caller awaits may keep the process alive.

import { setTimeout as sleep } from "node:timers/promises";

/** Node fires a timer at once if its delay does not fit in 31 bits. */
export const WAIT_MS_MAX = 24 * 60 * 60 * 1000;

/** The wait after so many failures. It doubles from `firstMs` to `longestMs`, and jitter adds up to as much again. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 + Math.random());
}

/** The pause before the gateway is tried again. */
export function pauseAfter(failures: number): Promise<void> {
  return sleep(backoffMs(failures, 100, 2000), undefined, { ref: false });
}

/** What `promise` gives, or `undefined` if that takes too long. The process stays alive meanwhile. */
export async function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  let timer;
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.min(ms, WAIT_MS_MAX));
  });
  try {
    return await Promise.race([promise, deadline]);
  } finally {
    clearTimeout(timer);
  }
}
