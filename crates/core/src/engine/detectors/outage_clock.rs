//! The arithmetic of one outage: what a failure adds to it, when it has lasted, and when it is over.

use faultgate_proto::journal::{EarlyFailures, Outage};

use crate::{
    Millis,
    engine::operations::Attempt,
    model::{
        names::{ConditionNumber, Scope},
        settings::Rules,
    },
    state::counts::MINUTE,
};

/// Failures are separate occasions if they are a twelfth of `notify_after` apart, so a blip is one however large.
const OCCASIONS_IN_NOTIFY_AFTER: u64 = 12;
/// After this many occasions an outage is established in its scope, and it takes as many elsewhere to widen it.
const ESTABLISHED: u32 = 3;
/// Counts of operations from this size up are halved now and then, so that the recent ones decide.
const HALVED_FROM: u64 = 16;
/// The minutes for which early failures are told apart. An outage usually pages in its third.
const EARLY_MINUTES_MAX: u64 = 16;

/// Widens the outage for a failure in `scope`. Returns false for a stray failure of another tenant, which
/// is left out: that tenant's successes would otherwise end an outage that is not theirs.
pub(super) fn takes_in(outage: &mut Outage, scope: Scope<&str>, now: Millis, rules: &Rules) -> bool {
    let shared = Scope::stored(&outage.scope).shared_with(scope).as_str().len();
    if shared == outage.scope.len() {
        return true;
    }
    if outage.occasions >= ESTABLISHED {
        if outage.occasions_elsewhere == 0 || is_new_occasion(outage.last_elsewhere, now, rules) {
            outage.occasions_elsewhere += 1;
            outage.last_elsewhere = now;
        }
        if outage.occasions_elsewhere < ESTABLISHED {
            return false;
        }
    }
    outage.scope.truncate(shared);
    outage.occasions_elsewhere = 0;
    true
}

/// `is_new` says that the operation has not failed with it before.
pub(super) fn count(outage: &mut Outage, attempt: &Attempt<'_>, is_new: bool, now: Millis, rules: &Rules) {
    if now >= outage.halved_at + rules.notify_after.0 / 4 && operations(outage) >= HALVED_FROM {
        outage.first_attempts /= 2;
        outage.last_attempts /= 2;
        outage.recovered /= 2;
        outage.halved_at = now;
    }
    outage.failures += 1;
    outage.first_attempts += u64::from(is_new && attempt.is_first());
    outage.last_attempts += u64::from(attempt.ends_as.is_some());
    outage.last_failed = now;
    outage.active_until = outage.active_until.max(attempt.active_until);
    outage.succeeded = false;
    if outage.occasions == 0 || is_new_occasion(outage.last_occasion, now, rules) {
        outage.occasions = outage.occasions.saturating_add(1);
        outage.last_occasion = now;
    }
}

/// Counts a failure that no incident was open for.
pub(super) fn count_early(outage: &mut Outage, scope: Scope<&str>, now: Millis) {
    let early = outage.early.get_or_insert_with(|| {
        Box::new(EarlyFailures {
            first_seen: now,
            scope: Some(scope.as_str().into()),
            ..EarlyFailures::default()
        })
    });
    early.last_seen = now;
    early.scope.take_if(|only| only != scope.as_str());
    let minute = (now / MINUTE).saturating_sub(early.first_seen / MINUTE);
    let minutes = minute.min(EARLY_MINUTES_MAX - 1) as usize + 1;
    early.by_minute.resize(minutes.max(early.by_minute.len()), 0);
    if let Some(failures) = early.by_minute.last_mut() {
        *failures += 1;
    }
}

/// A success in another tenant's scope says nothing about this outage, only that it has not spread there.
pub(super) fn heeds_success_in(outage: &mut Outage, scope: Scope<&str>) -> bool {
    let own = Scope::stored(&outage.scope);
    let overlaps = own.contains(scope) || scope.contains(own);
    if !overlaps {
        outage.occasions_elsewhere = 0;
    }
    overlaps
}

/// Whether three requests in four get through in the end.
pub(super) fn retries_are_enough(outage: &Outage) -> bool {
    outage.recovered.saturating_mul(4) >= operations(outage).saturating_mul(3)
}

/// Whether it is more than one request's trouble, so that its page outlasts their give-ups.
pub(super) fn has_several_operations(outage: &Outage) -> bool {
    operations(outage) >= 3 || outage.last_attempts >= 2
}

pub(super) fn has_lasted(outage: &Outage, now: Millis, rules: &Rules) -> bool {
    let has_enough_failures = rules.notify_failures > 0 && outage.occasions >= rules.notify_failures;
    has_enough_failures && now >= outage.first_failed + rules.notify_after.0
}

/// When it is over if no failure comes.
pub(super) fn due(outage: &Outage, rules: &Rules) -> Millis {
    match page_of(outage) {
        _ if outage.succeeded => outage.last_failed + rules.success_quiet.0,
        Some(_) => outage.active_until + rules.tier_b_quiet.0,
        // One long wait must not join stray failures that are hours apart.
        None => outage.last_failed + rules.tier_b_quiet.0,
    }
}

/// The condition that it pages with, which may have ended since.
pub(super) fn page_of(outage: &Outage) -> Option<ConditionNumber> {
    (outage.condition != 0).then_some(ConditionNumber(outage.condition))
}

/// Some producers report only last attempts, and some never say that an attempt was the last.
fn operations(outage: &Outage) -> u64 {
    outage.first_attempts.max(outage.last_attempts)
}

fn is_new_occasion(last: Millis, now: Millis, rules: &Rules) -> bool {
    now >= last + rules.notify_after.0 / OCCASIONS_IN_NOTIFY_AFTER
}
