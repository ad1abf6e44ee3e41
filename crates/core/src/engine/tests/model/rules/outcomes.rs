//! What an outcome is about, and what it ends.

use faultgate_proto::v1::{
    EndReason, Outcome,
    OutcomeKind::{self, Closed, FellBack, GaveUp, Interrupted, Reconnected, Recovered},
    Tier,
};

use super::{
    Model,
    conditions::{Condition, Key, Kind, Waits},
    failures::Attempt,
    operations::{Name, Operation},
    scopes::is_within,
};

/// A field that an outcome leaves empty covers everything.
fn allows(narrowing: &str, value: &str) -> bool {
    narrowing.is_empty() || narrowing == value
}

/// Whether an operation that an outcome has picked gets that outcome in this condition too. Its code does not matter.
fn is_meant(outcome: &Outcome, key: &Key) -> bool {
    allows(&outcome.dependency, &key.dependency)
        && allows(&outcome.environment, &key.environment)
        && allows(&outcome.fingerprint, &key.fingerprint)
        && (outcome.kind() != Reconnected || key.kind == Kind::Outage)
}

/// An outcome concerns its scope and those below.
fn concerns(service: &str, outcome: &Outcome, key: &Key) -> bool {
    key.service == service
        && is_within(&key.scope, &outcome.scope)
        && allows(&outcome.code, &key.code)
        && is_meant(outcome, key)
}

/// Within those conditions, ids and a stage pick the operations. One that has given up can still recover or close.
fn picks(outcome: &Outcome, operation: &Operation) -> bool {
    (operation.failing || [Recovered, Closed].contains(&outcome.kind()))
        && (outcome.correlation_ids.is_empty() || outcome.correlation_ids.contains(&operation.name.correlation_id))
        && allows(&outcome.stage, &operation.stage)
}

/// An outcome without ids is also about a condition itself, by its sample's stage, if it could end that.
fn covers(outcome: &Outcome, condition: &Condition) -> bool {
    let end = condition.delayed_end.map(|end| end.reason);
    let waits_for_limit = end == Some(EndReason::Reset);
    let waits_for_quiet = condition.flap_quiet.is_some() && end.is_some() && !waits_for_limit;
    let is_outage = condition.key.kind == Kind::Outage;
    let could_end_it = match outcome.kind() {
        Closed => true,
        Recovered => !waits_for_quiet && condition.key.kind != Kind::Surge,
        Reconnected => is_outage && !waits_for_quiet,
        Interrupted => is_outage && !waits_for_quiet && !waits_for_limit,
        _ => is_outage && !waits_for_limit,
    };
    could_end_it && outcome.correlation_ids.is_empty() && allows(&outcome.stage, &condition.stage)
}

impl Model {
    pub(super) fn receive_outcome(&mut self, service: &str, outcome: &Outcome) {
        let kind = outcome.kind();
        let is_for_whole_conditions = outcome.correlation_ids.is_empty() && outcome.stage.is_empty();
        self.note_narrowing(service, outcome);
        if kind == FellBack && !outcome.correlation_ids.is_empty() {
            self.excuse_give_ups(service, outcome);
        }
        let covered =
            self.keys_where(|condition| concerns(service, outcome, &condition.key) && covers(outcome, condition));
        let mut reached = Vec::new();
        for name in self.picked_by(service, outcome) {
            for key in self.finish(&name, kind, |key| is_meant(outcome, key)) {
                self.note_reach(outcome, &key);
                reached.push((key, name.correlation_id.clone()));
            }
        }
        let lost_notes = self.end_named_notes(service, outcome);
        for key in &covered {
            if !key.folded && self.find(key).is_some() {
                self.tell_detectors(key, kind, 0);
            }
        }

        let finished_in = self.keys_where(|condition| {
            lost_notes.contains(&condition.key) || reached.iter().any(|(key, _)| *key == condition.key)
        });
        let mut given_up = self.conditions.clone();
        given_up.retain(|Condition { key, .. }| {
            kind == GaveUp
                && key.kind == Kind::Outage
                && !key.folded
                && (covered.contains(key) || finished_in.contains(key))
        });
        for key in &covered {
            if self
                .find(key)
                .is_some_and(|condition| !condition.has_failing_operations())
            {
                self.end_by_outcome(key, kind);
            }
        }
        for key in &finished_in {
            self.end_if_nothing_fails(key, kind);
        }
        for outage in given_up {
            let mut ids = outcome.correlation_ids.clone();
            ids.retain(|id| reached.contains(&(outage.key.clone(), id.clone())));
            self.follow_with_tier_c(&outage, &ids);
        }

        if is_for_whole_conditions {
            self.start_afresh(service, outcome);
        }
    }

