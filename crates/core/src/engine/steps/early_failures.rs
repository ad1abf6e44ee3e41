//! Last attempts that failed before their outage had an incident are added to it once it has one.

use faultgate_proto::{
    journal::{EarlyFailures, HitKind},
    v1::Tier,
};

use crate::{
    Millis,
    engine::{
        Engine,
        conditions::Key,
        incidents::{Cause, Count, ShareId},
    },
    model::names::ConditionNumber,
    state::{
        Entry,
        counts::{MINUTE, minute_of},
    },
};

impl Engine {
    /// Moves into an incident the last attempts that the outage of `key` had before there was one.
    /// `counted_in` is the condition of the failure at hand, if the incident counts that one separately.
    pub(super) fn add_early_failures(&mut self, share: ShareId, key: &Key<'_>, counted_in: Option<ConditionNumber>) {
        let now = self.now();
        let Some(early) = self.detectors.outages.take_early(key) else {
            return;
        };
        let first_minute = minute_of(early.first_seen);
        for (minute, &failures) in (0..).zip(&early.by_minute) {
            // After the lane's clock was set back, there are more minutes than have passed.
            let minute_start = early.last_seen.min(first_minute + minute * MINUTE);
            let count = Count {
                failures,
                first_seen: early.first_seen.max(minute_start),
                last_seen: early.last_seen,
            };
            self.incidents.add_earlier(share, Tier::C, count, now);
        }
        self.describe_early_failures(share, key, &early, counted_in);
    }

    /// Their codes, words and scopes are in the tier C conditions that they were counted in.
    fn describe_early_failures(
        &mut self,
        share: ShareId,
        key: &Key<'_>,
        early: &EarlyFailures,
        counted_in: Option<ConditionNumber>,
    ) {
        let total: u64 = early.by_minute.iter().sum();
        let during = |first_seen: Millis, last_seen, failures| Count {
            failures,
            first_seen: first_seen.max(early.first_seen),
            last_seen,
        };
        if let Some(scope) = &early.scope {
            let count = during(early.first_seen, early.last_seen, total);
            self.incidents.add_hit(share, HitKind::Scope, scope, count);
        }
        let mut unnamed = if early.scope.is_some() { 0 } else { total };
        let cause = Cause::of(key);
        for entry in self.conditions.all() {
            let (description, progress) = (&entry.description, &entry.progress);
            let is_recent = progress.last_seen >= early.first_seen && description.service == key.service;
            if !is_recent || !is_of_last_attempts(entry) || Cause::of(&Key::of(description)) != cause {
                continue;
            }
            self.incidents.add_code(share, &description.code);
            self.incidents.add_words(share, description);
            if unnamed > 0 {
                // Of an older condition's failures, only the latest is known to be among them.
                let is_older = description.first_seen < early.first_seen;
                let failures = if is_older { 1 } else { progress.total + progress.pending };
                let failures = failures.saturating_sub(u64::from(counted_in == Some(entry.number())));
                let count = during(description.first_seen, progress.last_seen, failures.min(unnamed));
                unnamed -= count.failures;
                self.incidents.add_hit(share, HitKind::Scope, &description.scope, count);
            }
        }
        if unnamed > 0 {
            self.incidents.note_unnamed(share, HitKind::Scope);
        }
    }
}

fn is_of_last_attempts(entry: &Entry) -> bool {
    let timing = entry.progress.timing.unwrap_or_default();
    !entry.standing() && (1..=timing.attempt).contains(&timing.max_attempts)
}
