//! Operations that had no room to be tracked still reach the recovery rate.
//!
//! Their condition counts them, and takes an outcome with an unknown id for one of theirs. That is exact if each has
//! one first attempt and one outcome. An outage's sample shows how often that is not so, and corrects the count.
//!
//! An untracked operation that fails in two conditions can count in both.

use faultgate_proto::journal::ConditionKind;

use crate::{
    engine::{
        Engine,
        conditions::untracked,
        operations::{Attempt, Sample},
    },
    model::{
        names::ConditionNumber,
        tally::{Counter, Ending},
    },
};

impl Engine {
    /// The sample that corrects the count of a condition. Only outages have one.
    pub(super) fn sample_in(&self, number: ConditionNumber) -> Sample {
        match self.conditions.get(number).map(|entry| entry.description.kind()) {
            Some(ConditionKind::Outage) => Sample(self.summary.sample_halvings),
            _ => Sample::NONE,
        }
    }

    /// An untracked operation is counted at its first attempt. A tracked one shows when that is wrong: it was
    /// known before a first attempt, or unknown before a later one.
    pub(super) fn correct_untracked(&mut self, number: ConditionNumber, attempt: &Attempt<'_>, was_known: bool) {
        if !attempt.has_correlation_id || !attempt.leaves_it_failing() || attempt.is_first() != was_known {
            return;
        }
        let weight = self.sample_in(number).weight(attempt.identity.id);
        let missed = if was_known { -weight } else { weight };
        self.conditions
            .change_untracked(number, |all| untracked::correct(all, missed, attempt.retrying));
    }

    /// Takes the outcome of an id that is not tracked. Returns whether it counts for an operation of the condition.
    pub(super) fn settle_unknown(&mut self, number: ConditionNumber, id: u64, ending: Ending) -> bool {
        let sample = self.sample_in(number);
        if sample.has(id) {
            // It would be tracked if it were failing, so this outcome is a stray or a repeat, and so are others.
            self.conditions
                .change_untracked(number, |all| *untracked::strays(all, ending) += sample.others());
            return false;
        }
        let counts = self.conditions.settle_untracked(number, id, Some(ending));
        self.count_estimated_in(number, ending, counts.into());
        counts
    }

    /// Counts the tracked operations that a sweep found abandoned, and the untracked ones that they stand for.
    pub(super) fn count_abandoned(&mut self, abandoned: &[(ConditionNumber, u64)]) {
        for of_condition in abandoned.chunk_by(|one, other| one.0 == other.0) {
            let number = of_condition[0].0;
            self.count_endings_in(number, Ending::Abandoned, of_condition.len() as u64);
            let sample = self.sample_in(number);
            let estimate: i64 = of_condition.iter().map(|&(_, id)| sample.weight(id)).sum();
            let taken = self
                .conditions
                .change_untracked(number, |all| untracked::abandon(all, estimate));
            self.count_estimated_in(number, Ending::Abandoned, taken.unwrap_or(0));
        }
    }

    /// Counts untracked operations of a condition that ended in one way.
    pub(super) fn count_estimated_in(&mut self, number: ConditionNumber, ending: Ending, operations: u64) {
        self.count_endings_in(number, ending, operations);
        self.note_estimated(ending, operations);
    }

    /// Says that so many of the endings that were counted are of untracked operations.
    pub(super) fn note_estimated(&mut self, ending: Ending, operations: u64) {
        let is_in_rate = !matches!(ending, Ending::Interrupted | Ending::Reconnected | Ending::Closed);
        if is_in_rate && operations > 0 {
            self.totals().estimated += operations;
            self.outbox.count(Counter::Estimated, operations as f64);
        }
    }
}
