//! Tracks operations from their first failure to their outcome, so that each is counted once.
//!
//! An operation that fails with several codes has a row in each of their conditions.

mod attempt;
mod identity;
mod index;
mod sample;
mod search;
#[cfg(test)]
mod tests;
mod upkeep;

use std::mem::take;

use faultgate_proto::{
    journal::{Description, Frame, OperationKey},
    v1::OutcomeKind,
};

use self::{
    attempt::Ended,
    index::{Index, Part, Shelved},
};
pub(super) use self::{
    attempt::{Attempt, Named, Place, Places, Settled},
    identity::Identity,
    index::awaits_outcome,
    sample::Sample,
};
use super::{
    conditions::{Conditions, UntrackedOperation, sample::stage_hash},
    lookup::Labels,
};
use crate::{
    Millis,
    model::{names::ConditionNumber, tally::Ending},
    state::{GroupKey, OperationTable, Tracked},
};

const SWEEP_EVERY: Millis = 30_000;

#[derive(Debug)]
pub(super) struct Operations {
    table: OperationTable,
    index: Index,
    /// The ids that have joined a group, changed in it or left it since the last frame.
    changed: foldhash::HashMap<GroupKey, Vec<u64>>,
    /// When to look for operations that have gone quiet.
    sweep_at: Option<Millis>,
    /// How many more operations must be stored before shedding is tried again, after it has freed next to nothing.
    stores_until_shed: usize,
}

impl Operations {
    /// Also returns the operations in folds that format 1 stored without their scope, which cannot be tracked.
    pub(super) fn new(
        table: OperationTable,
        conditions: &Conditions,
        salt: u64,
        now: Millis,
    ) -> (Self, Vec<(ConditionNumber, UntrackedOperation)>) {
        let mut groups: Vec<_> = table.groups().collect();
        // Those of format 1 go last, since they may join the others.
        groups.sort_by_key(|group| !group.knows_whereabouts);
        let mut operations = Self {
            table,
            index: Index::default(),
            changed: Default::default(),
            sweep_at: (!groups.is_empty()).then(|| next_sweep(now)),
            stores_until_shed: 0,
        };
        let mut untracked = Vec::new();
        for group in groups {
            let description = conditions.get(group.condition).map(|entry| &entry.description);
            for id in operations.ids_in(group, |_| true) {
                match description {
                    Some(description) if group.knows_whereabouts => {
                        operations.index.add(group, id, description, &operations.table);
                    }
                    _ => {
                        let left = operations.upgrade(group, id, description, salt);
                        untracked.extend(left.map(|operation| (group.condition, operation)));
                    }
                }
            }
        }
        (operations, untracked)
    }

