//! Counts a failure in an open or a new condition. Over a limit, it joins one shared condition, called a
//! fold, or is only counted, as suppressed.

use std::borrow::Cow;

use faultgate_proto::{
    journal::{ConditionKind, Description},
    v1::{Category, EndReason, Failure, Flaw, Loudness, NoticeKind, StatusLevel},
};

use super::judged::Judged;
use crate::{
    Millis,
    engine::{
        Disposition, Engine,
        admission::Allowance,
        conditions::{Key, OTHER_DEPENDENCY, Occurrence, lifecycle, sample, timing},
        notes::NewNote,
        operations::Identity,
    },
    ingest::{self, FailureView},
    model::{
        names::{Code, ConditionNumber, Scope},
        tally::Counter,
        text,
    },
    triage::{Policy, Verdict, tier},
};

/// A new tier A is told after this long, so that the failures that were sent with it share its notice.
const BLOCK_WINDOW: Millis = 2;

impl Engine {
    pub(in crate::engine) fn handle_failure(
        &mut self,
        service: &str,
        view: &FailureView<'_>,
        verdict: &Verdict<'_>,
        flaw: Flaw,
        policy: &Policy,
    ) -> Disposition {
        let triage = &policy.triage;
        let tier = tier::derive(verdict, view.is_last_attempt(), &policy.rules);
        let kind = lifecycle::kind(tier, view.evidence.warning, view.fallback.is_some());
        let scope = Scope::new(view.scope);
        // Each component's fallback is a condition of its own, unless the producer groups them itself.
        let fallback = view.fallback.filter(|_| view.evidence.fingerprint.is_empty());
        let component = fallback.map(|(component, _)| triage.safe_name(component, text::name));
        let environment = match view.environment {
            "" => Cow::Borrowed(""),
            environment => triage.safe_name(environment, text::environment),
        };
        let dependency = triage.dependency_of(&view.evidence, verdict);
        let mut failure = Judged {
            view,
            verdict,
            dependency: &dependency,
            key: Key {
                service,
                scope: scope.borrowed(),
                category: verdict.category,
                code: Code::stored(&verdict.code),
                fingerprint: component.as_deref().unwrap_or(&verdict.fingerprint),
                environment: &environment,
                dependency: &dependency,
                tier,
                kind,
                silent: verdict.silent && kind != ConditionKind::Block,
                folded: false,
            },
            timing: timing::of(view, verdict, tier, self.now()),
            tier_while_retried: tier::derive(verdict, false, &policy.rules),
            is_in_an_incident: false,
        };

        let disposition = self.place(&mut failure);
        self.count_failure(&failure, disposition);
        failure.is_in_an_incident = self.count_in_incident(&failure, disposition);
        // Input that could not be read is no operation, and never a reason to page.
        if !matches!(flaw, Flaw::Unspecified | Flaw::InvalidField) {
            return disposition;
        }
        // A one-off warning is no operation either: the work carried on, and no outcome will follow.
        if !view.evidence.warning || kind == ConditionKind::Degraded {
            self.handle_attempt(&failure, disposition);
        }
        if failure.may_page() {
            match disposition.condition() {
                // The block may have been opened by a failure that was to page nobody.
                Some(block) if kind == ConditionKind::Block => self.make_loud(block),
                _ if failure.is_one_request() => self.watch_for_surge(&failure, disposition),
                _ => {}
            }
        }
        disposition
    }

    /// Finds a failure its condition. Past the cap on dependencies, that changes its key.
    fn place(&mut self, failure: &mut Judged<'_>) -> Disposition {
        if let Some(number) = self.conditions.find(&failure.key) {
            return Disposition::Repeated(number);
        }
        if failure.key.names_a_dependency() && !self.conditions.has_room_for_dependency(&failure.key) {
            failure.key.dependency = OTHER_DEPENDENCY;
            return self.place(failure);
        }
        match self.conditions.find_without_dependency(&failure.key) {
            Some(number) => self.adopt(number, failure),
            None => self.admit(failure),
        }
    }

    /// A condition that an earlier release stored keeps its id, and takes the dependency and environment of `failure`.
    fn adopt(&mut self, number: ConditionNumber, failure: &Judged<'_>) -> Disposition {
        let key = &failure.key;
        self.conditions.change_description(number, |description| {
            description.dependency = key.dependency.into();
            description.environment = key.environment.into();
            description.knows_dependency = true;
        });
        self.move_to_its_incident(number);
        self.outbox.enqueue(number, NoticeKind::Changed, self.summary.time);
        // This failure's operation is stored under other hashes from now on, and must not count twice.
        let as_stored = Key {
            environment: "",
            dependency: "",
            ..*key
        };
        let replaced = Identity::of(&as_stored, failure.view.correlation_id, 0, self.summary.salt);
        if let Some(entry) = self.conditions.get(number) {
            self.operations
                .refile(&entry.description, replaced.in_condition(number));
        }
        Disposition::Repeated(number)
    }

