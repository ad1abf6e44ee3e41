//! What an outcome is about, and what it ends.

use faultgate_proto::v1::{EndReason, Outcome, OutcomeKind, Tier};

use super::{
    Model,
    conditions::{Condition, Key, Kind},
    operations::Operation,
    scopes::is_within,
};

/// An outcome concerns its scope and those below. A code narrows it, and `reconnected` is about outages only.
fn concerns(service: &str, outcome: &Outcome, key: &Key) -> bool {
    key.service == service
        && is_within(&key.scope, &outcome.scope)
        && (outcome.code.is_empty() || outcome.code == key.code)
        && (outcome.kind() != OutcomeKind::Reconnected || key.kind == Kind::Outage)
}

/// Within those conditions, ids and a stage pick the operations. One that has given up can still recover or close.
fn picks(outcome: &Outcome, operation: &Operation) -> bool {
    (operation.failing || [OutcomeKind::Recovered, OutcomeKind::Closed].contains(&outcome.kind()))
        && (outcome.correlation_ids.is_empty() || outcome.correlation_ids.contains(&operation.name.correlation_id))
        && (outcome.stage.is_empty() || outcome.stage == operation.stage)
}

/// An outcome without ids is also about a condition in which no operation is failing, by its sample's stage.
fn picks_by_sample(outcome: &Outcome, condition: &Condition) -> bool {
    condition.operations.iter().all(|operation| !operation.failing)
        && outcome.correlation_ids.is_empty()
        && (outcome.stage.is_empty() || outcome.stage == condition.stage)
}

impl Model {
    pub(super) fn receive_outcome(&mut self, service: &str, outcome: &Outcome) {
        let mut names = Vec::new();
        let mut reached = Vec::new();
        for condition in self
            .conditions
            .iter()
            .filter(|condition| concerns(service, outcome, &condition.key))
        {
            let picked = condition
                .operations
                .iter()
                .filter(|operation| picks(outcome, operation));
            names.extend(picked.map(|operation| operation.name.clone()));
            if picks_by_sample(outcome, condition) {
                reached.push(condition.key.clone());
            }
        }
        // An operation ends as a whole, even in conditions of other codes and stages.
        for name in &names {
            reached.extend(self.finish(name, outcome.kind()));
        }

        let reached = self
            .conditions
            .iter()
            .filter(|condition| reached.contains(&condition.key));
        for condition in reached.cloned().collect::<Vec<_>>() {
            self.note_narrowing(outcome, &condition);
            self.end_if_nothing_fails(&condition.key, outcome.kind());
            match outcome.kind() {
                OutcomeKind::GaveUp if condition.key.kind == Kind::Outage => self.follow_with_tier_c(&condition),
                OutcomeKind::Recovered => self.reset_guard_of(&condition.key),
                _ => {}
            }
        }

        if outcome.correlation_ids.is_empty() && outcome.stage.is_empty() {
            match outcome.kind() {
                OutcomeKind::Recovered => self.reset_guards_within(service, &outcome.scope, &outcome.code),
                OutcomeKind::Closed if outcome.code.is_empty() => self.forget_scope(service, &outcome.scope),
                _ => {}
            }
        }
    }

    /// A condition ends when none of its operations is still failing, if the outcome is one that can end it.
    pub(super) fn end_if_nothing_fails(&mut self, key: &Key, outcome: OutcomeKind) {
        let Some(condition) = self.find(key) else { return };
        if condition.operations.iter().any(|operation| operation.failing) {
            return self.note("outcome: another operation keeps the condition open");
        }
        match (outcome, key.kind) {
            (OutcomeKind::Closed, _) => self.end(key, EndReason::Closed),
            (OutcomeKind::Recovered, _) => self.end_unless_flapping(key, EndReason::Recovered),
            (OutcomeKind::GaveUp, Kind::Outage) => self.end(key, EndReason::GaveUp),
            (OutcomeKind::Interrupted, Kind::Outage) => self.end_unless_flapping(key, EndReason::Interrupted),
            (OutcomeKind::Reconnected, Kind::Outage) => self.end_unless_flapping(key, EndReason::Reconnected),
            _ => {}
        }
    }

    /// When retries run out, tier C follows with the outage's sample. It counts no failure.
    fn follow_with_tier_c(&mut self, outage: &Condition) {
        self.note("outcome: tier C follows a give-up");
        let condition = self.open_or_renew(&Key {
            tier: Tier::C,
            kind: Kind::OneOff,
            ..outage.key.clone()
        });
        condition.stage.clone_from(&outage.stage);
        condition.retry_at = None;
    }

    fn forget_scope(&mut self, service: &str, scope: &str) {
        let is_gone = |key: &Key| key.service == service && is_within(&key.scope, scope);
        self.guards.retain(|guard| !is_gone(&guard.pause));
        self.comebacks.retain(|comebacks| !is_gone(&comebacks.key));
        self.quotas.retain(|quota| !is_gone(&quota.exhausted));
        self.components.retain(|component| !is_gone(&component.silence));
    }

    fn note_narrowing(&mut self, outcome: &Outcome, reached: &Condition) {
        if !outcome.correlation_ids.is_empty() && reached.key.scope != outcome.scope {
            self.note("outcome: an id reaches a scope below");
        }
        if !outcome.stage.is_empty() && reached.stage != outcome.stage {
            self.note("outcome: a stage other than the sample's");
        }
        if !outcome.code.is_empty() && reached.key.code != outcome.code {
            self.note("outcome: an operation ends under its other codes too");
        }
    }
}
