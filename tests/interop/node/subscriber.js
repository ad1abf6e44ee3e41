// Follows the feed across reconnects, and keeps the standing conditions.
import console from "node:console";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import grpc from "@grpc/grpc-js";
import { connectGateway, metadata } from "./protos.js";

/** @import { Condition__Output as Condition } from "./generated/faultgate/v1/Condition.js" */
/** @import { Notice__Output as Notice } from "./generated/faultgate/v1/Notice.js" */
/** @import { SubscribeResponse__Output as Response } from "./generated/faultgate/v1/SubscribeResponse.js" */

// Waiting cures anything else.
const REFUSALS = ["INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "UNAUTHENTICATED", "UNIMPLEMENTED"];

/** @type {Map<string, Condition>} */
let standing = new Map();
let cursor = "";

/** @param {Notice} notice */
function apply({ kind, count, condition }) {
  if (!condition) return;
  if (condition.standing && kind !== "NOTICE_KIND_ENDED") standing.set(condition.id, condition);
  else standing.delete(condition.id);
  console.log(kind, condition.service, condition.code, condition.tier, `count=${count} standing=${standing.size}`);
}

/** @param {AsyncIterable<Response>} responses */
async function follow(responses) {
  /** @type {Condition[]} */
  let chunks = [];
  for await (const { snapshot, gap, update, cursor: next } of responses) {
    cursor = next || cursor;
    chunks.push(...(snapshot?.conditions ?? []));
    if (snapshot?.last) {
      standing = new Map(chunks.splice(0).map((condition) => [condition.id, condition]));
      console.log(`snapshot standing=${standing.size}`);
    }
    if (gap) {
      chunks = [];
      console.log(`gap ${gap.message}`);
    }
    update?.notices.forEach(apply);
  }
}

const [address] = process.argv.slice(2);
if (!address) throw new Error("usage: subscriber.js HOST:PORT");
const gateway = connectGateway(address);
for (;;) {
  await follow(gateway.subscribe({ cursor }, metadata)).catch((/** @type {grpc.ServiceError} */ error) => {
    if (error.code === undefined || REFUSALS.includes(grpc.status[error.code])) throw error;
    console.error(`reconnecting: ${error.details}`);
  });
  await sleep(500 + Math.random() * 500);
}