    /// In exactly its scope, an outcome without a stage ends the notes of its ids even if their operations are not known.
    fn end_named_notes(&mut self, service: &str, outcome: &Outcome) -> Vec<Key> {
        let is_named = |id: &String| outcome.correlation_ids.contains(id);
        let keys = self.keys_where(|condition| {
            [Recovered, Closed].contains(&outcome.kind())
                && outcome.stage.is_empty()
                && condition.key.scope == outcome.scope
                && concerns(service, outcome, &condition.key)
                && condition.notes.iter().any(is_named)
        });
        for key in &keys {
            self.find(key).unwrap().notes.retain(|id| !is_named(id));
        }
        keys
    }

    /// A fallback has done the work of these operations, even if they had given up on the primary.
    fn excuse_give_ups(&mut self, service: &str, outcome: &Outcome) {
        let is_named = |operation: &Operation| {
            outcome.correlation_ids.contains(&operation.name.correlation_id) && allows(&outcome.stage, &operation.stage)
        };
        for key in self.keys_where(|condition| {
            concerns(service, outcome, &condition.key) && condition.operations.iter().any(is_named)
        }) {
            self.reset_guard_of(&key);
        }
    }

    fn picked_by(&self, service: &str, outcome: &Outcome) -> Vec<Name> {
        let mut names = Vec::new();
        for condition in &self.conditions {
            for operation in &condition.operations {
                let is_picked = concerns(service, outcome, &condition.key) && picks(outcome, operation);
                if is_picked && !names.contains(&operation.name) {
                    names.push(operation.name.clone());
                }
            }
        }
        names
    }

    /// An operation of the condition has had an outcome. It ends if that was its last, unless it is a steady page.
    pub(super) fn end_if_nothing_fails(&mut self, key: &Key, outcome: OutcomeKind) {
        let Some(condition) = self.find(key) else { return };
        if condition.has_failing_operations() {
            self.note("outcome: another operation keeps the condition open");
        } else if !condition.notes.is_empty() {
            return;
        } else if self.is_steady_page(key) {
            self.note("page: it outlasts its operations");
        } else {
            return self.end_by_outcome(key, outcome);
        }
        // The retry that tier B shows may have been that operation's, and a success shows that a limit has lifted.
        if key.kind == Kind::Outage {
            let waits = &mut self.find(key).unwrap().waits;
            waits.retry_at = None;
            if outcome == Recovered && waits.throttled {
                waits.reset_at = None;
            }
        }
    }

    fn end_by_outcome(&mut self, key: &Key, outcome: OutcomeKind) {
        match (outcome, key.kind) {
            (Closed, _) => self.end(key, EndReason::Closed),
            (Recovered, _) => self.end_unless_flapping(key, EndReason::Recovered),
            (Reconnected, Kind::Outage) => self.end_unless_flapping(key, EndReason::Reconnected),
            (GaveUp, Kind::Outage) => self.end_without_success(key, EndReason::GaveUp),
            (Interrupted, Kind::Outage) => self.end_without_success(key, EndReason::Interrupted),
            (FellBack, Kind::Outage) => self.end_without_success(key, EndReason::Recovered),
            _ => {}
        }
    }

