export { Client, type ClientOptions, type Heartbeat } from "./client.js";
export type { FallbackChain, FallbackOptions, Served } from "./fallback.js";
export { Held } from "./guard/held.js";
export type { Action, Condition, Failure, Notice, Outcome, RelayedAction, Target } from "./messages.js";
export type { Operation } from "./operation.js";
export type { Stats } from "./outbox.js";
export type { RetryOptions } from "./retry.js";
export type { Status, SubscribeOptions, Subscriber } from "./subscriber.js";
