//! Tracks operations from their first failure to their outcome, so that each is counted once.
//!
//! An operation that fails with several codes has a row in each of their conditions.

mod attempt;
mod identity;
mod index;
#[cfg(test)]
mod tests;
mod upkeep;
mod whereabouts;

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{Description, Frame, Operation, OperationKey},
    v1::OutcomeKind,
};

use self::{
    attempt::Ended,
    index::{Index, Part, Shelved},
};
pub(super) use self::{
    attempt::{Attempt, Named, Place, Places, Settled},
    identity::Identity,
};
use super::{
    conditions::{Conditions, UntrackedOperation, sample},
    lookup::Labels,
    reach::Reach,
};
use crate::{
    Millis,
    model::{names::ConditionNumber, tally::Ending},
    state::{Row, Table},
};

const SWEEP_EVERY: Millis = 30_000;

#[derive(Debug)]
pub(super) struct Operations {
    table: Table<Operation>,
    index: Index,
    /// When to look for operations that have gone quiet.
    sweep_at: Option<Millis>,
}

impl Operations {
    /// Also returns the operations in folds that format 1 stored without their scope, which cannot be tracked.
    pub(super) fn new(
        table: Table<Operation>,
        conditions: &Conditions,
        salt: u64,
        now: Millis,
    ) -> (Self, Vec<(ConditionNumber, UntrackedOperation)>) {
        let stored: Vec<_> = table.range(..).cloned().collect();
        let sweep_at = (!stored.is_empty()).then(|| next_sweep(now));
        let mut operations = Self {
            table,
            index: Index::default(),
            sweep_at,
        };
        let mut untracked = Vec::new();
        for mut operation in stored {
            let key = operation.key();
            let Some(description) = conditions
                .get(ConditionNumber(key.condition))
                .map(|entry| &entry.description)
            else {
                continue;
            };
            if description.folded && !operation.knows_whereabouts {
                operations.table.take(&key);
                untracked.extend(as_untracked(&operation));
                continue;
            }
            // Format 1 knew only the stage of the condition's sample.
            if !operation.knows_whereabouts && !description.stage.is_empty() {
                whereabouts::set(&mut operation, sample::stage_hash(&description.stage, salt), None);
                operations.table.put(operation.clone());
            }
            operations.index.add(&operation, description);
        }
        (operations, untracked)
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.table.bytes()
    }

    pub(super) fn is_tracked(&self, key: OperationKey) -> bool {
        self.index.contains(key)
    }

    pub(super) fn has_any_in(&self, condition: ConditionNumber) -> bool {
        self.index.counts(condition).all > 0
    }

    pub(super) fn has_failing_in(&self, condition: ConditionNumber) -> bool {
        self.index.counts(condition).failing > 0
    }

    /// Whether the operation has given up or was interrupted, and has not failed since.
    pub(super) fn is_settled(&self, operation: &Named) -> bool {
        self.parts(operation, Shelved::FAILING).next().is_none()
            && self.parts(operation, &[Shelved::Settled]).next().is_some()
    }

    /// The conditions in which an operation that has had its outcome is still remembered.
    pub(super) fn settled_in(&self, operation: &Named) -> Vec<ConditionNumber> {
        self.parts(operation, &[Shelved::Settled])
            .map(|part| part.group.condition)
            .collect()
    }

    /// Notes a failure in the condition `description`, and returns when its operation first failed.
    pub(super) fn track(&mut self, description: &Description, attempt: &Attempt<'_>, now: Millis) -> Millis {
        let key = attempt.identity.in_condition(ConditionNumber(description.number));
        let known = self.table.get(&key).cloned();
        let is_repeated_end = attempt.ends_as.is_some() && attempt.has_correlation_id;
        let mut operation = match &known {
            Some(known) if !known.settled || is_repeated_end => known.clone(),
            _ => Operation {
                key: Some(key),
                first_failed: now,

                ..Operation::default()
            },
        };
        if !operation.settled {
            operation.active_until = attempt.active_until;
            operation.retrying |= attempt.retrying;
            // A first attempt under a known name is the work being started again.
            if attempt.number == 1 {
                operation.first_failed = now;
            }
        }
        operation.settled |= attempt.is_counted;
        whereabouts::set(
            &mut operation,
            attempt.stage,
            description.folded.then_some(attempt.scope.as_str()),
        );
        let first_failed = operation.first_failed;
        if known.as_ref() != Some(&operation) {
            self.store(operation, known.as_ref(), description);
        }
        self.sweep_at.get_or_insert_with(|| next_sweep(now));
        first_failed
    }

    /// The earliest time at which an operation of a condition will have been retrying for `span`, as far as is known.
    pub(super) fn first_to_retry_for(&self, condition: ConditionNumber, span: Millis) -> Option<Millis> {
        let retrying = self
            .table
            .of(condition)
            .filter(|operation| operation.retrying && !operation.settled);
        let that_long = retrying.filter(|operation| operation.active_until >= operation.first_failed + span);
        that_long.map(|operation| operation.first_failed + span).min()
    }

    /// Files the operations of a condition anew, after it has learnt its dependency. `replaced` is forgotten.
    pub(super) fn refile(&mut self, description: &Description, replaced: OperationKey) {
        let mut operations: Vec<_> = self.table.of(ConditionNumber(description.number)).cloned().collect();
        operations.iter().for_each(|operation| self.index.remove(operation));
        operations.retain(|operation| operation.key() != replaced);
        self.table.take(&replaced);
        operations
            .iter()
            .for_each(|operation| self.index.add(operation, description));
    }

