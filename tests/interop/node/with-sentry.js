// Fails twice under Sentry's SDK, which SENTRY_DSN alone points at a gateway. Usage: node with-sentry.js CLOSED_PORT

import process from "node:process";
import * as Sentry from "@sentry/node";

Sentry.init();
Sentry.setTag("faultgate.scope", "acme");

await globalThis.fetch(`http://127.0.0.1:${process.argv[2]}/stock`).catch((error) => Sentry.captureException(error));

try {
  JSON.parse("{}").order.total++;
} catch (error) {
  // Past 32 KiB this SDK compresses.
  Sentry.captureException(error, { extra: { padding: Array(500).fill("x".repeat(100)) } });
}
await Sentry.close();
