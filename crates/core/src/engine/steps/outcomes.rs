//! An outcome settles the operations that it is about, and ends the conditions in which nothing fails any more.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::ConditionKind,
    v1::{Outcome, OutcomeKind},
};

use super::notes::ends_notes;
use crate::{
    engine::{
        Disposition, Engine,
        conditions::{Key, sample},
        detectors::Finding,
        history::Lesson,
        lookup::{Label, Labels, ScopePath},
        operations::{Identity, Named, Place, Places, Settled, ending_of},
        reach::Reach,
    },
    model::{
        names::{Code, ConditionNumber, Scope},
        text,
    },
    triage::Triage,
};

/// Of the conditions that one outcome is about, history hears of this many.
const LESSON_CONDITIONS_MAX: usize = 100;

impl Engine {
    pub(in crate::engine) fn handle_outcome(
        &mut self,
        service: &str,
        outcome: &Outcome,
        triage: &Triage,
    ) -> Disposition {
        let salt = self.summary.salt;
        let scope = Scope::new(&outcome.scope);
        let code = triage.safe_name(&outcome.code, text::code);
        let code = (!code.is_empty()).then(|| Code::stored(&code));
        let stage = triage.safe_name(&outcome.stage, text::name);
        let fingerprint = triage.safe_name(&outcome.fingerprint, text::name);
        let environment = triage.safe_name(&outcome.environment, text::environment);
        let dependency = triage.dependency_name(&outcome.dependency);
        // A dependency that tidies to nothing must not be taken for no narrowing at all.
        if dependency.is_empty() && !outcome.dependency.is_empty() {
            return Disposition::Unmatched;
        }
        let ids = outcome.correlation_ids.iter();
        self.apply_outcome(&Reach {
            service,
            kind: outcome.kind(),
            scope: ScopePath::of(scope.borrowed()),
            code,
            stage: (!stage.is_empty()).then_some(&stage),
            labels: Labels {
                code: code.map(Label::code),
                stage: Label::stage(sample::stage_hash(&stage, salt)),
                ..Labels::of_source(&fingerprint, &environment, &dependency)
            },
            ids: ids
                .map(|id| (Identity::id_of(service, id, salt), id.as_str()))
                .collect(),
            outcome,
        })
    }

    fn apply_outcome(&mut self, reach: &Reach<'_>) -> Disposition {
        self.learn_from(reach);
        if reach.kind == OutcomeKind::FellBack && reach.names_operations() {
            self.excuse_give_ups(reach);
        }
        let covered = self.covered_by(reach);
        let mut places = self.settle_tracked_and_untracked(reach);
        let mut settled_in: BTreeSet<_> = places.keys().map(|place| place.condition).collect();
        settled_in.extend(self.end_notes_named_by(reach));
        let is_unmatched = settled_in.is_empty() && covered.is_empty();
        for &number in &covered {
            if let Some(place) = self.own_place(number) {
                self.note_outcome_in(&place, reach.kind, 0);
                places.entry(place).or_default();
            }
        }
        // Copied now, since the outcome is about to end them.
        let given_up = if reach.kind == OutcomeKind::GaveUp {
            self.outages_at(&places)
        } else {
            Vec::new()
        };

        for &number in &covered {
            // An outcome of one stage leaves the operations of other stages failing.
            if reach.covers_whole_conditions() || !self.has_failing_operations(number) {
                self.end_by_outcome(number, reach.kind);
            }
        }
        self.conclude(settled_in, reach.kind);
        for (outage, correlation_ids) in given_up {
            self.graduate(&outage, correlation_ids);
        }
        if reach.covers_whole_conditions() {
            let findings = self.detectors.note_outcome_of_scope(reach);
            self.act_on(findings);
        }
        if is_unmatched {
            Disposition::Unmatched
        } else {
            Disposition::Settled
        }
    }

    /// The conditions that an outcome without correlation ids can end, oldest first.
    fn covered_by(&self, reach: &Reach<'_>) -> BTreeSet<ConditionNumber> {
        if reach.names_operations() {
            return BTreeSet::new();
        }
        self.conditions.endable_by(reach, reach.kind).collect()
    }

