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
  fallback?: { component?: string; name?: string };
  parts?: { failed?: number; total?: number; names?: string[] };
  partialOutput?: boolean;
  mayStillBeRunning?: boolean;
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
