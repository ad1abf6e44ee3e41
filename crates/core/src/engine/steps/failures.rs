//! A failure finds its place: an open condition, a new one, a fold or a suppressed count.

use faultgate_proto::{
    journal::{ConditionKind, Description, Timing},
    v1::{EndReason, Failure, Flaw, NoticeKind, StatusLevel},
};

use crate::{
    Millis,
    engine::{
        Disposition, Engine,
        admission::Allowance,
        conditions::{Key, Occurrence, lifecycle, sample, timing},
        operations::{Attempt, Identity},
    },
    ingest::{self, FailureView},
    model::{
        names::{Code, ConditionNumber, Scope},
        tally::Counter,
        text,
    },
    triage::{Verdict, tier},
};

/// A new tier A waits just long enough for the rest of its burst.
const BLOCK_WINDOW: Millis = 2;

impl Engine {
    pub(in crate::engine) fn handle_failure(
        &mut self,
        service: &str,
        failure: &FailureView<'_>,
        verdict: &Verdict<'_>,
        flaw: Flaw,
    ) -> Disposition {
        let is_warning = failure.evidence.warning;
        let tier = tier::derive(verdict, failure.is_last_attempt(), &self.policy.rules);
        let kind = lifecycle::kind(tier, is_warning, failure.fallback.is_some());
        let scope = Scope::new(failure.scope);
        // Each component's fallback is a condition of its own, unless the producer groups them itself.
        let fallback = failure.fallback.filter(|_| failure.evidence.fingerprint.is_empty());
        let component = fallback.map(|(component, _)| self.policy.triage.safe_name(component, text::name));
        let key = Key {
            service,
            scope: scope.borrowed(),
            category: verdict.category,
            code: Code::stored(&verdict.code),
            fingerprint: component.as_deref().unwrap_or(&verdict.fingerprint),
            tier,
            kind,
            silent: verdict.silent && kind != ConditionKind::Block,
            folded: false,
        };
        let timing = timing::of(failure, verdict, tier, self.now());

        let disposition = match self.conditions.find(&key) {
            Some(number) => Disposition::Repeated(number),
            None => self.admit(&key, failure, verdict),
        };
        self.count_failure(service, failure, timing, disposition);

        // A one-off warning is no operation: the work carried on, and no outcome will follow.
        // Nor is input that could not be read.
        let was_read = matches!(flaw, Flaw::Unspecified | Flaw::InvalidField);
        if was_read && (!is_warning || kind == ConditionKind::Degraded) {
            let attempt = self.attempt_of(&key, failure, timing);
            let is_tracked = disposition
                .condition()
                .is_some_and(|number| self.track(number, &attempt));
            if attempt.is_last {
                self.give_up(&key, &attempt, is_tracked);
            }
        }
        disposition
    }

    /// Decides about a failure that has no condition yet.
    fn admit(&mut self, key: &Key<'_>, failure: &FailureView<'_>, verdict: &Verdict<'_>) -> Disposition {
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
                    sample::describe(&engine.policy, key, Failure::default(), verdict)
                });
                Disposition::Folded(fold)
            }
            Allowance::Everyone | Allowance::OwnScope => {
                let description = sample::describe(&self.policy, key, ingest::failure(failure.raw), verdict);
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
        let shared = Scope::stored(&fold.description.scope)
            .shared_with(key.scope)
            .as_str()
            .len();
        if shared < fold.description.scope.len() {
            self.conditions
                .change_description(number, |description| description.scope.truncate(shared));
            self.outbox.enqueue(number, NoticeKind::Changed, self.summary.time);
        }
        number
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
        description.flapping = detectors.flapping.note_opening(&Key::of(&description), &context);
        description.number = number.0;
        description.first_seen = now;
        self.conditions.open(description);
        self.outbox.enqueue(number, NoticeKind::Opened, now);
        number
    }

    /// Counts a failure in its condition, and what it says of fallbacks and waste in the metrics.
    fn count_failure(&mut self, service: &str, failure: &FailureView<'_>, timing: Timing, disposition: Disposition) {
        let label = |name| self.policy.triage.safe_name(name, text::name).into_owned();
        if let Some((component, fallback)) = failure.fallback {
            self.summary.totals.get_or_insert_default().fallbacks += 1;
            let counter = Counter::Fallbacks {
                service: service.into(),
                component: label(component),
                fallback: label(fallback),
            };
            self.outbox.count(counter, 1.0);
        }
        let mut wasted = Vec::new();
        for (unit, amount) in failure.wasted() {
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
        let words = (!is_folded).then_some((failure.raw, failure.correlation_id));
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
    }

    fn attempt_of<'a>(&self, key: &Key<'a>, failure: &FailureView<'_>, timing: Timing) -> Attempt<'a> {
        let stage = match failure.stage {
            "" => 0,
            stage => sample::stage_hash(&self.policy.triage.safe_name(stage, text::name), self.summary.salt),
        };
        let retry = failure.retry.unwrap_or_default();
        Attempt {
            identity: Identity::of(key, failure.correlation_id, stage, self.summary.salt),
            scope: key.scope,
            stage,
            has_correlation_id: !failure.correlation_id.is_empty(),
            is_first: retry.attempt <= 1,
            is_last: failure.is_last_attempt(),
            retrying: retry.attempt > 0 || retry.after.is_some(),
            active_until: self.now().max(timing.retry_at),
        }
    }
}
