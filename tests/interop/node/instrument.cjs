// Instruments a service from outside, as set by the OTEL_ variables. Usage: node --require ./instrument.cjs SERVICE

const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { IORedisInstrumentation } = require("@opentelemetry/instrumentation-ioredis");
const { NodeSDK } = require("@opentelemetry/sdk-node");

new NodeSDK({ instrumentations: [new HttpInstrumentation(), new IORedisInstrumentation()] }).start();
