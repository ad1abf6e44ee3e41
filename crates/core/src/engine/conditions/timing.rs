//! When a failure says that work may go on.

use faultgate_proto::{journal::Timing, v1::Tier};

use crate::{Millis, ingest::FailureView, triage::Verdict};

/// A wait beyond a month is cut short, so that nothing stands for ever on a producer's word.
const WAIT_MAX: Millis = 31 * 86_400_000;

pub(crate) fn of(failure: &FailureView<'_>, verdict: &Verdict<'_>, tier: Tier, now: Millis) -> Timing {
    let retry = failure.retry.unwrap_or_default();
    let from_now = |wait: Millis| now + wait.min(WAIT_MAX);

    let stated_reset = retry.reset_at.map(|time| time.millis()).filter(|&time| time != 0);
    let wait_is_for_a_reset = tier == Tier::A || verdict.throttled;
    let reset_at = stated_reset.or(verdict.wait.filter(|_| wait_is_for_a_reset).map(from_now));

    let unsafe_to_retry = failure.partial_output || failure.may_still_be_running;
    let auto_retry = verdict.retryable && !failure.is_last_attempt() && !unsafe_to_retry;
    let until_reset = reset_at.map(|at| at.saturating_sub(now));
    let wait = retry.after.map(|after| after.millis()).or(verdict.wait).or(until_reset);
    Timing {
        attempt: retry.attempt,
        max_attempts: retry.max_attempts,
        retry_at: wait.filter(|_| auto_retry).map_or(0, from_now),
        reset_at: reset_at.unwrap_or(0),
        auto_retry,
        throttled: verdict.throttled,
    }
}

/// The timing of a condition after a failure. A limit that has yet to lift still holds if the failure names none.
pub(super) fn merged(earlier: Timing, mut latest: Timing, now: Millis) -> Timing {
    if earlier.reset_at > now {
        latest.throttled |= earlier.throttled;
        if latest.reset_at == 0 {
            latest.reset_at = earlier.reset_at;
        }
    }
    latest
}
