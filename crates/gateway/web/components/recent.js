// Conditions that do not stand, which are tier C and warnings, and the operations that failed in each.

import { call, filterOf } from "./link.js";

/** @import { Condition, FailedOperation, Recent, Source } from "./types.js" */

/** When full, the one that has been quiet longest goes. */
export const RECENT_MAX = 200;
const OPERATIONS_MAX = 50;
/** A page holds about 1 MiB, and a lane 16 MiB by default. */
const PAGES_MAX = 32;

/**
 * The gateway keeps the operations of a scope. Without a scope, and in a storm, the page has only those that it saw.
 * @param {Condition} condition
 * @param {Recent | undefined} earlier
 * @param {string[]} [correlationIds] Those of its notice.
 * @returns {Recent}
 */
export function withOperations(condition, earlier, correlationIds = []) {
  if (condition.operations?.length) return { ...condition, failed: condition.operations };
  const seen = earlier && !earlier.operations?.length ? earlier.failed : [];
  /** @type {Map<string, FailedOperation>} */
  const failed = new Map(seen.map((operation) => [operation.correlationId, operation]));
  for (const correlationId of correlationIds) failed.set(correlationId, { correlationId });
  const { correlationId, userMessage } = condition.sample ?? {};
  if (correlationId) failed.set(correlationId, { correlationId, userMessage });
  return { ...condition, failed: [...failed.values()].slice(-OPERATIONS_MAX) };
}

/** @type {(source: Source) => Promise<Condition[]>} */
export async function listRecent(source) {
  /** @type {Condition[]} */
  let latest = [];
  const query = { ...filterOf(source), include_recent: "true", page_size: "1000", page_token: "" };
  for (let pages = 0; pages < PAGES_MAX; pages++) {
    /** @type {{conditions?: Condition[], nextPageToken?: string}} */
    const { conditions = [], nextPageToken } = await call(source, "conditions", { query });
    latest = [...latest, ...conditions.filter((condition) => !condition.standing)]
      .sort((one, other) => Date.parse(one.lastSeen) - Date.parse(other.lastSeen))
      .slice(-RECENT_MAX);
    if (!nextPageToken) break;
    query.page_token = nextPageToken;
  }
  return latest;
}
