// Loads the protos when the program starts. `generated/` holds only their types, for tsc.
import process from "node:process";
import { URL, fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const definitions = loadSync("faultgate/v1/gateway.proto", {
  includeDirs: [fileURLToPath(new URL("../../../proto", import.meta.url))],
  enums: String,
  longs: Number,
  defaults: true,
});

/** @import { ProtoGrpcType } from "./generated/gateway.js" */
const protos = /** @type {ProtoGrpcType} */ (/** @type {unknown} */ (grpc.loadPackageDefinition(definitions)));

export const { RecordBatch } = protos.faultgate.v1;

/** For every call. A gateway without tokens ignores it. */
export const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${process.env.FAULTGATE_TOKEN ?? ""}`.trim());

/**
 * Without keepalive, a gateway that vanishes would leave a call open for ever.
 * @param {string} address HOST:PORT
 */
export function connectGateway(address) {
  const options = { "grpc.keepalive_time_ms": 10_000 };
  return new protos.faultgate.v1.GatewayService(address, grpc.credentials.createInsecure(), options);
}
