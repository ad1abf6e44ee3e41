//! An outcome settles the operations that it is about, and ends the conditions in which nothing fails any more.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_proto::{
    journal::{ConditionKind, Description, Timing},
    v1::{Outcome, OutcomeKind, Tier},
};

use crate::{
    engine::{
        Disposition, Engine,
        admission::Allowance,
        conditions::{Key, sample},
        history::Lesson,
        lookup::{Label, Labels, ScopePath},
        operations::{Attempt, Identity, Named, Place, Settled, ending_of},
        reach::Reach,
    },
    ingest,
    model::{
        names::{Code, ConditionNumber, Scope},
        tally::Ending,
        text,
    },
};

/// Of the conditions that one outcome is about, history hears of this many.
const LESSON_CONDITIONS_MAX: usize = 100;

/// Where the operations of an outcome were failing, each with the correlation ids that the outcome named there.
type Places<'a> = BTreeMap<Place, Vec<&'a str>>;

impl Engine {
    pub(in crate::engine) fn handle_outcome(&mut self, service: &str, outcome: &Outcome) -> Disposition {
        let scope = Scope::new(&outcome.scope);
        let code = self.policy.triage.safe_name(&outcome.code, text::code);
        let code = (!code.is_empty()).then(|| Code::stored(&code));
        let stage = self.policy.triage.safe_name(&outcome.stage, text::name);
        let salt = self.summary.salt;
        let reach = Reach {
            service,
            kind: outcome.kind(),
            scope: ScopePath::of(scope.borrowed()),
            code,
            stage: (!stage.is_empty()).then_some(&stage),
            labels: Labels {
                code: code.map(Label::code),
                stage: Label::stage(sample::stage_hash(&stage, salt)),
            },
            ids: outcome
                .correlation_ids
                .iter()
                .map(|id| (Identity::id_of(service, id, salt), id.as_str()))
                .collect(),
            outcome,
        };

        self.learn_from(&reach);
        let covered = self.covered_by(&reach);
        let mut places = self.settle_tracked_and_untracked(&reach);
        let settled_in: BTreeSet<_> = places.keys().map(|place| place.condition).collect();
        for place in covered.iter().filter_map(|&number| self.own_place(number)) {
            places.entry(place).or_default();
        }
        let descriptions = self.descriptions_at(&places, reach.kind);

        for &number in &covered {
            // An outcome of one stage leaves the operations of other stages failing.
            if reach.covers_whole_conditions() || !self.has_failing_operations(number) {
                self.end_by_outcome(number, reach.kind);
            }
        }
        self.conclude(settled_in, reach.kind);

        for (description, ids) in descriptions {
            match reach.kind {
                OutcomeKind::GaveUp => self.graduate(&description, ids),
                _ => {
                    let finding = self.detectors.runaway.note_recovery(&Key::of(&description));
                    self.act_on(finding);
                }
            }
        }
        if reach.covers_whole_conditions() {
            let findings = self.detectors.note_outcome_of_scope(&reach);
            self.act_on(findings);
        }
        if places.is_empty() && covered.is_empty() {
            Disposition::Unmatched
        } else {
            Disposition::Settled
        }
    }

    /// The failure of a last attempt is a give-up, whether or not there was room to track it.
    pub(super) fn give_up(&mut self, key: &Key<'_>, attempt: &Attempt<'_>, is_tracked: bool) {
        let operation = Named {
            scope: ScopePath::of(attempt.scope),
            id: attempt.identity.id,
        };
        let was_counted = attempt.has_correlation_id && self.operations.is_settled(&operation);
        let settled = self.settle(&operation, OutcomeKind::GaveUp);
        let mut conditions: BTreeSet<_> = settled.places.iter().map(|place| place.condition).collect();

        if !is_tracked && !was_counted && settled.ended.is_none() {
            self.count_endings(key, Ending::GaveUp, 1);
            self.note_give_up(key);
        }
        // Its earlier attempts may be among the untracked operations of the outage.
        if !attempt.is_first && !settled.was_in_outage && !was_counted {
            let own_outage = key.as_outage();
            let outages = [
                own_outage,
                Key {
                    folded: true,
                    ..own_outage
                },
            ];
            let outage = outages.iter().find_map(|outage| self.conditions.find(outage));
            let has_untracked = |&outage: &_| self.conditions.untracked_quiet_at(outage, &self.policy.rules).is_some();
            if let Some(outage) = outage.filter(has_untracked) {
                self.conditions.settle_untracked(outage, attempt.identity.id);
                conditions.insert(outage);
            }
        }
        self.conclude(conditions, OutcomeKind::GaveUp);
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
        for operation in &operations {
            for place in self.settle(operation, reach.kind).places {
                places.entry(place).or_default().extend(reach.ids.get(&operation.id));
            }
        }

        let ending = ending_of(reach.kind);
        for id in unknown_ids {
            let Some(condition) = self.conditions.likeliest_untracked(reach) else {
                break;
            };
            let counts = self.conditions.settle_untracked(condition, id);
            self.count_endings_in(condition, ending, counts.into());
            let place = self.own_place(condition).unwrap_or_else(|| Place {
                condition,
                scope: reach.scope.clone(),
            });
            // The id is not listed there, since it may be another scope's.
            places.entry(place).or_default();
        }
        if reach.covers_whole_conditions() {
            for condition in self.conditions.untracked_within(reach).collect::<Vec<_>>() {
                let untracked = self.conditions.take_untracked(condition).unwrap_or_default();
                self.count_endings_in(condition, ending, untracked.count);
            }
        }
        places
    }

