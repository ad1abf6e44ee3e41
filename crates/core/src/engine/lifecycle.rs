//! How a condition lives and ends, as pure functions of the condition, the cause and the rules.

use faultgate_proto::{
    journal::Nature,
    v1::{EndReason, Loudness, OutcomeKind, StatusLevel, Tier},
};

use crate::{Millis, settings::Rules, state::Entry};

/// What the passing of time does to a condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Transition {
    /// Its repeats have gathered for long enough.
    Repeat,
    /// Tier B has failed for so long that someone should look.
    Escalate,
    End(EndReason),
}

pub(super) fn nature(tier: Tier, warning: bool, fallback: bool) -> Nature {
    match tier {
        _ if fallback => Nature::Degraded,
        _ if warning => Nature::Passing,
        Tier::A => Nature::Block,
        Tier::B => Nature::Outage,
        _ => Nature::Passing,
    }
}

pub(super) fn loudness(nature: Nature, silent: bool) -> Loudness {
    match nature {
        Nature::Block => Loudness::Notify,
        _ if silent => Loudness::Silent,
        Nature::Passing => Loudness::Inline,
        _ => Loudness::Status,
    }
}

pub(super) fn status(nature: Nature, throttled: bool) -> StatusLevel {
    match nature {
        Nature::Passing | Nature::Unspecified => StatusLevel::Ok,
        Nature::Degraded => StatusLevel::Degraded,
        Nature::Outage if throttled => StatusLevel::Throttled,
        Nature::Outage | Nature::Silence => StatusLevel::Recovering,
        Nature::Pause => StatusLevel::Paused,
        Nature::Block => StatusLevel::Blocked,
    }
}

/// How an outcome ends a condition that has no failing operation left, if it does.
pub(super) fn on_outcome(nature: Nature, kind: OutcomeKind) -> Option<EndReason> {
    match (kind, nature) {
        (OutcomeKind::Recovered, _) => Some(EndReason::Recovered),
        (OutcomeKind::Closed, _) => Some(EndReason::Closed),
        (OutcomeKind::Reconnected, Nature::Outage) => Some(EndReason::Reconnected),
        (OutcomeKind::GaveUp, Nature::Outage) => Some(EndReason::GaveUp),
        (OutcomeKind::Interrupted, Nature::Outage) => Some(EndReason::Interrupted),
        _ => None,
    }
}

/// What happens next if no more input comes, and when. `queued` says that a notice is on its way.
pub(super) fn next(entry: &Entry, queued: bool, rules: &Rules) -> (Millis, Transition) {
    let Entry { head, progress } = entry;
    let active_until = progress.last_seen.max(progress.timing.map_or(0, |timing| timing.retry_at));
    let (end, reason) = end(entry, active_until, rules);
    let mut next = (end, Transition::End(reason));

    let repeat = progress.noticed_at + rules.repeat_window.0;
    if progress.held > 0 && !queued && repeat < next.0 {
        next = (repeat, Transition::Repeat);
    }

    // A blip that nobody reported an end for is not "still failing": that takes a sign of it.
    let escalate = head.first_seen + rules.notify_after.0;
    let still_failing = match head.nature() {
        Nature::Outage => active_until >= escalate,
        nature => nature == Nature::Silence,
    };
    if still_failing && progress.ending == 0 && head.loudness() == Loudness::Status && escalate < next.0 {
        next = (escalate, Transition::Escalate);
    }
    next
}

fn end(Entry { head, progress }: &Entry, active_until: Millis, rules: &Rules) -> (Millis, EndReason) {
    if progress.ending != 0 {
        return (progress.ending_since + rules.storm_quiet.0, progress.ending());
    }
    let reset_at = match progress.timing.map_or(0, |timing| timing.reset_at) {
        // Failures that outlast their reset stay one condition, rather than each opening its own.
        past if (1..=progress.last_seen).contains(&past) => progress.last_seen + rules.repeat_window.0,
        reset_at => reset_at,
    };
    let resets = (1..=active_until + rules.tier_a_quiet.0).contains(&reset_at);
    let quiet = match head.nature() {
        Nature::Block if head.folded => rules.tier_c_quiet,
        _ if head.folded => rules.storm_quiet,
        Nature::Pause if reset_at != 0 => return (reset_at, EndReason::Reset),
        Nature::Block | Nature::Degraded if resets => return (reset_at, EndReason::Reset),
        Nature::Degraded if reset_at != 0 => rules.tier_a_quiet,
        Nature::Block => rules.tier_a_quiet,
        Nature::Outage => rules.tier_b_quiet,
        _ => rules.tier_c_quiet,
    };
    (active_until + quiet.0, EndReason::Expired)
}
