// Reports a failed attempt and its recovery.
import { randomUUID } from "node:crypto";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { jetstream } from "@nats-io/jetstream";
import { connect, headers } from "@nats-io/transport-node";
import { RecordBatch, connectGateway, metadata } from "./protos.js";

/** @import { Record } from "./generated/faultgate/v1/Record.js" */
/** @typedef {(target: string, service: string, records: Record[], id: string) => Promise<void>} Publish */

/** @type {Publish} */
async function overNats(url, service, records, id) {
  const connection = await connect({ servers: url });
  try {
    const options = { headers: headers(), msgID: `${service.replaceAll(":", "%3A")}:${id}` };
    options.headers.set("Content-Type", "application/protobuf");
    // Unlike a plain publish, this resolves only once the batch is stored.
    const subject = `faultgate.default.records.${service}`;
    await jetstream(connection).publish(subject, RecordBatch.serialize({ records }), options);
  } finally {
    await connection.close();
  }
}

/** @type {Publish} */
function overGrpc(address, service, records, id) {
  const gateway = connectGateway(address);
  return new Promise((resolve, reject) => {
    gateway.publish({ service, id, records }, metadata, { deadline: Date.now() + 5000 }, (error) => {
      gateway.close();
      return error ? reject(error) : resolve();
    });
  });
}

const [service, target] = process.argv.slice(2);
if (!service || !target) throw new Error("usage: producer.js SERVICE nats://HOST:PORT | HOST:PORT");
const publish = target.startsWith("nats://") ? overNats : overGrpc;
const operation = randomUUID();

const failure = {
  code: "UPSTREAM_TIMEOUT",
  message: "the bank took over 5 s",
  scope: "acme",
  correlationId: operation,
  retry: { attempt: 1, maxAttempts: 3, after: { nanos: 300e6 } },
};
const id = randomUUID();
await publish(target, service, [{ failure }], id);
// What to do when no answer comes: under the same id, it counts once.
await publish(target, service, [{ failure }], id);

await sleep(300);
// Without ids or a code, an outcome would end everything in the scope.
/** @type {Record} */
const recovery = { outcome: { kind: "OUTCOME_KIND_RECOVERED", scope: "acme", correlationIds: [operation] } };
await publish(target, service, [recovery], randomUUID());
