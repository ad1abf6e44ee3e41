// Every word that the elements show. A page replaces any of them through an element's `strings`.

import { counted, figure, span, titleOf } from "./words.js";

/** @type {import("./types.js").Strings} */
export const ENGLISH = {
  title: titleOf,
  message: (_, userMessage) => userMessage,
  action: ({ label }) => label,
  duration: span,
  time: (date) => date.toLocaleString(),
  more: (count) => `${figure(count)} more`,

  blocks: "Blocked",
  moreBlocks: (count) => counted(count, "more block"),
  blockResetsIn: (duration) => `Resets in ${duration}`,

  outages: "Service trouble",
  failures: (count) => counted(count, "failure"),
  retryingIn: (duration) => `retrying in ${duration}`,
  retryingNow: "retrying now",
  limitResetsIn: (duration) => `resets in ${duration}`,
  attempt: (attempt, most) => (most ? `attempt ${attempt} of ${most}` : `attempt ${attempt}`),
  flapping: "comes and goes",
  mayRepeatWork: "a retry may repeat work",
  retryAll: "Retry all",
  dismiss: "Dismiss",

  dismissNote: (title) => `Dismiss ${title}`,
  times: (count) => `×${figure(count)}`,
  partsFailed: (failed, total) => `${failed} of ${total} failed.`,
  details: "Details",
  lastSeen: "Last seen",
  operation: "Operation",
  trace: "Trace",
  httpStatus: "HTTP status",
  parts: "Parts",

  askToRetry: "This may still be running, or partly done. A retry could do it twice.",
  retryAnyway: "Retry anyway",
  cancel: "Cancel",
  retryRequested: "Retry requested.",
  notSent: "That did not go through. Please try again in a moment.",
  notAllowed: "Your account is not allowed to do that.",
  sessionExpired: "Your session has expired. Please sign in again.",

  ok: "OK",
  degraded: "Degraded",
  recovering: "Recovering",
  throttled: "Throttled",
  paused: "Paused",
  blocked: "Blocked",
  connecting: "Connecting",
  unknown: "Unknown",
  resumesIn: (duration) => `resumes in ${duration}`,
  stale: "stale",
  behind: "behind",
  noAccess: "no access",
  outOfDate: "This status may be out of date.",
  showNote: "Show new problem",
  notifications: "Notifications",
  notifyMe: "Notify me of blocks and long outages",
  notificationsDenied: "The browser blocks notifications from this site",
};