    /// Gives the outcome to every operation that it is about.
    fn settle_tracked_and_untracked<'a>(&mut self, reach: &Reach<'a>) -> Places<'a> {
        let (operations, unknown_ids) = self.operations.reached_by(reach);
        let mut places = Places::new();
        for operation in operations {
            for place in self.settle(&operation, reach.kind, reach.labels.source()).places {
                if ends_notes(reach.kind) {
                    self.end_note(place.condition, operation.id);
                }
                places.entry(place).or_default().extend(reach.ids.get(&operation.id));
            }
        }

        let ending = ending_of(reach.kind);
        for id in unknown_ids {
            let Some(condition) = self.conditions.likeliest_untracked(reach) else {
                break;
            };
            let counts = self.settle_unknown(condition, id, ending);
            let place = self.own_place(condition).unwrap_or_else(|| Place {
                condition,
                scope: reach.scope.clone(),
            });
            self.note_outcome_in(&place, reach.kind, counts.into());
            // The id is not listed there, since it may be another scope's.
            places.entry(place).or_default();
        }
        if reach.covers_whole_conditions() {
            for condition in self.conditions.untracked_within(reach).collect::<Vec<_>>() {
                let untracked = self.conditions.take_untracked(condition).unwrap_or_default();
                self.count_estimated_in(condition, ending, untracked.count);
            }
        }
        places
    }

    /// Ends an operation where it has the labels `within`, and counts it unless that was done before.
    pub(super) fn settle(&mut self, operation: &Named, outcome: OutcomeKind, within: Labels) -> Settled {
        let settled = self.operations.settle(operation, outcome, within, &self.conditions);
        if let Some(ended) = &settled.ended
            && let Some(entry) = self.conditions.get(ended.place.condition)
        {
            let description = entry.description.clone();
            let key = Key {
                scope: ended.place.scope.scope(),
                ..Key::of(&description)
            };
            self.count_endings(&key, ending_of(outcome), 1);
            let took = self.now().saturating_sub(ended.first_failed);
            match outcome {
                OutcomeKind::Recovered => self.outbox.time_recovery(&key, took),
                OutcomeKind::GaveUp => self.note_give_up(&key, ended.first_failed),
                _ => {}
            }
        }
        for place in &settled.places {
            self.note_outcome_in(place, outcome, 1);
        }
        settled
    }

    /// Tells the detectors that `operations` that were failing at `place` have had an outcome.
    fn note_outcome_in(&mut self, place: &Place, outcome: OutcomeKind, operations: u64) {
        let Some(entry) = self.conditions.get(place.condition) else {
            return;
        };
        let key = Key {
            scope: place.scope.scope(),
            ..Key::of(&entry.description)
        };
        // A request that failed in another way was none of the outage's operations, though its success is a good sign.
        let operations = if key.kind == ConditionKind::Outage {
            operations
        } else {
            0
        };
        let outage_over = self
            .detectors
            .outages
            .note_outcome(&key, outcome, operations, &self.policy.rules);
        if matches!(outcome, OutcomeKind::Recovered | OutcomeKind::FellBack) {
            self.note_success_in(place.condition, place.scope.scope());
        }
        let Some(Finding::OutageOver(page)) = outage_over else {
            return;
        };
        // The operation's own condition is about to be concluded. Any other page ends for the same reason.
        let is_own = page == place.condition && self.own_place(page).is_some();
        if !is_own && !self.has_failing_operations(page) {
            self.end_by_outcome(page, outcome);
        }
    }

    /// `None` for a fold, whose operations each have a scope of their own.
    fn own_place(&self, condition: ConditionNumber) -> Option<Place> {
        let entry = self
            .conditions
            .get(condition)
            .filter(|entry| !entry.description.folded)?;
        Some(Place {
            condition,
            scope: ScopePath::of(Scope::stored(&entry.description.scope)),
        })
    }

    fn learn_from(&mut self, reach: &Reach<'_>) {
        if !self.history.can_learn_from(reach) {
            return;
        }
        let numbers: BTreeSet<_> = if reach.covers_whole_conditions() {
            self.conditions
                .endable_by(reach, OutcomeKind::Closed)
                .take(LESSON_CONDITIONS_MAX)
                .collect()
        } else {
            let places = self.operations.places_within(reach).take(LESSON_CONDITIONS_MAX);
            let of_operations = places.map(|place| place.condition);
            let of_stage = self
                .conditions
                .endable_by(reach, OutcomeKind::Closed)
                .take_while(|_| !reach.names_operations());
            of_operations.chain(of_stage.take(LESSON_CONDITIONS_MAX)).collect()
        };
        let newest_first = numbers
            .into_iter()
            .rev()
            .filter_map(|number| self.conditions.get(number));
        let lesson = Lesson {
            reach,
            conditions: newest_first.filter(|entry| !entry.description.folded).collect(),
        };
        self.history
            .learn(&lesson, &self.policy, &mut self.outbox, self.summary.time);
    }
}