    /// The operations that an outcome would change, and the hashes of the ids that it names in vain.
    pub(super) fn reached_by(&self, reach: &Reach<'_>) -> (BTreeSet<Named>, Vec<u64>) {
        let states = match reach.kind {
            OutcomeKind::Recovered | OutcomeKind::Closed => Shelved::ALL,
            OutcomeKind::Reconnected => &[Shelved::FailingInAnOutage],
            _ => Shelved::FAILING,
        };

        let reached = self.parts_within(reach, states).map(Part::operation).collect();
        let is_unknown = |id: &u64| {
            let mut parts = Shelved::ALL
                .iter()
                .flat_map(|&state| self.index.with_id(*id, state, &reach.scope));
            parts.next().is_none()
        };
        (reached, reach.ids.keys().copied().filter(is_unknown).collect())
    }

    /// Where the operations that an outcome is about have failed, whether or not it changes them.
    pub(super) fn places_within<'a>(&'a self, reach: &'a Reach<'a>) -> impl Iterator<Item = Place> {
        let place = |part: Part<'_>| Place {
            condition: part.group.condition,
            scope: part.group.filing.scope.clone(),
        };
        self.parts_within(reach, Shelved::ALL).map(place)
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
        let row = |part: Part<'_>| Some((part.group.state, self.table.get(&part.key)?.clone()));
        let is_reached = |part: &Part<'_>| {
            let is_outage = part.group.state == Shelved::FailingInAnOutage;
            part.group.filing.labels.satisfy(within) && (is_outage || outcome != OutcomeKind::Reconnected)
        };
        let (reached, spared): (Vec<_>, Vec<_>) = self.parts(operation, states).partition(is_reached);
        let still_failing = spared.iter().any(|part| part.group.state != Shelved::Settled);
        let rows: Vec<_> = reached.into_iter().filter_map(row).collect();

        let place = |row: &Operation| Place {
            condition: ConditionNumber(row.key().condition),
            scope: operation.scope.clone(),
        };
        let failing = || rows.iter().filter(|(_, row)| !row.settled);
        // It counts under its outage if it has one, and otherwise under what it failed with last.
        let latest =
            failing().max_by_key(|(state, row)| (*state == Shelved::FailingInAnOutage, row.active_until, row.key));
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
            match conditions.get(ConditionNumber(row.key().condition)) {
                // A row that stays lets a later recovery find its condition, without counting again.
                Some(entry) if !ends_for_good && state == Shelved::FailingOtherwise => {
                    self.store(
                        Operation {
                            settled: true,
                            ..row.clone()
                        },
                        Some(&row),
                        &entry.description,
                    );
                }
                _ => self.forget(&row),
            }
        }
        settled
    }

    /// Forgets the operations of a condition that has ended.
    pub(super) fn forget_all_in(&mut self, condition: ConditionNumber) {
        for operation in self.table.of(condition).cloned().collect::<Vec<_>>() {
            self.forget(&operation);
        }
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.table.write_all(&mut checkpoint.operations);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.table
            .write_changes(&mut frame.operations, &mut frame.dropped_operations);
    }

    fn parts_within<'a>(&'a self, reach: &'a Reach<'a>, states: &'a [Shelved]) -> impl Iterator<Item = Part<'a>> {
        let with_id = move |id| {
            states
                .iter()
                .flat_map(move |&state| self.index.with_id(id, state, &reach.scope))
        };
        let by_id = reach.ids.keys().copied().flat_map(with_id);
        let by_id = by_id.filter(|part| part.group.filing.labels.satisfy(reach.labels));
        let whole_states = if reach.names_operations() { &[] } else { states };
        let by_scope = whole_states
            .iter()
            .flat_map(|&state| self.index.in_scope(reach.service, state, &reach.scope, reach.labels));
        by_id.chain(by_scope)
    }

    fn parts<'a>(&'a self, operation: &'a Named, states: &'a [Shelved]) -> impl Iterator<Item = Part<'a>> {
        states.iter().flat_map(|&state| {
            let at_and_below = self.index.with_id(operation.id, state, &operation.scope);
            let at_scope = at_and_below.take_while(|part| part.group.filing.scope == operation.scope);
            at_scope.filter(|part| part.group.filing.labels.environment == operation.environment)
        })
    }

    fn store(&mut self, operation: Operation, old: Option<&Operation>, description: &Description) {
        let same_group = old.is_some_and(|old| {
            old.settled == operation.settled && whereabouts::stage(old) == whereabouts::stage(&operation)
        });
        if !same_group {
            if let Some(old) = old {
                self.index.remove(old);
            }
            self.index.add(&operation, description);
        }
        self.table.put(operation);
    }

    fn forget(&mut self, operation: &Operation) {
        self.table.take(&operation.key());
        self.index.remove(operation);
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
fn as_untracked(operation: &Operation) -> Option<(ConditionNumber, UntrackedOperation)> {
    let key = operation.key();
    let untracked = UntrackedOperation {
        id: key.id,
        is_new: true,
        retrying: operation.retrying,
        active_until: operation.active_until,
    };
    (!operation.settled).then_some((ConditionNumber(key.condition), untracked))
}

/// On a fixed grid, so that a new owner sweeps when the last one would have.
fn next_sweep(after: Millis) -> Millis {
    (after / SWEEP_EVERY + 1) * SWEEP_EVERY
}