    /// Ends an operation, and counts it unless that was done before.
    fn settle(&mut self, operation: &Named, outcome: OutcomeKind) -> Settled {
        let settled = self.operations.settle(operation, outcome, &self.conditions);
        let Some(ended) = &settled.ended else { return settled };
        let Some(description) = self
            .conditions
            .get(ended.place.condition)
            .map(|entry| entry.description.clone())
        else {
            return settled;
        };
        let key = Key {
            scope: ended.place.scope.scope(),
            ..Key::of(&description)
        };
        self.count_endings(&key, ending_of(outcome), 1);
        match outcome {
            OutcomeKind::Recovered => self
                .outbox
                .time_recovery(&key, self.summary.time.saturating_sub(ended.first_failed)),
            OutcomeKind::GaveUp => self.note_give_up(&key),
            _ => {}
        }
        settled
    }

    fn note_give_up(&mut self, key: &Key<'_>) {
        let (detectors, context) = self.detectors();
        let finding = detectors.runaway.note_give_up(key, &context);
        self.act_on(finding);
    }

    /// Ends those of `conditions` in which nothing is failing any more. A fold outlasts its operations.
    fn conclude(&mut self, conditions: BTreeSet<ConditionNumber>, outcome: OutcomeKind) {
        for number in conditions {
            if self.own_place(number).is_some() && !self.has_failing_operations(number) {
                self.end_by_outcome(number, outcome);
            } else {
                // The operation that has ended may be the one whose retry it was waiting for.
                self.conditions.reschedule(number, &self.policy.rules);
            }
        }
    }

    /// Whether any operation of a condition is failing, or may be for all that is known.
    fn has_failing_operations(&self, number: ConditionNumber) -> bool {
        let untracked_quiet_at = self.conditions.untracked_quiet_at(number, &self.policy.rules);
        self.operations.has_failing_in(number) || untracked_quiet_at.is_some_and(|quiet_at| quiet_at > self.now())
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

    /// The conditions that a recovery or a give-up has further consequences for, each at the scope of its
    /// operations. They are copied, since the outcome is about to end some of them.
    fn descriptions_at<'a>(&self, places: &'a Places<'a>, outcome: OutcomeKind) -> Vec<(Description, &'a [&'a str])> {
        let has_consequences = |description: &&Description| match outcome {
            OutcomeKind::Recovered => true,
            OutcomeKind::GaveUp => description.kind() == ConditionKind::Outage,
            _ => false,
        };
        let description_at = |(place, ids): (&Place, &'a Vec<&'a str>)| {
            let description = self
                .conditions
                .get(place.condition)
                .map(|entry| &entry.description)
                .filter(has_consequences)?;
            Some((
                Description {
                    scope: place.scope.scope().as_str().into(),
                    ..description.clone()
                },
                &ids[..],
            ))
        };
        places.iter().filter_map(description_at).collect()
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
            let of_operations = self.operations.conditions_within(reach).take(LESSON_CONDITIONS_MAX);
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

    /// Retries ran out, so what was everyone's wait becomes this request's failure.
    fn graduate(&mut self, outage: &Description, correlation_ids: &[&str]) {
        let key = Key {
            tier: Tier::C,
            kind: ConditionKind::Passing,
            folded: false,
            ..Key::of(outage)
        };
        let outage_has_ended = self.conditions.get(ConditionNumber(outage.number)).is_none();
        let allowance = if outage_has_ended && !outage.folded {
            Allowance::Everyone
        } else {
            self.admission.allow(&key, &self.policy.limits, self.summary.time)
        };
        let existing = self.conditions.find(&key);
        let timing = Timing {
            retry_at: 0,
            auto_retry: false,
            ..outage.timing.unwrap_or_default()
        };
        // A fold has only the catalog's words, which must not replace a failure's own.
        let better_sample = existing
            .filter(|_| outage.folded)
            .and_then(|number| self.conditions.get(number));
        let sample = ingest::failure(&better_sample.map_or(outage, |entry| &entry.description).sample);
        let number = match allowance {
            Allowance::Everyone => self.raise(&key, sample, timing),
            Allowance::OwnScope if existing.is_none() => {
                let number = self.open(Description {
                    announced: false,
                    ..sample::raised(&self.policy, &key, sample)
                });
                self.conditions
                    .renew(number, timing, self.summary.time, &self.policy.rules);
                number
            }
            Allowance::OwnScope | Allowance::Nobody(_) => return,
        };
        for id in correlation_ids {
            self.conditions.mention(number, id);
        }
    }
}
