//! A condition ends, and the operations that ended are counted.

use faultgate_proto::v1::{EndReason, NoticeKind, OutcomeKind};

use crate::{
    engine::{
        Engine,
        conditions::{Key, lifecycle},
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
        }

        if reason == EndReason::Expired {
            let tracked = self.operations.expire_all_in(number, now);
            let untracked = self
                .conditions
                .take_untracked(number)
                .filter(|untracked| untracked.active_until <= now);
            self.count_endings_in(
                number,
                Ending::Abandoned,
                tracked + untracked.unwrap_or_default().retrying,
            );
        } else {
            self.operations.forget_all_in(number);
        }

        let Some((entry, uncounted_failures)) = self.conditions.remove(number) else {
            return;
        };
        let key = Key::of(&entry.description);
        self.outbox.count_failures(&key, uncounted_failures);
        let (detectors, context) = self.detectors();
        detectors.flapping.note_ending(&key, reason, &context);
        self.deliver(&key, notice, entry.description.announced);
    }

    /// Ends a condition, or has a flapping one end if it now stays quiet.
    pub(super) fn end_unless_flapping(&mut self, number: ConditionNumber, reason: EndReason) {
        if self
            .conditions
            .get(number)
            .is_some_and(|entry| entry.description.flapping)
        {
            self.conditions
                .end_after_quiet(number, reason, self.summary.time, &self.policy.rules);
        } else {
            self.end(number, reason);
        }
    }

    pub(super) fn end_by_outcome(&mut self, number: ConditionNumber, outcome: OutcomeKind) {
        match self
            .conditions
            .get(number)
            .and_then(|entry| lifecycle::on_outcome(entry.description.kind(), outcome))
        {
            Some(reason @ (EndReason::Closed | EndReason::GaveUp)) => self.end(number, reason),
            Some(reason) => self.end_unless_flapping(number, reason),
            None => {}
        }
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
            Ending::Recovered => totals.recovered += operations,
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
