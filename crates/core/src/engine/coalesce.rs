//! Finds each failure its place: an existing condition, a new one, a fold or a suppressed count.

use faultgate_proto::{
    journal::{Head, Nature, Timing},
    v1::{EndReason, Failure, Flaw, NoticeKind, OutcomeKind, StatusLevel, Tier},
};
use prost::Message;

use super::{Engine, index::Key, lifecycle, operations::Identity, sample};
use crate::{Millis, decode::FailureView, scope, tally::Counter, text, tier, triage::Verdict};

/// A new tier A waits just long enough for the rest of its burst.
const BLOCK_WINDOW: Millis = 2;
/// A wait beyond this is cut short, so that nothing stands for ever on a producer's word.
const WAIT_MAX: Millis = 86_400_000;
const CORRELATION_IDS_MAX: usize = 10;
const WASTED_UNITS_MAX: usize = 8;
/// The bytes of undecoded samples, in all. When they are spent, notices show an older sample.
const LATEST_BYTES_MAX: usize = 2 << 20;

impl Engine {
    pub(super) fn handle_failure(
        &mut self,
        service: &str,
        failure: &FailureView<'_>,
        verdict: &Verdict<'_>,
        flaw: Flaw,
    ) {
        let warning = failure.evidence.warning;
        let last_attempt = failure.is_last_attempt();
        let tier = tier::derive(verdict, last_attempt, &self.policy.rules);
        let nature = lifecycle::nature(tier, warning, failure.fallback.is_some());
        // Each component's fallback is a condition of its own.
        let component =
            failure.fallback.filter(|_| failure.evidence.fingerprint.is_empty()).map(|(of, _)| text::name(of));
        let key = Key {
            service,
            scope: &text::scope(failure.scope),
            category: verdict.category,
            code: &verdict.code,
            fingerprint: component.as_deref().unwrap_or(&verdict.fingerprint),
            tier,
            nature,
            silent: verdict.silent && nature != Nature::Block,
            folded: false,
        };
        let timing = timing(failure, verdict, tier, last_attempt, self.now());

        self.totals().failures += 1;
        self.tally_extras(service, failure);
        let own = self.index.find(&key);
        let place = own.or_else(|| self.admit(&key, failure, verdict));
        if let Some(number) = place {
            let folded = own.is_none() && self.state.get(number).is_some_and(|entry| entry.head.folded);
            self.count(number, failure, timing, folded);
        }

        // A one-off warning is no operation: the work carried on, and no outcome will follow.
        // Nor is input that could not be read.
        if (!warning || nature == Nature::Degraded) && matches!(flaw, Flaw::Unspecified | Flaw::InvalidField) {
            let operation = Identity::of(&key, failure.correlation_id, self.state.summary.salt);
            if let Some(number) = place {
                self.track(operation.in_condition(number), failure, timing, last_attempt);
            }
            if last_attempt {
                let settled = self.settle(operation, OutcomeKind::GaveUp);
                self.conclude(settled, OutcomeKind::GaveUp);
            }
        }
    }

    /// Decides about a failure that has no condition yet. `None` means that it was suppressed.
    fn admit(&mut self, key: &Key<'_>, failure: &FailureView<'_>, verdict: &Verdict<'_>) -> Option<u64> {
        let verdict_of_limit = match key.nature {
            Nature::Block => self.admit_block(key),
            _ => self.limiter.check(key, &self.policy.limits, self.state.summary.time),
        };
        let announced = match verdict_of_limit {
            Ok(()) => true,
            Err(flood) if key.nature != Nature::Passing => return Some(self.fold(&flood, verdict)),
            // A flood of codes gets no conditions at all, or it would evict everything else.
            Err(flood) if flood.code == key.code && self.limiter.check_own_scope() => false,
            Err(flood) => {
                self.draft.tally.add(failures(&flood), 1.0);
                self.suppress(&flood, 1, false);
                return None;
            }
        };
        let head = sample::head(&self.policy, key, crate::decode::failure(failure.raw), verdict);
        Some(self.open(Head { announced, ..head }))
    }

    /// The one condition for the part of a storm that is over the limit.
    fn fold(&mut self, key: &Key<'_>, verdict: &Verdict<'_>) -> u64 {
        let overflow = key.nature == Nature::Block;
        let key = Key { folded: true, scope: if overflow { "" } else { key.scope }, ..*key };
        let Some(entry) = self.index.find(&key).and_then(|number| self.state.get(number)) else {
            let mut head = sample::head(&self.policy, &key, Failure::default(), verdict);
            if overflow {
                head.set_status(StatusLevel::Ok);
            }
            return self.open(head);
        };
        let number = entry.head.number;
        if !scope::contains(&entry.head.scope, key.scope) {
            self.change_head(number, |head| head.scope.truncate(scope::shared(&head.scope, key.scope).len()));
            self.enqueue(number, NoticeKind::Changed);
        }
        number
    }

    /// Opens a condition of the gateway's own making, or renews it. It counts as no failure.
    pub(super) fn raise(&mut self, key: &Key<'_>, sample: Failure, timing: Timing) -> u64 {
        let policy = std::sync::Arc::clone(&self.policy);
        let encoded = Failure { code: key.code.into(), ..sample.clone() }.encode_to_vec();
        let verdict = policy.triage.judge(key.service, &FailureView::of(&encoded).evidence);
        let head = sample::head(&policy, key, sample, &verdict);
        let number = match self.index.find(key) {
            Some(number) => {
                // An opening that has yet to leave now goes to everyone.
                let opening = self.locals.get(&number).is_some_and(|local| local.queued == Some(NoticeKind::Opened));
                self.change_head(number, |old| (old.sample, old.announced) = (head.sample, old.announced || opening));
                self.enqueue(number, NoticeKind::Changed);
                number
            }
            None => self.open(head),
        };
        self.renew(number, timing);
        number
    }

