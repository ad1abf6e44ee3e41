//! How a condition lives and ends, as pure functions of the condition, the cause and the rules.

use faultgate_proto::{
    journal::ConditionKind,
    v1::{EndReason, Loudness, OutcomeKind, StatusLevel, Tier},
};

use super::timing::WAIT_MAX;
use crate::{Millis, model::settings::Rules, state::Entry};

/// A fold weighs on every scope below it, so one failure's wait keeps it standing for no longer than this.
const FOLD_WAIT_MAX: Millis = 86_400_000;
/// A block's `reset_at` must move by this much to be news, since a wait read from text drifts.
const RESET_DRIFT: Millis = 60_000;

/// What the passing of time does to a condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Transition {
    /// An operation has been retrying, a circuit open or a producer silent for so long that someone should look.
    Escalate,
    /// A rate limit has lifted, so calls need not be held any more.
    Release,
    End(EndReason),
}

pub(crate) fn kind(tier: Tier, warning: bool, fallback: bool) -> ConditionKind {
    match tier {
        _ if fallback => ConditionKind::Degraded,
        _ if warning => ConditionKind::Passing,
        Tier::A => ConditionKind::Block,
        Tier::B => ConditionKind::Outage,
        _ => ConditionKind::Passing,
    }
}

pub(crate) fn loudness(kind: ConditionKind, silent: bool) -> Loudness {
    match kind {
        ConditionKind::Block | ConditionKind::Surge => Loudness::Notify,
        _ if silent => Loudness::Silent,
        ConditionKind::Passing => Loudness::Inline,
        _ => Loudness::Status,
    }
}

pub(crate) fn status(kind: ConditionKind, throttled: bool) -> StatusLevel {
    match kind {
        ConditionKind::Passing | ConditionKind::Surge | ConditionKind::Unspecified => StatusLevel::Ok,
        ConditionKind::Degraded => StatusLevel::Degraded,
        ConditionKind::Outage if throttled => StatusLevel::Throttled,
        ConditionKind::Outage | ConditionKind::Silence | ConditionKind::Circuit => StatusLevel::Recovering,
        ConditionKind::Pause => StatusLevel::Paused,
        ConditionKind::Block => StatusLevel::Blocked,
    }
}

/// The status that a condition's next notice gives it. That of tier B follows its latest failure.
pub(crate) fn next_status(Entry { description, progress }: &Entry) -> StatusLevel {
    if description.kind() == ConditionKind::Outage && progress.pending > 0 {
        status(ConditionKind::Outage, progress.timing.unwrap_or_default().throttled)
    } else {
        description.status()
    }
}

/// Whether subscribers should be told of a condition's new `reset_at`.
pub(crate) fn reset_moved(entry: &Entry) -> bool {
    let told = entry.description.timing.unwrap_or_default().reset_at;
    let latest = entry.progress.timing.unwrap_or_default().reset_at;
    told.abs_diff(latest) > RESET_DRIFT
}

/// Whether the failures since a condition's last notice have changed it, and not just repeated it.
pub(crate) fn has_news(entry: &Entry) -> bool {
    next_status(entry) != entry.description.status()
        || (entry.description.kind() == ConditionKind::Block && reset_moved(entry))
}

/// How an outcome ends a condition that has no failing operation left, if it does.
pub(crate) fn on_outcome(kind: ConditionKind, outcome: OutcomeKind) -> Option<EndReason> {
    match (outcome, kind) {
        // Other requests working says nothing about how often one error occurs.
        (OutcomeKind::Recovered, ConditionKind::Surge) => None,
        (OutcomeKind::Recovered, _) | (OutcomeKind::FellBack, ConditionKind::Outage) => Some(EndReason::Recovered),
        (OutcomeKind::Closed, _) => Some(EndReason::Closed),
        (OutcomeKind::Reconnected, ConditionKind::Outage) => Some(EndReason::Reconnected),
        (OutcomeKind::GaveUp, ConditionKind::Outage) => Some(EndReason::GaveUp),
        (OutcomeKind::Interrupted, ConditionKind::Outage) => Some(EndReason::Interrupted),
        _ => None,
    }
}

/// What a condition is waiting for, which decides the outcomes that can still change it.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(super) enum Awaiting {
    AnOutcome,
    /// Its operations have given up on a rate limit, and only a success ends it sooner.
    TheLimitToLift,
    /// It is flapping and has recovered, or is a surge. Another recovery changes nothing.
    Quiet,
}

impl Awaiting {
    pub(super) const ALL: [Self; 3] = [Self::AnOutcome, Self::TheLimitToLift, Self::Quiet];

    pub(super) fn of(Entry { description, progress }: &Entry) -> Self {
        match progress.ending() {
            _ if description.kind() == ConditionKind::Surge => Self::Quiet,
            EndReason::Unspecified => Self::AnOutcome,
            EndReason::Reset => Self::TheLimitToLift,
            _ if description.flapping => Self::Quiet,
            _ => Self::AnOutcome,
        }
    }

