//! Lets go of operations that will get no outcome: those that have gone quiet, and those that there is no room for.

use faultgate_proto::journal::{ConditionKind, Operation, OperationKey};

use super::{
    Operations, as_untracked,
    index::{Part, Shelved},
    next_sweep,
};
use crate::{
    Millis,
    engine::conditions::UntrackedOperation,
    model::{names::ConditionNumber, settings::Rules},
    state::Row,
};

impl Operations {
    /// Forgets the operations of a condition that has gone quiet. Returns how many of them were abandoned.
    pub(crate) fn expire_all_in(&mut self, condition: ConditionNumber, now: Millis) -> u64 {
        let operations: Vec<_> = self.table.of(condition).cloned().collect();
        operations
            .iter()
            .filter(|operation| self.expire(operation, now))
            .count() as u64
    }

    /// When the last of a condition's operations failed, or is due to try again.
    pub(crate) fn active_until(&self, condition: ConditionNumber) -> Millis {
        self.table
            .of(condition)
            .map(|operation| operation.active_until)
            .max()
            .unwrap_or(0)
    }

    pub(crate) fn next_deadline(&self) -> Option<Millis> {
        self.sweep_at
    }

    /// Lets go of quiet operations in conditions that others keep alive. Returns `None` if there were none,
    /// and otherwise the condition of each that was abandoned.
    pub(crate) fn sweep(&mut self, rules: &Rules, now: Millis) -> Option<Vec<ConditionNumber>> {
        // No operation that fails from now on can be due sooner than this.
        let mut next_due = now + rules.tier_b_quiet.min(rules.tier_c_quiet).0;
        let mut quiet = Vec::new();
        for operation in self.table.range(..) {
            let patience = match self.index.group_of(operation).map(|group| group.kind) {
                Some(ConditionKind::Block) => continue,
                // Work on a fallback goes on, however it came there.
                Some(ConditionKind::Degraded) => rules.tier_c_quiet,
                _ if operation.retrying && !operation.settled => rules.tier_b_quiet,
                _ => rules.tier_c_quiet,
            };
            match operation.active_until + patience.0 {
                due if due <= now => quiet.push(operation.clone()),
                due => next_due = next_due.min(due),
            }
        }
        let abandoned = quiet.iter().filter(|operation| self.expire(operation, now));
        let abandoned = abandoned
            .map(|operation| ConditionNumber(operation.key().condition))
            .collect();
        self.sweep_at = (self.table.bytes() > 0).then(|| next_sweep(next_due));
        (!quiet.is_empty()).then_some(abandoned)
    }

    /// Drops the older half of the operations of each condition that has its share or more.
    /// Returns how many it dropped, and those of them that are still failing.
    pub(crate) fn shed(&mut self) -> (usize, Vec<(ConditionNumber, UntrackedOperation)>) {
        let mut all: Vec<_> = self
            .table
            .range(..)
            .map(|operation| (operation.key(), operation.active_until))
            .collect();
        let same_condition = |one: &(OperationKey, _), other: &(OperationKey, _)| one.0.condition == other.0.condition;
        let share = all.len() / all.chunk_by(same_condition).count().max(1);
        let mut dropped = 0;
        let mut untracked = Vec::new();
        for of_condition in all
            .chunk_by_mut(same_condition)
            .filter(|of_condition| of_condition.len() >= share)
        {
            of_condition.sort_by_key(|&(_, active_until)| active_until);
            for (key, _) in &of_condition[..of_condition.len() / 2] {
                let Some(operation) = self.table.take(key) else {
                    continue;
                };
                self.index.remove(&operation);
                dropped += 1;
                untracked.extend(as_untracked(&operation));
            }
        }
        (dropped, untracked)
    }

    /// Forgets a quiet operation, and says whether it was abandoned: its retry is overdue, and it fails nowhere else.
    fn expire(&mut self, operation: &Operation, now: Millis) -> bool {
        let part = self.index.group_of(operation).map(|group| Part {
            key: operation.key(),
            group,
        });
        let Some(named) = part.map(Part::operation) else {
            return false;
        };
        self.forget(operation);
        let overdue = operation.retrying && !operation.settled && operation.active_until <= now;
        overdue && self.parts(&named, Shelved::FAILING).next().is_none()
    }
}
