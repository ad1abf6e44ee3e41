//! A failure is noted as an attempt of its operation, and a last attempt is that operation's outcome.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{ConditionKind, Description, Timing},
    v1::{NoticeKind, OutcomeKind, StatusLevel},
};

use super::judged::Judged;
use crate::{
    Millis,
    engine::{
        Disposition, Engine,
        conditions::{Key, sample, timing},
        lookup::Labels,
        operations::{Attempt, Identity, Named, ending_of},
    },
    ingest,
    model::{names::ConditionNumber, text},
};

/// The end of a rate limit must move by more than this to be news.
const THROTTLE_DRIFT: Millis = 1000;

impl Engine {
    pub(super) fn handle_attempt(&mut self, failure: &Judged<'_>, disposition: Disposition) {
        let attempt = self.attempt_of(failure);
        let condition = disposition.condition();
        let tracking = condition.map(|number| self.track(number, &attempt)).unwrap_or_default();
        let first_failed = tracking.first_failed;

        if failure.is_infrastructure() && failure.may_page() {
            let is_new = !tracking.was_known || !attempt.has_correlation_id;
            self.watch_for_outage(failure, &attempt, is_new, disposition);
            if let Some((number, first_failed)) = condition.zip(first_failed)
                && attempt.retrying
                && attempt.ends_as.is_none()
            {
                self.watch_retries(number, &attempt, first_failed);
            }
        }
        if failure.key.kind == ConditionKind::Degraded {
            self.note_fallback(failure, &attempt);
        }
        if let Some(outcome) = attempt.ends_as {
            self.end_operation(failure, &attempt, outcome, first_failed.is_some());
        }
    }

    /// A fallback has done the work, so an earlier give-up on the primary is no sign of a runaway.
    fn note_fallback(&mut self, failure: &Judged<'_>, attempt: &Attempt<'_>) {
        let pause_over = self.detectors.runaway.note_success(&failure.key);
        self.act_on(pause_over);
        // The give-up may have been on another code or dependency than this failure names.
        if attempt.is_counted {
            for number in self.operations.settled_in(&Named::of(&failure.key, attempt.identity)) {
                self.note_success_in(number, attempt.scope);
            }
        }
    }

    fn attempt_of<'a>(&self, failure: &Judged<'a>) -> Attempt<'a> {
        let Judged { view, key, .. } = *failure;
        let salt = self.summary.salt;
        let stage = match view.stage {
            "" => 0,
            stage => sample::stage_hash(&self.policy.triage.safe_name(stage, text::name), salt),
        };
        let retry = view.retry.unwrap_or_default();
        let is_last = (1..=retry.attempt).contains(&retry.max_attempts);
        let on_a_fallback = key.kind == ConditionKind::Degraded;
        let has_correlation_id = !view.correlation_id.is_empty();
        // Without an id, a last attempt is the operation that its earlier attempts were, which named no fallback.
        let identified_by = if is_last { failure.primary_key() } else { key };
        let identity = Identity::of(&identified_by, view.correlation_id, stage, salt);
        Attempt {
            identity,
            scope: key.scope,
            stage,
            has_correlation_id,
            number: retry.attempt,
            ends_as: is_last.then_some(if on_a_fallback {
                OutcomeKind::FellBack
            } else {
                OutcomeKind::GaveUp
            }),
            is_counted: on_a_fallback && has_correlation_id && self.operations.is_settled(&Named::of(&key, identity)),
            retrying: retry.attempt > 0 || retry.after.is_some(),
            active_until: self.now().max(failure.timing.retry_at),
        }
    }

    /// A last attempt counts as its operation's outcome, whether or not there was room to track it.
    fn end_operation(&mut self, failure: &Judged<'_>, attempt: &Attempt<'_>, outcome: OutcomeKind, is_tracked: bool) {
        let key = failure.primary_key();
        let operation = Named::of(&key, attempt.identity);
        let was_counted = attempt.has_correlation_id && self.operations.is_settled(&operation);
        let settled = self.settle(&operation, outcome, Labels::default());
        let mut conditions: BTreeSet<_> = settled.places.iter().map(|place| place.condition).collect();

        if !is_tracked && !was_counted && settled.ended.is_none() {
            self.count_endings(&key, ending_of(outcome), 1);
            if outcome == OutcomeKind::GaveUp {
                self.note_give_up(&key, self.summary.time);
            }
        }
        if !attempt.is_first()
            && !settled.was_in_outage
            && !was_counted
            && let Some(outage) = self.settle_in_untracked_outage(&key, attempt.identity)
        {
            self.note_estimated(ending_of(outcome), 1);
            conditions.insert(outage);
        }
        if failure.is_infrastructure()
            && let Some(throttled) = self.throttle(failure)
        {
            self.update_hold(throttled);
            conditions.insert(throttled);
        }
        self.conclude(conditions, outcome);
    }

    /// The earlier attempts of an operation may be among the untracked operations of its outage.
    fn settle_in_untracked_outage(&mut self, key: &Key<'_>, identity: Identity) -> Option<ConditionNumber> {
        let own = key.as_outage();
        let folded = Key { folded: true, ..own };
        let outage = self.conditions.find(&own).or_else(|| self.conditions.find(&folded))?;
        self.conditions.get(outage)?.progress.untracked?;
        self.conditions.settle_untracked(outage, identity.id, None);
        Some(outage)
    }

    /// A rate limit outlasts the request that gave up on it, so tier B stands until the limit lifts.
    fn throttle(&mut self, failure: &Judged<'_>) -> Option<ConditionNumber> {
        let now = self.now();
        let until = timing::throttled_until(Some(failure.timing), now)?;
        let key = failure.key.as_outage();
        let Some(entry) = self
            .conditions
            .find(&key)
            .and_then(|number| self.conditions.get(number))
        else {
            self.admission.spend(&key, &self.policy.limits, now).ok()?;
            let sample = ingest::failure(failure.view.raw);
            let number = self.open(sample::describe(&self.policy, &key, sample, failure.verdict));
            self.conditions.renew(number, failure.timing, now, &self.policy.rules);
            return Some(number);
        };

        let number = entry.number();
        let told = entry.description.timing.unwrap_or_default();
        let is_news = entry.description.status() != StatusLevel::Throttled || until > told.reset_at + THROTTLE_DRIFT;
        let earlier = entry.progress.timing.unwrap_or_default();
        let timing = Timing {
            throttled: true,
            reset_at: until.max(earlier.reset_at),
            ..earlier
        };
        self.conditions.renew(number, timing, now, &self.policy.rules);
        if is_news {
            let set_throttled = |description: &mut Description| description.set_status(StatusLevel::Throttled);
            self.conditions.change_description(number, set_throttled);
            self.outbox.enqueue(number, NoticeKind::Changed, now);
        }
        Some(number)
    }
}