    /// The work of a tier B is over, but nothing says that what it failed on is back.
    fn end_without_success(&mut self, key: &Key, reason: EndReason) {
        if self.is_steady_page(key) {
            return;
        }
        let now = self.now;
        let condition = self.find(key).unwrap();
        if let Some(until) = condition.waits.throttled_until(now) {
            condition.end_at(until, EndReason::Reset, now);
            self.note("throttle: it outlasts the request");
        } else if reason == EndReason::Interrupted && condition.flap_quiet.is_some() {
            self.end_unless_flapping(key, reason);
        } else {
            self.give_up_page(key);
            self.end(key, reason);
        }
    }

    /// When retries run out, tier C follows with the outage's sample. It counts no failure.
    fn follow_with_tier_c(&mut self, outage: &Condition, correlation_ids: &[String]) {
        self.note("outcome: tier C follows a give-up");
        let key = Key {
            tier: Tier::C,
            kind: Kind::OneOff,
            ..outage.key.clone()
        };
        let condition = self.open_or_renew(&key);
        condition.stage.clone_from(&outage.stage);
        condition.waits = Waits::default();
        for id in correlation_ids {
            let condition = self.find(&key).unwrap();
            if !condition.notes.contains(id) {
                condition.add_note(id);
            }
            let given_up = Attempt {
                name: Name::of(&key, id, ""),
                stage: outage.stage.clone(),
                active_until: self.now,
                is_counted: true,
                ..Attempt::default()
            };
            self.track(&key, &given_up);
        }
    }

    /// A scope that recovers or falls back resets its guards, even if no condition is left to end. One that closes is forgotten.
    fn start_afresh(&mut self, service: &str, outcome: &Outcome) {
        let is_in_scope = |key: &Key| key.service == service && is_within(&key.scope, &outcome.scope);
        if [Recovered, FellBack].contains(&outcome.kind()) && outcome.fingerprint.is_empty() {
            self.reset_guards_where("guard: a recovery of the scope resets it", |pause| {
                is_in_scope(pause) && allows(&outcome.code, &pause.fingerprint) && is_meant(outcome, pause)
            });
        }
        let narrowing = [
            &outcome.code,
            &outcome.dependency,
            &outcome.environment,
            &outcome.fingerprint,
        ];
        if outcome.kind() == Closed && narrowing.iter().all(|field| field.is_empty()) {
            self.guards.retain(|guard| !is_in_scope(&guard.pause));
            self.comebacks.retain(|comebacks| !is_in_scope(&comebacks.key));
            self.quotas.retain(|quota| !is_in_scope(&quota.exhausted));
            self.components.retain(|component| !is_in_scope(&component.silence));
        }
    }

    /// Notes each field that is all that keeps the outcome from some condition.
    fn note_narrowing(&mut self, service: &str, outcome: &Outcome) {
        let wider = [
            (
                "outcome: a dependency narrows it",
                Outcome {
                    dependency: String::new(),
                    ..outcome.clone()
                },
            ),
            (
                "outcome: an environment narrows it",
                Outcome {
                    environment: String::new(),
                    ..outcome.clone()
                },
            ),
            (
                "outcome: a fingerprint narrows it",
                Outcome {
                    fingerprint: String::new(),
                    ..outcome.clone()
                },
            ),
        ];
        for (rule, wider) in wider {
            if self.picked_by(service, &wider) != self.picked_by(service, outcome) {
                self.note(rule);
            }
        }
    }

    fn note_reach(&mut self, outcome: &Outcome, key: &Key) {
        if !outcome.correlation_ids.is_empty() && key.scope != outcome.scope {
            self.note("outcome: an id reaches a scope below");
        }
        if self
            .find(key)
            .is_some_and(|condition| !allows(&outcome.stage, &condition.stage))
        {
            self.note("outcome: a stage other than the sample's");
        }
        if !allows(&outcome.code, &key.code) {
            self.note("outcome: an operation ends under its other codes too");
        }
    }
}