    /// Gives an operation of format 1 its whereabouts. Returns it if it is failing and they cannot be known.
    fn upgrade(
        &mut self,
        group: GroupKey,
        id: u64,
        description: Option<&Description>,
        salt: u64,
    ) -> Option<UntrackedOperation> {
        let mut operation = self.table.get(group, id)?;
        self.forget(group, id);
        let description = description?;
        if description.folded {
            return as_untracked(operation);
        }
        // Format 1 knew only the stage of the condition's sample.
        operation.group.stage = stage_hash(&description.stage, salt);
        operation.group.knows_whereabouts = true;
        self.store(operation, None, None, description);
        None
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    /// How many await no outcome.
    pub(super) fn unawaited(&self) -> usize {
        self.index.unawaited
    }

    pub(super) fn bytes(&self) -> usize {
        self.table.bytes()
    }

    /// Whether a condition has at least half as many as the average of those that have any.
    pub(super) fn has_its_share(&self, condition: ConditionNumber) -> bool {
        2 * self.index.counts(condition).all as usize * self.index.conditions() >= self.table.len()
    }

    pub(super) fn has_any_in(&self, condition: ConditionNumber) -> bool {
        self.index.counts(condition).all > 0
    }

    pub(super) fn has_failing_in(&self, condition: ConditionNumber) -> bool {
        self.index.counts(condition).failing > 0
    }

    /// Whether the operation has given up or was interrupted, and has not failed since.
    pub(super) fn is_settled(&self, operation: &Named) -> bool {
        let parts = self.parts(operation, Shelved::ALL);
        !parts.is_empty() && parts.iter().all(|part| part.group.key.settled)
    }

    /// The conditions in which an operation that has had its outcome is still remembered.
    pub(super) fn settled_in(&self, operation: &Named) -> Vec<ConditionNumber> {
        self.parts(operation, &[Shelved::Settled])
            .iter()
            .map(|part| part.group.key.condition)
            .collect()
    }

    /// Notes a failure in the condition `description`, and returns when its operation first failed.
    /// `known` is what [`find`](Self::find) gives for it.
    pub(super) fn track(
        &mut self,
        description: &Description,
        attempt: &Attempt<'_>,
        known: Option<Tracked>,
        now: Millis,
    ) -> Millis {
        let condition = ConditionNumber(description.number);
        let is_repeated_end = attempt.ends_as.is_some() && attempt.has_correlation_id;
        let mut operation = match known {
            Some(known) if !known.group.settled || is_repeated_end => known,
            _ => Tracked {
                group: GroupKey {
                    condition,
                    scope: attempt.identity.scope,
                    knows_whereabouts: true,
                    ..GroupKey::default()
                },
                id: attempt.identity.id,
                first_failed: now,
                active_until: now,
            },
        };
        if !operation.group.settled {
            operation.active_until = attempt.active_until;
            operation.group.retrying |= attempt.retrying;
            // A first attempt under a known name is the work being started again.
            if attempt.number == 1 {
                operation.first_failed = now;
            }
        }
        operation.group.settled |= attempt.is_counted;
        operation.group.stage = attempt.stage;
        if known != Some(operation) {
            let own_scope = description.folded.then_some(attempt.scope.as_str());
            self.store(operation, known.map(|known| known.group), own_scope, description);
        }
        self.sweep_at.get_or_insert_with(|| next_sweep(now));
        operation.first_failed
    }

    /// The earliest time at which an operation of a condition will have been retrying for `span`, as far as is known.
    pub(super) fn first_to_retry_for(&self, condition: ConditionNumber, span: Millis) -> Option<Millis> {
        let retrying = self
            .table
            .of(condition)
            .filter(|operation| operation.group.retrying && !operation.group.settled);
        let that_long = retrying.filter(|operation| operation.active_until >= operation.first_failed + span);
        that_long.map(|operation| operation.first_failed + span).min()
    }

    /// Files the operations of a condition anew, after it has learnt its dependency. `replaced` is forgotten.
    pub(super) fn refile(&mut self, description: &Description, replaced: OperationKey) {
        if let Some(old) = self.find(replaced) {
            self.forget(old.group, old.id);
        }
        for group in self.table.groups_of(ConditionNumber(description.number)) {
            self.index.relabel(group, description);
        }
    }

    /// Gives an operation its outcome, in every condition that it is failing in and that has the labels `within`.
    pub(super) fn settle(
        &mut self,
        operation: &Named,
        outcome: OutcomeKind,
        within: Labels,
        conditions: &Conditions,
    ) -> Settled {
        let ends_for_good = matches!(outcome, OutcomeKind::Recovered | OutcomeKind::Closed);
        let states = if ends_for_good { Shelved::ALL } else { Shelved::FAILING };
        let row = |part: Part<'_>| (part.group.state, part.row);
        let is_reached = |part: &Part<'_>| {
            let is_outage = part.group.state == Shelved::FailingInAnOutage;
            part.group.filing.labels.satisfy(within) && (is_outage || outcome != OutcomeKind::Reconnected)
        };
        let (reached, spared): (Vec<_>, Vec<_>) = self.parts(operation, states).into_iter().partition(is_reached);
        let still_failing = spared.iter().any(|part| part.group.state != Shelved::Settled);
        let rows: Vec<_> = reached.into_iter().map(row).collect();

        let place = |row: &Tracked| Place {
            condition: row.group.condition,
            scope: operation.scope.clone(),
        };
        let failing = || rows.iter().filter(|(_, row)| !row.group.settled);
        // It counts under its outage if it has one, and otherwise under what it failed with last.
        let latest =
            failing().max_by_key(|(state, row)| (*state == Shelved::FailingInAnOutage, row.active_until, row.group));
        let first_failed = failing().map(|(_, row)| row.first_failed).min().unwrap_or(0);
        let settled = Settled {
            places: rows.iter().map(|(_, row)| place(row)).collect(),
            was_in_outage: rows.iter().any(|(state, _)| *state == Shelved::FailingInAnOutage),
            ended: latest.filter(|_| !still_failing).map(|(_, row)| Ended {
                place: place(row),
                first_failed,
            }),
        };

        for (state, row) in rows {
            match conditions.get(row.group.condition) {
                // A row that stays lets a later recovery find its condition, without counting again.
                Some(entry) if !ends_for_good && state == Shelved::FailingOtherwise => {
                    let mut kept = row;
                    kept.group.settled = true;
                    let own_scope = entry.description.folded.then_some(operation.scope.scope().as_str());
                    self.store(kept, Some(row.group), own_scope, &entry.description);
                }
                _ => self.forget(row.group, row.id),
            }
        }
        settled
    }

