//! Operations, and the three terms of the recovery rate.

use faultgate_proto::v1::{EndReason, OutcomeKind};

use super::{
    DAY, MINUTE, Model, NOTIFY_AFTER, Time,
    conditions::{Key, Kind},
    failures::Attempt,
};

const ABANDON_AFTER: Time = 5 * MINUTE;
const FORGET_AFTER: Time = DAY;

/// Which operation it is. One that fails in several ways is in several conditions under the same name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Name {
    service: String,
    environment: String,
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
            unnamed = format!(
                "{:?}, {}, {}, {}, {stage}",
                key.category, key.code, key.fingerprint, key.dependency
            );
        }
        Self {
            service: key.service.clone(),
            environment: key.environment.clone(),
            scope: key.scope.clone(),
            correlation_id: correlation_id.into(),
            unnamed,
        }
    }
}

/// An operation as one condition knows it.
#[derive(Clone, Default)]
pub(super) struct Operation {
    pub name: Name,
    /// The stage of its latest failure in this condition.
    pub stage: String,
    /// False once it has had an outcome. It stays, so that a later recovery of it can still end the condition.
    pub failing: bool,
    /// It has named an attempt or a wait, so its producer owes an outcome.
    pub promised_retry: bool,
    /// When it first failed, or when it last failed an attempt 1.
    pub first_failed: Time,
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

    /// Two minutes after it first failed, if it is still being retried then.
    pub(super) fn overdue_at(&self) -> Option<Time> {
        let at = self.first_failed + NOTIFY_AFTER;
        (self.promised_retry && self.active_until >= at).then_some(at)
    }
}

impl Model {
    /// Notes that an operation has failed in the condition `key`, and returns it as it is then.
    pub(super) fn track(&mut self, key: &Key, attempt: &Attempt) -> Operation {
        let now = self.now;
        let operations = &mut self.find(key).unwrap().operations;
        let known = operations.extract_if(.., |known| known.name == attempt.name).next();
        let may_repeat_its_end = attempt.ends_as.is_some() && !attempt.name.correlation_id.is_empty();
        let mut operation = match known {
            Some(known) if known.failing || may_repeat_its_end => known,
            _ => Operation {
                name: attempt.name.clone(),
                failing: true,
                first_failed: now,
                ..Operation::default()
            },
        };
        operation.stage.clone_from(&attempt.stage);
        if operation.failing {
            operation.active_until = attempt.active_until;
            operation.promised_retry |= attempt.promises_retry;
            if attempt.number == 1 {
                operation.first_failed = now;
            }
        } else {
            self.note("rate: a repeated last attempt counts once");
        }
        operation.failing &= !attempt.is_counted;
        self.find(key).unwrap().operations.push(operation.clone());
        operation
    }

    /// Each condition that has an operation, oldest first, with the operation as that knows it.
    pub(super) fn places_of(&self, name: &Name) -> Vec<(Key, Operation)> {
        let mut places = Vec::new();
        for condition in &self.conditions {
            let own = condition.operations.iter().find(|operation| operation.name == *name);
            places.extend(own.map(|operation| (condition.key.clone(), operation.clone())));
        }
        places
    }

    /// Gives an operation its outcome in each condition that `is_meant`, and returns those conditions.
    /// The outcome counts once, and only if the operation is then failing nowhere.
    pub(super) fn finish(&mut self, name: &Name, outcome: OutcomeKind, is_meant: impl Fn(&Key) -> bool) -> Vec<Key> {
        let is_final = [OutcomeKind::Recovered, OutcomeKind::Closed].contains(&outcome);
        let mut reached = Vec::new();
        let mut was_failing = Vec::new();
        let mut fails_elsewhere = false;
        for (key, mut operation) in self.places_of(name) {
            if !is_meant(&key) {
                fails_elsewhere |= operation.failing;
                continue;
            }
            if operation.failing {
                was_failing.push((key.clone(), operation.clone()));
            } else if is_final {
                self.note("rate: an operation that has had its outcome is not counted again");
            } else {
                continue;
            }
            let operations = &mut self.find(&key).unwrap().operations;
            operations.retain(|other| other.name != *name);
            if !is_final && key.kind != Kind::Outage {
                operation.failing = false;
                operations.push(operation);
            }
            if is_final {
                self.find(&key).unwrap().notes.retain(|id| *id != name.correlation_id);
            }
            reached.push(key);
        }

        if fails_elsewhere {
            self.note("rate: an operation that still fails elsewhere is not counted yet");
        } else {
            self.count_outcome(&was_failing, outcome);
        }
        for key in &reached {
            self.tell_detectors(key, outcome, 1);
        }
        reached
    }

    /// So many `operations` have had an outcome in the condition `key`. It may be none.
    pub(super) fn tell_detectors(&mut self, key: &Key, outcome: OutcomeKind, operations: u64) {
        match outcome {
            OutcomeKind::Recovered => self.count_recoveries_in_outage(key, operations, EndReason::Recovered),
            OutcomeKind::Reconnected => self.count_recoveries_in_outage(key, operations, EndReason::Reconnected),
            _ => {}
        }
        if [OutcomeKind::Recovered, OutcomeKind::FellBack].contains(&outcome) {
            self.reset_guard_of(key);
        }
    }

    /// The outcome is put down to an outage if there is one, and of several to the one in which it was last active.
    fn count_outcome(&mut self, was_failing: &[(Key, Operation)], outcome: OutcomeKind) {
        let blamed = was_failing
            .iter()
            .max_by_key(|(key, operation)| (key.kind == Kind::Outage, operation.active_until));
        let Some((key, _)) = blamed else { return };
        if was_failing.len() > 1 {
            self.note("rate: an operation in several conditions counts once");
        }
        match outcome {
            OutcomeKind::Recovered => {
                self.note("rate: recovered");
                self.totals.recovered += 1;
            }
            OutcomeKind::FellBack => {
                self.note("rate: a fallback counts as recovered");
                self.totals.recovered += 1;
            }
            OutcomeKind::GaveUp => {
                self.note("rate: gave up");
                self.totals.gave_up += 1;
                let first_failed = was_failing.iter().map(|(_, operation)| operation.first_failed).min();
                self.count_give_up(key, first_failed.unwrap());
            }
            _ => {}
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
        let fails_elsewhere = self.places_of(&operation.name).iter().any(|(_, other)| other.failing);
        if overdue && !fails_elsewhere {
            self.note("rate: abandoned");
            self.totals.abandoned += 1;
        }
    }
}