    /// Keeps a condition from expiring, without a failure.
    pub(super) fn renew(&mut self, number: u64, timing: Timing) {
        let now = self.now();
        if let Some((progress, _)) = self.touch(number) {
            (progress.last_seen, progress.timing, progress.ending) = (now, Some(timing), 0);
        }
        self.arm(number);
    }

    fn open(&mut self, mut head: Head) -> u64 {
        if head.nature() == Nature::Block {
            let outage = Key { tier: Tier::B, nature: Nature::Outage, ..Key::of(&head) };
            if let Some(outage) = self.index.find(&outage).filter(|_| !head.folded) {
                self.end(outage, EndReason::Escalated);
            }
            self.open_batch(BLOCK_WINDOW);
        }
        self.state.summary.last_condition += 1;
        let number = self.state.summary.last_condition;
        (head.number, head.first_seen, head.flapping) = (number, self.now(), self.note_opening(&head));
        self.index.add(&head);
        self.state.put(head);
        self.draft.heads.insert(number);
        self.enqueue(number, NoticeKind::Opened);
        number
    }

    /// The whole cost of a repeat.
    fn count(&mut self, number: u64, failure: &FailureView<'_>, mut timing: Timing, folded: bool) {
        let (now, room) = (self.now(), LATEST_BYTES_MAX.saturating_sub(self.latest_bytes));
        let Some((progress, local)) = self.touch(number) else { return };
        let first = progress.last_seen == 0;
        if progress.held == 0 {
            progress.held_since = now;
        }
        progress.held += 1;
        local.untallied += 1;
        if timing.reset_at == 0 {
            timing.reset_at = progress.timing.map(|old| old.reset_at).filter(|&old| old > now).unwrap_or(0);
        }
        // More of the same only postpones things, but for an escalation, which can wait a moment.
        let moves = progress.held == 1
            || (progress.last_seen / 64, progress.timing, progress.ending) != (now / 64, Some(timing), 0);
        (progress.last_seen, progress.timing, progress.ending) = (now, Some(timing), 0);
        for (unit, amount) in failure.wasted() {
            let unit = text::name(unit);
            if progress.wasted.len() < WASTED_UNITS_MAX || progress.wasted.contains_key(&*unit) {
                let sum = progress.wasted.entry(unit.into_owned()).or_default();
                *sum = (*sum + amount).min(f64::MAX);
            }
        }
        if !folded {
            local.remember(failure.correlation_id);
            let before = local.latest.capacity();
            if !first && failure.raw.len() <= before + room {
                local.latest.clear();
                local.latest.extend_from_slice(failure.raw);
                self.latest_bytes += local.latest.capacity() - before;
            }
        }
        if moves {
            self.arm(number);
        }
    }

    fn tally_extras(&mut self, service: &str, failure: &FailureView<'_>) {
        let label = |engine: &Self, text| engine.policy.triage.sanitize_text(&text::name(text), 128);
        if let Some((component, name)) = failure.fallback {
            self.totals().fallbacks += 1;
            let (component, fallback) = (label(self, component), label(self, name));
            self.draft.tally.add(Counter::Fallbacks { service: service.into(), component, fallback }, 1.0);
        }
        for (unit, amount) in failure.wasted() {
            let unit = label(self, unit);
            self.draft.tally.add(Counter::Wasted { service: service.into(), unit }, amount);
        }
    }

    /// Moves a condition's failures into the tally, once a frame rather than once a record.
    pub(super) fn tally_failures(&mut self, number: u64) {
        let (Some(entry), Some(local)) = (self.state.get(number), self.locals.get_mut(&number)) else { return };
        local.touched = false;
        if local.untallied > 0 {
            self.draft.tally.add(failures(&Key::of(&entry.head)), std::mem::take(&mut local.untallied) as f64);
        }
    }
}

impl super::Local {
    pub(super) fn remember(&mut self, correlation_id: &str) {
        let ids = &mut self.correlation_ids;
        if !correlation_id.is_empty() && ids.len() < CORRELATION_IDS_MAX && !ids.iter().any(|id| id == correlation_id) {
            ids.push(text::name(correlation_id).into_owned());
        }
    }
}

fn failures(key: &Key<'_>) -> Counter {
    Counter::Failures { service: key.service.into(), category: key.category, code: key.code.into(), tier: key.tier }
}

fn timing(failure: &FailureView<'_>, verdict: &Verdict<'_>, tier: Tier, last_attempt: bool, now: Millis) -> Timing {
    let retry = failure.retry.unwrap_or_default();
    let from_now = |wait: Millis| now + wait.min(WAIT_MAX);
    let lifts_at = retry.reset_at.map(|time| time.millis()).filter(|&time| time != 0);
    let lifts_at = lifts_at.or(verdict.wait.filter(|_| tier == Tier::A || verdict.throttled).map(from_now));
    let auto_retry = verdict.retryable && !(last_attempt || failure.partial_output || failure.may_still_be_running);
    let wait = retry.after.map(|after| after.millis()).or(verdict.wait).or(lifts_at.map(|at| at.saturating_sub(now)));
    Timing {
        attempt: retry.attempt,
        max_attempts: retry.max_attempts,
        retry_at: wait.filter(|_| auto_retry).map_or(0, from_now),
        reset_at: lifts_at.unwrap_or(0),
        auto_retry,
        throttled: verdict.throttled,
    }
}
