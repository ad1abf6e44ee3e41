//! Operations, and the three terms of the recovery rate.

use faultgate_proto::v1::OutcomeKind;

use super::{
    DAY, MINUTE, Model, Time,
    conditions::{Key, Kind},
};

const ABANDON_AFTER: Time = 5 * MINUTE;
const FORGET_AFTER: Time = DAY;

/// Which operation it is. One that fails in several ways is in several conditions under the same name.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Name {
    service: String,
    scope: String,
    /// Empty for the failures that have none.
    pub correlation_id: String,
    /// What tells apart the failures without an id. The tier does not, so a last attempt finds its retries.
    unnamed: String,
}

impl Name {
    pub(super) fn of(key: &Key, correlation_id: &str, stage: &str) -> Self {
        let mut unnamed = String::new();
        if correlation_id.is_empty() {
            unnamed = format!("{:?}, {}, {}, {stage}", key.category, key.code, key.fingerprint);
        }
        Self {
            service: key.service.clone(),
            scope: key.scope.clone(),
            correlation_id: correlation_id.into(),
            unnamed,
        }
    }
}

/// An operation as one condition knows it.
#[derive(Clone)]
pub(super) struct Operation {
    pub name: Name,
    /// The stage of its latest failure in this condition.
    pub stage: String,
    /// False once it has given up or was interrupted.
    pub failing: bool,
    /// It has named an attempt or a wait, so its producer owes an outcome.
    pub promised_retry: bool,
    /// When its retry is due, or else when it last failed.
    pub active_until: Time,
}

impl Operation {
    /// When a condition of this kind stops waiting to hear of it. A block waits for as long as it stands.
    pub(super) fn forgotten_at(&self, kind: Kind) -> Option<Time> {
        match kind {
            Kind::Block => None,
            Kind::Outage | Kind::OneOff if self.failing && self.promised_retry => {
                Some(self.active_until + ABANDON_AFTER)
            }
            _ => Some(self.active_until + FORGET_AFTER),
        }
    }
}

impl Model {
    /// Notes that an operation has failed in the condition `key`.
    pub(super) fn track(&mut self, key: &Key, mut operation: Operation, last_attempt: bool) {
        let operations = &mut self.find(key).unwrap().operations;
        if let Some(known) = operations.iter_mut().find(|known| known.name == operation.name) {
            if !known.failing && last_attempt && !operation.name.correlation_id.is_empty() {
                known.stage = operation.stage;
                return self.note("rate: a repeated last attempt counts once");
            }
            operation.promised_retry |= known.failing && known.promised_retry;
        }
        operations.retain(|known| known.name != operation.name);
        operations.push(operation);
    }

    /// Ends an operation in every condition that has it, and counts it once. Returns those conditions.
    pub(super) fn finish(&mut self, name: &Name, outcome: OutcomeKind) -> Vec<Key> {
        let failing_in = self.failing_in(name);
        if failing_in.len() > 1 {
            self.note("rate: an operation in several conditions counts once");
        }
        if let Some(key) = failing_in.last() {
            self.count_outcome(key, outcome);
        }

        let mut reached = Vec::new();
        for condition in &mut self.conditions {
            let is_outage = condition.key.kind == Kind::Outage;
            let Some(place) = condition
                .operations
                .iter()
                .position(|operation| operation.name == *name)
            else {
                continue;
            };
            match outcome {
                OutcomeKind::Reconnected if !is_outage => continue,
                // It stays, so that a later recovery of it can still end the condition.
                OutcomeKind::GaveUp | OutcomeKind::Interrupted if !is_outage => {
                    condition.operations[place].failing = false;
                }
                _ => drop(condition.operations.remove(place)),
            }
            reached.push(condition.key.clone());
        }
        reached
    }

    /// The conditions in which an operation is failing. The last is the one that its outcome is put down to:
    /// an outage if there is one, and of several the one in which it was last active.
    fn failing_in(&self, name: &Name) -> Vec<Key> {
        let mut found = Vec::new();
        for condition in &self.conditions {
            for operation in &condition.operations {
                if operation.name == *name && operation.failing {
                    found.push((&condition.key, operation.active_until));
                }
            }
        }
        found.sort_by_key(|&(key, active_until)| (key.kind == Kind::Outage, active_until));
        found.into_iter().map(|(key, _)| key.clone()).collect()
    }

    fn count_outcome(&mut self, key: &Key, outcome: OutcomeKind) {
        if outcome == OutcomeKind::Recovered {
            self.note("rate: recovered");
            self.totals.recovered += 1;
        }
        if outcome == OutcomeKind::GaveUp {
            self.note("rate: gave up");
            self.totals.gave_up += 1;
            self.count_give_up(key);
        }
    }

    /// Takes the operations that have been quiet for too long out of the conditions that outlive them.
    pub(super) fn forget_quiet_operations(&mut self) {
        let now = self.now;
        for place in 0..self.conditions.len() {
            let condition = &mut self.conditions[place];
            let kind = condition.key.kind;
            let is_quiet = |operation: &mut Operation| operation.forgotten_at(kind).is_some_and(|at| at <= now);
            let quiet: Vec<_> = condition.operations.extract_if(.., is_quiet).collect();
            for operation in quiet {
                self.note("rate: a quiet operation is forgotten");
                self.count_if_abandoned(&operation);
            }
        }
    }

    /// An operation that has just been forgotten is abandoned if its retry is overdue and it fails nowhere else.
    pub(super) fn count_if_abandoned(&mut self, operation: &Operation) {
        let overdue = operation.failing && operation.promised_retry && operation.active_until <= self.now;
        if overdue && self.failing_in(&operation.name).is_empty() {
            self.note("rate: abandoned");
            self.totals.abandoned += 1;
        }
    }
}