    /// Forgets the operations of a condition that has ended.
    pub(super) fn forget_all_in(&mut self, condition: ConditionNumber) {
        for group in self.table.groups_of(condition).collect::<Vec<_>>() {
            for id in self.ids_in(group, |_| true) {
                self.forget(group, id);
            }
        }
    }

    /// Forgets one operation's part in a condition.
    pub(super) fn forget_in(&mut self, condition: ConditionNumber, id: u64) {
        for group in self.table.groups_of(condition).collect::<Vec<_>>() {
            if self.table.get(group, id).is_some() {
                self.forget(group, id);
            }
        }
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.table.write_all(checkpoint);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        let mut changed = Vec::from_iter(take(&mut self.changed));
        changed.sort_unstable_by_key(|&(group, _)| group);
        for (group, mut ids) in changed {
            ids.sort_unstable();
            ids.dedup();
            self.table.write_changes(group, &ids, frame);
        }
    }

    /// `was_in` is the group that has it so far, if any. `own_scope` is set if its condition is folded.
    fn store(
        &mut self,
        operation: Tracked,
        was_in: Option<GroupKey>,
        own_scope: Option<&str>,
        description: &Description,
    ) {
        let Tracked { group, id, .. } = operation;
        self.table.insert(operation, own_scope);
        self.stores_until_shed = self.stores_until_shed.saturating_sub(1);
        self.changed.entry(group).or_default().push(id);
        if was_in != Some(group) {
            self.index.add(group, id, description, &self.table);
            if let Some(old) = was_in {
                self.forget(old, id);
            }
        }
    }

    fn forget(&mut self, group: GroupKey, id: u64) {
        self.table.remove(group, id);
        self.changed.entry(group).or_default().push(id);
        self.index.remove(group, id, &self.table);
    }
}

/// How an outcome is counted.
pub(super) fn ending_of(outcome: OutcomeKind) -> Ending {
    match outcome {
        OutcomeKind::Recovered => Ending::Recovered,
        OutcomeKind::FellBack => Ending::FellBack,
        OutcomeKind::Closed => Ending::Closed,
        OutcomeKind::Reconnected => Ending::Reconnected,
        OutcomeKind::GaveUp => Ending::GaveUp,
        OutcomeKind::Interrupted | OutcomeKind::Unspecified => Ending::Interrupted,
    }
}

/// `None` if it is settled, and so no longer failing.
fn as_untracked(operation: Tracked) -> Option<UntrackedOperation> {
    (!operation.group.settled).then_some(UntrackedOperation {
        id: operation.id,
        is_new: true,
        retrying: operation.group.retrying,
        active_until: operation.active_until,
    })
}

/// On a fixed grid, so that a new owner sweeps when the last one would have.
fn next_sweep(after: Millis) -> Millis {
    (after / SWEEP_EVERY + 1) * SWEEP_EVERY
}
