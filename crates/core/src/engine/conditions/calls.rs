//! What calls to a dependency show of a condition that stands on it.
//!
//! Both sides of a ratio come from calls, and neither from failures: those arrive at once, and successes late.

use faultgate_proto::journal::{CallCounts, CallEvidence, ConditionKind};

use super::{lifecycle, timing};
use crate::{
    Millis,
    model::{names::Scope, settings::Rules},
    state::Entry,
};

/// Failing is rare if fewer than one call in this many fails. It takes as many calls to tell.
const RARE: u64 = 100;

/// A `Calls` record, tidied as failures are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calls<'a> {
    pub service: &'a str,
    pub scope: Scope<&'a str>,
    pub environment: &'a str,
    pub dependency: &'a str,
    pub counts: CallCounts,
}

/// What calls show of one condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shown {
    /// Hardly a call has failed since it opened, so it never was an outage. It ends at this time.
    NeverDown(Millis),
    /// Calls work. It ends at this time, unless it fails again.
    Working(Millis),
    Failing,
}

pub(crate) fn add(sum: Option<CallCounts>, counts: CallCounts) -> CallCounts {
    let sum = sum.unwrap_or_default();
    CallCounts {
        ok: sum.ok.saturating_add(counts.ok),
        failed: sum.failed.saturating_add(counts.failed),
    }
}

pub(crate) fn fail_rarely(counts: CallCounts) -> bool {
    let all = counts.ok.saturating_add(counts.failed);
    all >= RARE && counts.failed.saturating_mul(RARE) < all
}

/// Whether the calls since a tier B opened show that it never was an outage.
pub(crate) fn was_never_down(entry: &Entry) -> bool {
    let all = entry.progress.calls.and_then(|calls| calls.all);
    entry.description.kind() == ConditionKind::Outage && all.is_some_and(fail_rarely)
}

/// The condition's evidence with `counts` added, and what it shows. At least one count is not zero.
pub(super) fn weigh(entry: &Entry, counts: CallCounts, now: Millis, rules: &Rules) -> (CallEvidence, Shown) {
    let Entry { description, progress } = entry;
    let mut evidence = progress.calls.unwrap_or(CallEvidence {
        recent_since: now,
        ..CallEvidence::default()
    });
    let all = add(evidence.all, counts);
    let recent = add(evidence.recent, counts);
    evidence.all = Some(all);
    evidence.recent = Some(recent);
    if counts.failed > 0 {
        evidence.failed_at = now;
    }
    let recent_is_complete = now >= evidence.recent_since + rules.success_quiet.0;
    if recent_is_complete {
        evidence.recent = None;
        evidence.recent_since = now;
    }

    // Calls that a rate limit refused count as neither, so no ratio says anything about them.
    let ratio_counts =
        description.kind() == ConditionKind::Outage && timing::throttled_until(progress.timing, now).is_none();
    let flap_quiet = lifecycle::flap_quiet(entry, rules);
    let shown = if ratio_counts && fail_rarely(all) {
        // The first calls after an outage begins are mostly the successes from just before it.
        Shown::NeverDown(description.first_seen + rules.success_quiet.0 / 5)
    } else if ratio_counts && recent_is_complete && fail_rarely(recent) {
        Shown::Working(progress.last_seen + flap_quiet)
    } else if counts.failed == 0 {
        // Nothing fails while calls are held, so that time is no sign that the flapping is over.
        let released_at = if description.flapping { progress.released_at } else { 0 };
        let quiet_since = progress.last_seen.max(evidence.failed_at).max(released_at);
        Shown::Working(quiet_since + flap_quiet.max(rules.success_quiet.0))
    } else {
        Shown::Failing
    };
    evidence.show_recovery = shown != Shown::Failing;
    (evidence, shown)
}