    pub(super) fn is_changed_by(self, outcome: OutcomeKind) -> bool {
        use OutcomeKind::{Closed, FellBack, GaveUp, Reconnected, Recovered};
        match self {
            Self::AnOutcome => true,
            Self::TheLimitToLift => matches!(outcome, Recovered | Reconnected | Closed),
            Self::Quiet => matches!(outcome, GaveUp | FellBack | Closed),
        }
    }
}

/// The quiet that a flapping condition needs after it came back from a quiet of `gap`.
/// It doubles until a gap twice as long would not end the condition.
pub(crate) fn grown_quiet(quiet: Millis, gap: Millis, rules: &Rules) -> Millis {
    let mut quiet = quiet.max(rules.storm_quiet.0);
    while quiet < gap.saturating_mul(2) {
        quiet = quiet.saturating_mul(2);
    }
    quiet.min(rules.flap_quiet_max.max(rules.storm_quiet).0)
}

/// The quiet that a condition needs before a recovery ends it: none, unless it is flapping.
pub(crate) fn flap_quiet(Entry { description, progress }: &Entry, rules: &Rules) -> Millis {
    if description.flapping {
        progress.flap_quiet.max(rules.storm_quiet.0)
    } else {
        0
    }
}

/// What happens next if no more input comes, and when.
pub(crate) fn next(entry: &Entry, rules: &Rules) -> (Millis, Transition) {
    let (due, transition) = escalation_or_end(entry, rules);
    match hold_lapses_at(entry) {
        Some(lapses_at) if lapses_at < due => (lapses_at, Transition::Release),
        _ => (due, transition),
    }
}

/// When the hold of a rate limit is over. The condition may stand for longer.
fn hold_lapses_at(Entry { description, progress }: &Entry) -> Option<Millis> {
    let is_throttle = description.hold && description.kind() == ConditionKind::Outage;
    is_throttle.then(|| progress.timing.unwrap_or_default().reset_at)
}

/// Its next transition, leaving its hold aside.
pub(super) fn escalation_or_end(entry: &Entry, rules: &Rules) -> (Millis, Transition) {
    let Entry { description, progress } = entry;
    let (end_at, reason) = end(entry, rules);
    let escalate_at = match description.kind() {
        ConditionKind::Outage | ConditionKind::Circuit if progress.overdue_at != 0 => progress.overdue_at,
        ConditionKind::Silence => description.first_seen + rules.notify_after.0,
        _ => Millis::MAX,
    };
    if progress.ending == 0 && description.loudness() == Loudness::Status && escalate_at < end_at {
        (escalate_at, Transition::Escalate)
    } else {
        (end_at, Transition::End(reason))
    }
}

/// When it last failed, or when it may next be tried if that is later.
fn active_until(Entry { description, progress }: &Entry) -> Millis {
    let timing = progress.timing.unwrap_or_default();
    let limit_lifts_at = if timing.throttled && description.kind() == ConditionKind::Outage {
        timing.reset_at
    } else {
        0
    };
    let wait_max = if description.folded { FOLD_WAIT_MAX } else { WAIT_MAX };
    timing
        .retry_at
        .max(limit_lifts_at)
        .clamp(progress.last_seen, progress.last_seen + wait_max)
}

fn end(entry: &Entry, rules: &Rules) -> (Millis, EndReason) {
    let Entry { description, progress } = entry;
    if progress.ending != 0 {
        // Format 1 stored only when the wait began.
        let ends_at = if progress.ends_at == 0 {
            progress.ending_since + rules.storm_quiet.0
        } else {
            progress.ends_at
        };
        return (ends_at, progress.ending());
    }
    let reset_at = match progress.timing.unwrap_or_default().reset_at {
        // Failures that outlast their reset stay one condition, rather than each opening its own.
        past if (1..=progress.last_seen).contains(&past) => progress.last_seen + rules.repeat_window.0,
        reset_at => reset_at,
    };
    let resets = (1..=active_until(entry) + rules.tier_a_quiet.0).contains(&reset_at);
    let quiet = match description.kind() {
        ConditionKind::Block | ConditionKind::Silence if description.folded => rules.tier_c_quiet,
        ConditionKind::Outage if description.loudness() == Loudness::Notify => rules.tier_b_quiet,
        _ if description.folded => rules.storm_quiet,
        ConditionKind::Pause if reset_at != 0 => return (reset_at, EndReason::Reset),
        ConditionKind::Block | ConditionKind::Degraded if resets => return (reset_at, EndReason::Reset),
        ConditionKind::Degraded if reset_at != 0 => rules.tier_a_quiet,
        ConditionKind::Block => rules.tier_a_quiet,
        ConditionKind::Outage | ConditionKind::Circuit => rules.tier_b_quiet,
        _ => rules.tier_c_quiet,
    };
    (active_until(entry) + quiet.0, EndReason::Expired)
}
