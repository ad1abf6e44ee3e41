//! A condition ends, and the operations that ended are counted.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::ConditionKind,
    v1::{EndReason, NoticeKind, OutcomeKind},
};

use crate::{
    engine::{
        Engine,
        conditions::{Key, calls, lifecycle, timing},
    },
    model::{
        names::ConditionNumber,
        tally::{Counter, Ending},
    },
    state::timestamp,
};

impl Engine {
    /// Ends a condition now. The rate limit does not apply: a lost end would leave it showing for good.
    pub(in crate::engine) fn end(&mut self, number: ConditionNumber, reason: EndReason) {
        self.end_by(number, reason, "");
    }

    /// The same, with the name of whoever dismissed it.
    pub(super) fn end_by(&mut self, number: ConditionNumber, reason: EndReason, dismissed_by: &str) {
        let now = self.now();
        if self.outbox.queued(number) == Some(NoticeKind::Opened) {
            self.announce(number);
        }
        self.outbox.dequeue(number);
        let Some(mut notice) = self.take_notice(number, NoticeKind::Ended) else {
            return;
        };
        if let Some(condition) = &mut notice.condition {
            condition.ended_at = timestamp(now);
            condition.set_end_reason(reason);
            condition.dismissed_by = dismissed_by.into();
        }

        if reason == EndReason::Expired {
            let tracked = self.operations.expire_all_in(number, now);
            let untracked = self
                .conditions
                .take_untracked(number)
                .filter(|untracked| untracked.active_until <= now);
            self.count_endings_in(number, Ending::Abandoned, tracked);
            self.count_estimated_in(number, Ending::Abandoned, untracked.unwrap_or_default().retrying);
        } else {
            self.operations.forget_all_in(number);
        }

        let Some((entry, uncounted_failures)) = self.conditions.remove(number) else {
            return;
        };
        let key = Key::of(&entry.description);
        self.outbox.count_failures(&key, uncounted_failures);
        if key.kind == ConditionKind::Circuit && reason != EndReason::Escalated {
            self.detectors.circuits.note_end(&key);
        }

        self.deliver(&key, notice, entry.description.announced);
        if entry.standing() {
            self.incidents.note_end(entry, reason, dismissed_by, now);
        }
    }

    /// Ends a condition that works again, so that it counts towards flapping if it comes back.
    pub(super) fn end_as_recovered(&mut self, number: ConditionNumber, reason: EndReason) {
        let (detectors, context) = self.detectors();
        // Stray failures among healthy calls are no flapping.
        if let Some(entry) = context
            .conditions
            .get(number)
            .filter(|entry| !calls::was_never_down(entry))
        {
            detectors.flapping.note_recovery(&Key::of(&entry.description), &context);
        }
        self.end(number, reason);
    }

    /// The same, but a flapping condition ends only if it now stays quiet.
    pub(super) fn end_unless_flapping(&mut self, number: ConditionNumber, reason: EndReason) {
        let now = self.now();
        match self
            .conditions
            .get(number)
            .map(|entry| lifecycle::flap_quiet(entry, &self.policy.rules))
        {
            Some(quiet @ 1..) => {
                self.conditions
                    .end_at(number, reason, now + quiet, now, &self.policy.rules);
                self.note_working(number);
            }
            _ => self.end_as_recovered(number, reason),
        }
    }

    /// Ends those of `conditions` in which nothing is failing any more, now that an operation in each has had `outcome`.
    pub(super) fn conclude(&mut self, conditions: BTreeSet<ConditionNumber>, outcome: OutcomeKind) {
        for number in conditions {
            // A fold outlasts its operations.
            let Some(entry) = self.conditions.get(number).filter(|entry| !entry.description.folded) else {
                continue;
            };
            // An operation that has given up is failing no more, but its note must outlast the recovery of others.
            if !self.has_failing_operations(number) && !self.has_notes(number) && !self.outage_needs(number) {
                self.end_by_outcome(number, outcome);
            } else if entry.description.kind() == ConditionKind::Outage {
                self.conditions
                    .forget_waits(number, outcome == OutcomeKind::Recovered, &self.policy.rules);
                self.update_hold(number);
            }
        }
    }

    pub(super) fn end_by_outcome(&mut self, number: ConditionNumber, outcome: OutcomeKind) {
        let now = self.now();
        let Some(entry) = self.conditions.get(number) else {
            return;
        };
        let Some(reason) = lifecycle::on_outcome(entry.description.kind(), outcome) else {
            return;
        };
        match outcome {
            OutcomeKind::Closed => self.end(number, reason),
            OutcomeKind::Recovered | OutcomeKind::Reconnected => self.end_unless_flapping(number, reason),
            // The other outcomes say that the work is over, and not that what it failed on is back.
            _ if self.outage_needs(number) => {}
            _ => match timing::throttled_until(entry.progress.timing, now) {
                Some(until) => self
                    .conditions
                    .end_at(number, EndReason::Reset, until, now, &self.policy.rules),
                None if outcome == OutcomeKind::Interrupted && entry.description.flapping => {
                    self.end_unless_flapping(number, reason)
                }
                None => {
                    self.detectors
                        .outages
                        .note_page_given_up(&Key::of(&entry.description), number, &self.policy.rules);
                    self.end(number, reason);
                }
            },
        }
    }

    /// Whether any operation of a condition is failing, or may be for all that is known.
    pub(super) fn has_failing_operations(&self, number: ConditionNumber) -> bool {
        let untracked_quiet_at = self.conditions.untracked_quiet_at(number, &self.policy.rules);
        self.operations.has_failing_in(number) || untracked_quiet_at.is_some_and(|quiet_at| quiet_at > self.now())
    }

    /// Whether a condition is the page of an outage that goes on.
    fn outage_needs(&self, number: ConditionNumber) -> bool {
        let entry = self.conditions.get(number);
        entry.is_some_and(|entry| self.detectors.outages.needs(&Key::of(&entry.description), number))
    }

    /// Counts operations of a condition that ended in one way.
    pub(super) fn count_endings_in(&mut self, number: ConditionNumber, ending: Ending, operations: u64) {
        if let Some(description) = self
            .conditions
            .get(number)
            .filter(|_| operations > 0)
            .map(|entry| entry.description.clone())
        {
            self.count_endings(&Key::of(&description), ending, operations);
        }
    }

    pub(super) fn count_endings(&mut self, key: &Key<'_>, ending: Ending, operations: u64) {
        let totals = self.totals();
        match ending {
            Ending::Recovered | Ending::FellBack => totals.recovered += operations,
            Ending::GaveUp => totals.gave_up += operations,
            Ending::Abandoned => totals.abandoned += operations,
            Ending::Interrupted | Ending::Reconnected | Ending::Closed => {}
        }
        let counter = Counter::Outcomes {
            service: key.service.into(),
            category: key.category,
            tier: key.tier,
            outcome: ending,
        };
        self.outbox.count(counter, operations as f64);
    }
}
