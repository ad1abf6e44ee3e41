//! When a failure says that work may go on.

use faultgate_proto::{journal::Timing, v1::Tier};

use crate::{Millis, ingest::FailureView, triage::Verdict};

/// A wait beyond a month is cut short, so that nothing stands for ever on a producer's word.
pub(super) const WAIT_MAX: Millis = 31 * 86_400_000;

pub(crate) fn of(failure: &FailureView<'_>, verdict: &Verdict<'_>, tier: Tier, now: Millis) -> Timing {
    let retry = failure.retry.unwrap_or_default();
    let from_now = |wait: Millis| now + wait.min(WAIT_MAX);

    let stated_reset = retry.reset_at.map(|time| time.millis()).filter(|&time| time != 0);
    let stated_wait = retry.after.map(|after| after.millis());
    let wait_for_reset = match tier {
        _ if verdict.throttled => stated_wait.max(verdict.wait),
        Tier::A => verdict.wait,
        _ => None,
    };
    let reset_at = stated_reset.or(wait_for_reset.map(from_now));
    // A block has a longest life of its own, and a rate limit has only this.
    let reset_at = reset_at.map(|at| if verdict.throttled { at.min(now + WAIT_MAX) } else { at });

    let unsafe_to_retry = failure.partial_output || failure.may_still_be_running;
    let auto_retry = verdict.retryable && !failure.is_last_attempt() && !unsafe_to_retry;
    let until_reset = reset_at.map(|at| at.saturating_sub(now));
    let wait = stated_wait.or(verdict.wait).or(until_reset);
    Timing {
        attempt: retry.attempt,
        max_attempts: retry.max_attempts,
        retry_at: wait.filter(|_| auto_retry).map_or(0, from_now),
        reset_at: reset_at.unwrap_or(0),
        auto_retry,
        throttled: verdict.throttled,
    }
}

/// The timing of a condition after a failure. A time to resume that is still ahead never moves earlier.
pub(crate) fn merged(earlier: Timing, mut latest: Timing, now: Millis) -> Timing {
    if earlier.reset_at > now {
        latest.throttled |= earlier.throttled;
        latest.reset_at = latest.reset_at.max(earlier.reset_at);
    }
    if earlier.retry_at > now && latest.auto_retry {
        latest.retry_at = latest.retry_at.max(earlier.retry_at);
    }
    latest
}

/// When an upstream rate limit lifts, if that is still ahead.
pub(crate) fn throttled_until(timing: Option<Timing>, now: Millis) -> Option<Millis> {
    timing
        .filter(|timing| timing.throttled && timing.reset_at > now)
        .map(|timing| timing.reset_at)
}
