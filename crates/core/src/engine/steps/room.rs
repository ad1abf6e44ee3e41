//! The state is kept within its budget, by evicting conditions and shedding operations.

use faultgate_proto::{journal::ConditionKind, v1::EndReason};

use crate::{
    Millis,
    engine::{
        Engine,
        admission::{Admission, BlockDecision, Budget, OperationDecision},
        conditions::Key,
        operations::{Attempt, Sample, awaits_outcome},
    },
    model::{names::ConditionNumber, tally::Counter},
    state::Entry,
};

/// What came of trying to track an operation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tracking {
    pub was_known: bool,
    /// `None` if there was no room for it.
    pub first_failed: Option<Millis>,
}

impl Engine {
    pub(in crate::engine) fn budget(&self) -> Budget {
        Budget {
            limit: Budget::limit_of(&self.policy.limits),
            conditions: self.conditions.bytes(),
            blocks: self.conditions.block_bytes(),
            operations: self.operations.bytes(),
            operation_count: self.operations.len(),
            unawaited_count: self.operations.unawaited(),
            suppressed_counts: self.outbox.bytes(),
            trackers: self.detectors.tracker_bytes(),
            watched: self.detectors.watched_bytes(),
        }
    }

    pub(in crate::engine) fn make_room(&mut self) {
        self.incidents.make_room(self.summary.time);
        self.keep_notes_within_their_share();
        while self.budget().is_exceeded() {
            let can_shed = self.budget().has_spare_operations(self.conditions.len());
            if can_shed && !self.conditions.has_passing() && self.shed_operations() > 0 {
                continue;
            }
            let Some(cheapest) = self.conditions.cheapest() else {
                return;
            };
            self.evict(cheapest);
        }
    }

    /// Finds room for a new tier A, or returns the key of the overflow condition that counts it instead.
    pub(super) fn admit_block<'a>(&mut self, key: &Key<'a>) -> Result<(), Key<'a>> {
        loop {
            match Admission::admit_block(key, &self.conditions, self.budget(), &self.policy.limits) {
                BlockDecision::Open => return Ok(()),
                BlockDecision::Evict(number) => self.evict(number),
                BlockDecision::Overflow(overflow) => {
                    self.note_full();
                    return Err(overflow);
                }
            }
        }
    }

    /// Tracks an operation in a condition, room permitting.
    pub(super) fn track(&mut self, number: ConditionNumber, attempt: &Attempt<'_>) -> Tracking {
        let known = self.operations.find(attempt.identity.in_condition(number));
        let was_known = known.is_some();
        if !was_known && !self.find_room_for_operation(number, attempt) {
            self.outbox.count_untracked(1);
            // A last attempt is over at once, so it never counts as failing.
            if attempt.leaves_it_failing() {
                self.conditions.add_untracked(number, attempt.untracked());
            }
            return Tracking::default();
        }
        self.correct_untracked(number, attempt, was_known);
        let now = self.now();
        let entry = self.conditions.get(number);
        Tracking {
            was_known,
            first_failed: entry.map(|entry| self.operations.track(&entry.description, attempt, known, now)),
        }
    }

    /// Says that something was evicted or refused, which the gateway reports as a trouble.
    pub(super) fn note_full(&mut self) {
        self.summary.full_at = self.now();
    }

    fn find_room_for_operation(&mut self, number: ConditionNumber, attempt: &Attempt<'_>) -> bool {
        let Some(entry) = self.conditions.get(number) else {
            return false;
        };
        let budget = self.budget();
        if self.is_left_to_the_sample(entry, attempt, budget) {
            return false;
        }
        let is_awaited = awaits_outcome(entry.description.kind(), attempt.retrying);
        match self
            .admission
            .admit_operation(&self.conditions, budget, is_awaited, self.summary.time)
        {
            OperationDecision::Track => true,
            OperationDecision::ShedThenTrack => {
                self.shed_operations();
                true
            }
            OperationDecision::NoRoom if is_awaited && self.goes_before_others(number, attempt) => {
                if self.budget().has_spare_operations(self.conditions.len()) {
                    self.shed_operations();
                }
                true
            }
            // A condition's first operation always fits, so that an outcome can end it.
            OperationDecision::NoRoom => !self.operations.has_any_in(number),
        }
    }

    /// Whether an operation is outside the sample of an outage that has all the room that it may take.
    fn is_left_to_the_sample(&self, entry: &Entry, attempt: &Attempt<'_>, budget: Budget) -> bool {
        let is_crowded = match entry.progress.untracked {
            // The rest is for the samples, and for conditions that have few.
            None => budget.is_nearly_full_of_awaited(),
            // Its count is an estimate already. If it filled the table again, a long storm would store and shed
            // every operation.
            Some(_) => !budget.has_few_operations(),
        };
        is_crowded
            && entry.description.kind() == ConditionKind::Outage
            && !Sample(self.summary.sample_halvings).has(attempt.identity.id)
            && self.operations.has_its_share(entry.number())
    }

    /// Whether others make way at once for an operation that awaits an outcome: it is in the sample, or they await none.
    fn goes_before_others(&self, number: ConditionNumber, attempt: &Attempt<'_>) -> bool {
        let is_in_sample = self.sample_in(number).has(attempt.identity.id);
        attempt.leaves_it_failing() && (is_in_sample || self.operations.has_many_unawaited())
    }

    /// Returns how many it dropped.
    fn shed_operations(&mut self) -> usize {
        self.admission.note_shedding(self.summary.time);
        // The sample can start afresh only while none of the operations that it would take in is untracked.
        let mut sample = if self.conditions.has_untracked_outage() {
            Sample(self.summary.sample_halvings)
        } else {
            Sample::default()
        };
        let dropped = self.operations.shed(&mut sample, |number, operation| {
            self.conditions.add_untracked(number, operation);
        });
        self.summary.sample_halvings = sample.0;
        self.outbox.count_untracked(dropped);
        dropped
    }

    fn evict(&mut self, number: ConditionNumber) {
        let Some(entry) = self.conditions.get(number) else {
            return;
        };
        self.outbox.count(
            Counter::Evictions {
                tier: entry.description.tier(),
            },
            1.0,
        );
        // Forgetting old tier C is routine.
        if entry.standing() {
            self.note_full();
        }
        self.end(number, EndReason::Evicted);
    }
}
