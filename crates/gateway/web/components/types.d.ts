// What a page sees of the elements, then the API's messages, and last the types that only these scripts use.

/** Any of the four elements. */
export interface FaultgateElement extends HTMLElement {
  /** A JWT from your backend. An empty one signs out. */
  token: string;
  /** Replaces any of the words that it shows. */
  strings: Partial<Strings> | undefined;
}

/** The `detail` of `faultgate-action`. */
export interface ActionDetail {
  /** The action's kind by its short name, such as `retry`. */
  kind: string;
  action: Action;
  condition: Condition;
  correlationIds: string[];
  /** Set it to relay what the user picked. */
  value: string;
}

/** The `detail` of `faultgate-refused`. */
export interface RefusedDetail {
  /** The HTTP status. 401 asks for a fresh token. */
  status: number;
  /** For developers. */
  message: string;
}

export interface FaultgateEventMap {
  "faultgate-action": CustomEvent<ActionDetail>;
  "faultgate-refused": CustomEvent<RefusedDetail>;
}

/** Every word that the elements show. A `duration` is the text that `duration()` gave. */
export interface Strings {
  /** These three come from the producer or the catalog. Translate them by `condition.code` and `action.kind`. */
  title: (condition: Condition) => string;
  message: (condition: Condition, userMessage: string) => string;
  action: (action: Action) => string;
  duration: (milliseconds: number) => string;
  time: (date: Date) => string;
  more: (count: number) => string;

  // The anchor.
  blocks: string;
  moreBlocks: (count: number) => string;
  blockResetsIn: (duration: string) => string;

  // The banner.
  outages: string;
  failures: (count: number) => string;
  retryingIn: (duration: string) => string;
  retryingNow: string;
  limitResetsIn: (duration: string) => string;
  attempt: (attempt: number, most?: number) => string;
  flapping: string;
  mayRepeatWork: string;
  retryAll: string;
  dismiss: string;

  // Notes.
  dismissNote: (title: string) => string;
  times: (count: number) => string;
  partsFailed: (failed: number, total: number) => string;
  details: string;
  lastSeen: string;
  operation: string;
  trace: string;
  httpStatus: string;
  parts: string;

  // After a click.
  askToRetry: string;
  retryAnyway: string;
  cancel: string;
  retryRequested: string;
  notSent: string;
  notAllowed: string;
  sessionExpired: string;

  // The status.
  ok: string;
  degraded: string;
  recovering: string;
  throttled: string;
  paused: string;
  blocked: string;
  connecting: string;
  unknown: string;
  resumesIn: (duration: string) => string;
  stale: string;
  behind: string;
  noAccess: string;
  outOfDate: string;
  showNote: string;
  notifications: string;
  notifyMe: string;
  notificationsDenied: string;
}

// The API's messages in proto3 JSON, as far as these pages read them. Counts are strings, and zeros are left out.

export interface Action {
  id: string;
  kind: string;
  label: string;
  url?: string;
  shortcut?: string;
}

export interface Failure {
  dependency?: string;
  environment?: string;
  title?: string;
  message?: string;
  userMessage?: string;
  detail?: string;
  correlationId?: string;
  traceId?: string;
  httpStatus?: number;
  attributes?: Record<string, string>;
  warning?: boolean;
  retryable?: boolean;
  fallback?: { component?: string; name?: string };
  parts?: { failed?: number; total?: number; names?: string[] };
  partialOutput?: boolean;
  mayStillBeRunning?: boolean;
}

export interface FailedOperation {
  correlationId: string;
  userMessage?: string;
  unsafeToRetry?: boolean;
  failedAt?: string;
}

export interface Condition {
  id: string;
  service: string;
  scope?: string;
  /** Left out if it is not known, or if the token may not see it. */
  dependency?: string;
  environment?: string;
  category: string;
  code: string;
  tier: string;
  loudness: string;
  standing?: boolean;
  total?: string;
  sample?: Failure;
  actions?: Action[];
  firstSeen: string;
  lastSeen: string;
  retryAt?: string;
  resetAt?: string;
  attempt?: number;
  maxAttempts?: number;
  autoRetry?: boolean;
  operations?: FailedOperation[];
  status?: string;
  folded?: boolean;
  flapping?: boolean;
  hold?: boolean;
  endedAt?: string;
  endReason?: string;
}

export interface Notice {
  kind: string;
  count?: string;
  condition: Condition;
  correlationIds?: string[];
}

export interface Kind {
  service: string;
  scope?: string;
  /** Left out if it is not known, or if the token may not see it. */
  dependency?: string;
  environment?: string;
  category: string;
  code: string;
  tier: string;
}

export interface Status {
  level: string;
  conditionId?: string;
  resumeAt?: string;
}

export interface Update {
  notices?: Notice[];
  suppressed?: (Kind & { count: string; loudness: string })[];
  actions?: (Kind & { id: string; actionId: string })[];
  status?: Status;
}

export interface Trouble {
  kind: string;
  message?: string;
}

export interface Heartbeat {
  stale?: boolean;
  behind?: boolean;
  troubles?: Trouble[];
}

export interface FeedEvent {
  cursor?: string;
  time: string;
  snapshot?: { conditions?: Condition[]; last?: boolean; status?: Status };
  update?: Update;
  heartbeat?: Heartbeat;
  gap?: { reason: string; message?: string };
}

export interface Lane {
  name: string;
  owner?: string;
  lag?: string;
  ready?: boolean;
  totals?: { failures?: string; recovered?: string; gaveUp?: string; abandoned?: string };
  troubles?: Trouble[];
}

export interface Gateway {
  version: string;
  bus: string;
  lanes: Lane[];
}

export interface Suggestion {
  text: string;
  applied?: number;
  worked?: number;
}

export interface Report {
  whatFailed?: {
    service?: string;
    scope?: string;
    dependency?: string;
    environment?: string;
    work?: { stage?: string; iteration?: number; goal?: string; issue?: string };
    message?: string;
    log?: string[];
  };
  why?: { category: string; code: string; kind: string; tier: string; title?: string; likelyCause?: string };
  pastIssues?: { code: string; message?: string; count?: string; lastSeen: string; fix?: Suggestion }[];
  suggestions?: Suggestion[];
}

export interface Caller {
  rights?: string[];
  scope?: string;
}

// Only these scripts use the rest.

/** A condition that does not stand. `failed` is its `operations`, or else those that the page has seen. */
export type Recent = Condition & { failed: FailedOperation[] };

/** What a choice is about. */
export interface Subject {
  condition: Condition;
  operation?: string;
  /** The name under which it is hidden once dismissed. A later failure has another. */
  mark?: string;
  /** Dismissing it only hides it in this tab. */
  staysLocal?: boolean;
}

export interface Note extends Subject {
  /** Names it for as long as it shows. */
  place: string;
  mark: string;
  /** The page's element that it belongs to, if any. */
  target?: Element;
  userMessage: string;
  time: string;
}

/** Which feed to read, and as whom. */
export interface Source {
  gateway: string;
  token: string;
  lane: string;
  service: string;
  /** Null takes every scope that the token allows. */
  scope: string | null;
  environment: string;
  minLoudness: string;
}

export interface View {
  tag: string;
  props: Record<string, unknown>;
  children: Child[];
}

export type Child = View | string | false | 0 | null | undefined | Child[];
