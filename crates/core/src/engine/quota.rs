//! Turns readings of an allowance into one notice for each threshold that it passes.

use faultgate_proto::{
    journal::{Nature, Timing, Tracker, TrackerKey, TrackerKind},
    v1::{Category, EndReason, Failure, NoticeKind, Quota, Severity, Tier},
};

use super::{Engine, index::Key, notices::reset_moved};
use crate::text;

/// The percentages left at which something is said. A quota's step is how many of them it has reached.
const THRESHOLDS: [f64; 5] = [80.0, 50.0, 20.0, 10.0, 0.0];
const STANDING: u32 = 3;
const EXHAUSTED: u32 = 5;

impl Engine {
    pub(super) fn handle_quota(&mut self, service: &str, quota: &Quota) {
        let (now, reset_at) = (self.now(), quota.reset_at.map_or(0, |time| time.millis()));
        if (1..=now).contains(&reset_at) {
            // A late reading of a period that is over.
            return;
        }
        let (scope, name) = (text::scope(&quota.scope), text::name(&quota.name));
        let reached = |left: &&f64| quota.limit > 0.0 && (quota.limit - quota.used) * 100.0 <= quota.limit * **left;
        let step = THRESHOLDS.iter().filter(reached).count() as u32;
        let key = TrackerKey {
            kind: TrackerKind::Quota.into(),
            service: service.into(),
            scope: scope.to_string(),
            name: name.to_string(),
        };
        let mut tracker = self.take_tracker(&key).unwrap_or(Tracker { key: Some(key), ..Tracker::default() });

        // A reading that wavers by one step is no reset, or a quota at a threshold would speak again and again.
        let raised = quota.limit > tracker.limit || quota.limit <= 0.0;
        if step < tracker.step && (raised || tracker.step == EXHAUSTED || step == 0 || step + 1 < tracker.step) {
            self.end(tracker.condition, if raised { EndReason::Recovered } else { EndReason::Reset });
            (tracker.step, tracker.condition) = (0, 0);
        }

        let timing = Timing { reset_at, ..Timing::default() };
        let (code, tier, nature, severity) = match step {
            EXHAUSTED => ("QUOTA_EXHAUSTED", Tier::A, Nature::Block, Severity::Critical),
            STANDING.. => ("QUOTA_LOW", Tier::C, Nature::Degraded, Severity::Medium),
            _ => ("QUOTA_LOW", Tier::C, Nature::Passing, Severity::Low),
        };
        let silent = severity == Severity::Low;
        let key = Key {
            service,
            scope: &scope,
            category: Category::Usage,
            code,
            fingerprint: &name,
            tier,
            nature,
            silent,
            folded: false,
        };
        let existing = self.index.find(&key);
        // A reading that is refused here is taken up again with the next one.
        let speak = match step {
            EXHAUSTED => existing.is_none() && self.admit_block(&key).is_ok(),
            _ => step > tracker.step && self.limiter.check(&key, &self.policy.limits, now).is_ok(),
        };
        if speak {
            if existing != Some(tracker.condition) {
                self.end(tracker.condition, EndReason::Escalated);
            }
            let left = ((1.0 - quota.used / quota.limit) * 100.0).max(0.0);
            let message = format!("{name}: {} of {} used, {left:.0}% left", quota.used, quota.limit);
            let sample = Failure {
                message,
                severity: severity.into(),
                retryable: Some(false),
                warning: tier != Tier::A,
                ..Failure::default()
            };
            (tracker.step, tracker.condition) = (step, self.raise(&key, sample, timing));
        } else {
            self.renew(tracker.condition, timing);
            if self.state.get(tracker.condition).is_some_and(|entry| entry.standing() && reset_moved(entry)) {
                self.enqueue(tracker.condition, NoticeKind::Changed);
            }
        }
        if tracker.step > 0 {
            let due = if reset_at == 0 { now + self.policy.rules.tier_a_quiet.0 } else { reset_at };
            self.keep_tracker(Tracker { due, limit: quota.limit, ..tracker });
        }
    }
}