    /// Decides about a failure that has no condition yet.
    fn admit(&mut self, failure: &Judged<'_>) -> Disposition {
        let key = &failure.key;
        let now = self.now();
        let allowance = match key.kind {
            ConditionKind::Block => self
                .admit_block(key)
                .map_or_else(Allowance::Nobody, |()| Allowance::Everyone),
            _ => self.admission.allow(key, &self.policy.limits, now),
        };
        match allowance {
            Allowance::Nobody(flood) if key.kind == ConditionKind::Passing => {
                self.outbox.count_failures(&flood, 1);
                self.outbox.suppress(&flood, 1, None, now);
                Disposition::Suppressed
            }
            Allowance::Nobody(flood) => {
                let fold = self.fold(&flood, |engine, key| {
                    describe(&engine.policy, key, Failure::default(), failure)
                });
                Disposition::Folded(fold)
            }
            Allowance::Everyone | Allowance::OwnScope => {
                let description = describe(&self.policy, key, ingest::failure(failure.view.raw), failure);
                Disposition::Opened(self.open(Description {
                    announced: allowance == Allowance::Everyone,
                    ..description
                }))
            }
        }
    }

    /// The one condition for the part of a storm that is over the limit, widened to take in `key`'s scope.
    pub(super) fn fold(
        &mut self,
        key: &Key<'_>,
        describe: impl FnOnce(&Self, &Key<'_>) -> Description,
    ) -> ConditionNumber {
        // Blocks past their cap overflow into a condition that blocks nobody.
        let is_overflow = key.kind == ConditionKind::Block;
        let scope = if is_overflow { Scope::WHOLE_SERVICE } else { key.scope };
        let key = Key {
            folded: true,
            scope,
            ..*key
        };
        let Some(fold) = self
            .conditions
            .find(&key)
            .and_then(|number| self.conditions.get(number))
        else {
            let mut description = describe(self, &key);
            if is_overflow {
                description.set_status(StatusLevel::Ok);
            }
            return self.open(description);
        };
        let number = fold.number();
        self.widen(number, key.scope);
        number
    }

    /// Moves a fold up to the closest scope that contains both its own and `scope`.
    pub(super) fn widen(&mut self, number: ConditionNumber, scope: Scope<&str>) {
        let Some(fold) = self.conditions.get(number) else {
            return;
        };
        let shared = Scope::stored(&fold.description.scope).shared_with(scope).as_str().len();
        if shared < fold.description.scope.len() {
            self.conditions
                .change_description(number, |description| description.scope.truncate(shared));
            self.outbox.enqueue(number, NoticeKind::Changed, self.summary.time);
        }
    }

    pub(super) fn open(&mut self, mut description: Description) -> ConditionNumber {
        let now = self.now();
        if description.kind() == ConditionKind::Block {
            if let Some(outage) = self
                .conditions
                .find(&Key::of(&description).as_outage())
                .filter(|_| !description.folded)
            {
                self.end(outage, EndReason::Escalated);
            }
            self.outbox.close_batch_by(now + BLOCK_WINDOW);
        }
        self.summary.last_condition += 1;
        let number = ConditionNumber(self.summary.last_condition);
        let (detectors, context) = self.detectors();
        let key = Key::of(&description);
        // A full disk that seemed to recover has most likely just served some reads.
        let refuses_only_some = key.kind == ConditionKind::Block
            && key.category == Category::System
            && detectors.flapping.has_just_recovered(&key);
        let away_for = detectors.flapping.note_opening(&key, &context);
        description.flapping = away_for.is_some();
        description.number = number.0;
        description.first_seen = now;
        self.join_incident(&mut description);
        self.conditions.open(description);
        if refuses_only_some {
            self.conditions.note_working(number, now);
        }
        if let Some(away_for) = away_for {
            self.conditions.note_return(number, away_for, &self.policy.rules);
        }
        self.outbox.enqueue(number, NoticeKind::Opened, now);
        number
    }

    /// Counts a failure in its condition, and what it says of fallbacks and waste in the metrics.
    fn count_failure(&mut self, failure: &Judged<'_>, disposition: Disposition) {
        let Judged {
            view,
            timing,
            key: Key { service, .. },
            ..
        } = *failure;
        let label = |name| self.policy.triage.safe_name(name, text::name).into_owned();
        if let Some((component, fallback)) = view.fallback {
            self.summary.totals.get_or_insert_default().fallbacks += 1;
            let counter = Counter::Fallbacks {
                service: service.into(),
                component: label(component),
                fallback: label(fallback),
            };
            self.outbox.count(counter, 1.0);
        }
        let mut wasted = Vec::new();
        for (unit, amount) in view.wasted() {
            let unit = label(unit);
            self.outbox.count(
                Counter::Wasted {
                    service: service.into(),
                    unit: unit.clone(),
                },
                amount,
            );
            wasted.push((unit, amount));
        }

        let Some(number) = disposition.condition() else { return };
        let is_folded = matches!(disposition, Disposition::Folded(_));
        let words = (!is_folded).then_some((view.raw, view.correlation_id));
        let occurrence = Occurrence {
            timing,
            words,
            wasted: &wasted,
        };
        if self
            .conditions
            .count(number, &occurrence, self.summary.time, &self.policy.rules)
        {
            self.schedule_repeat(number);
        }
        if !is_folded {
            let note = NewNote {
                correlation_id: view.correlation_id,
                user_message: view.user_message,
                unsafe_to_retry: view.partial_output || view.may_still_be_running,
            };
            self.add_note(number, &failure.key, note);
        }
        if failure.key.names_a_dependency() {
            self.update_hold(number);
        }
    }
}

/// The description of a new condition for `failure`, with `sample` to show.
fn describe(policy: &Policy, key: &Key<'_>, sample: Failure, failure: &Judged<'_>) -> Description {
    let mut description = sample::describe(policy, key, sample, failure.verdict);
    if failure.view.muted && description.loudness() == Loudness::Notify {
        description.set_loudness(Loudness::Status);
    }
    description
}
