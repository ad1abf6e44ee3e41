//! Turns readings of an allowance into one notice for each threshold that it passes.

use faultgate_proto::{
    journal::{ConditionKind, Timing, Tracker, TrackerKind},
    v1::{Category, EndReason, Failure, Quota, Severity, Tier},
};

use super::{
    context::Context,
    finding::{Alarm, AlarmClass, Finding, Memory, raised_by},
    trackers::{Trackers, unlabelled},
};
use crate::{
    model::{
        names::{Code, ConditionNumber, Scope},
        text,
    },
    state::{Row, Table},
};

/// The percentages left at which something is said. A quota's step is how many of them it has reached.
const THRESHOLDS: [f64; 5] = [80.0, 50.0, 20.0, 10.0, 0.0];
const STANDING: u32 = 3;
const EXHAUSTED: u32 = 5;

/// Has a tracker for each quota that has passed a threshold.
#[derive(Debug)]
pub(crate) struct Quotas {
    pub(super) trackers: Trackers,
}

impl Quotas {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        Self {
            trackers: Trackers::new(TrackerKind::Quota, stored, salt, unlabelled),
        }
    }

    pub(crate) fn read(&mut self, service: &str, quota: &Quota, context: &Context<'_>) -> Vec<Finding> {
        let reset_at = quota.reset_at.map_or(0, |time| time.millis());
        if (1..=context.now).contains(&reset_at) {
            // A late reading of a period that is over.
            return Vec::new();
        }
        let key = self.trackers.key(
            service,
            Scope::new(&quota.scope).borrowed(),
            &context.distinct_name(&quota.name),
        );
        // Format 1 stored names unmasked.
        self.trackers.rename(&text::name(&quota.name), &key);
        let mut tracker = self.trackers.get_or_blank(key.clone());
        let step = step_of(quota);
        let mut findings = Vec::new();

        if let Some(reason) = relief(&tracker, quota, step) {
            findings.extend(raised_by(&tracker).map(|condition| Finding::End(condition, reason)));
            self.trackers.forget(&key);
            tracker.step = 0;
            tracker.condition = 0;
        }
        tracker.limit = quota.limit;
        tracker.due = if reset_at == 0 {
            context.now + context.rules.tier_a_quiet.0
        } else {
            reset_at
        };
        let timing = Timing {
            reset_at,
            ..Timing::default()
        };
        if tracker.step > 0 {
            self.trackers.put(tracker.clone());
        }

        // If the limits refuse the alarm, the tracker stays as it is, and the next reading tries again.
        let existing = context.conditions.find(&class_of(step).key(&key));
        let is_news = if step == EXHAUSTED {
            existing.is_none()
        } else {
            step > tracker.step
        };
        if is_news {
            let replaces = raised_by(&tracker).filter(|&milder| Some(milder) != existing);
            findings.push(alarm(quota, Tracker { step, ..tracker }, timing, replaces));
        } else {
            findings.extend(raised_by(&tracker).map(|condition| Finding::Renew(condition, timing)));
        }
        findings
    }
}

fn step_of(quota: &Quota) -> u32 {
    let is_reached = |left: &&f64| quota.limit > 0.0 && (quota.limit - quota.used) * 100.0 <= quota.limit * **left;
    THRESHOLDS.iter().filter(is_reached).count() as u32
}

/// How the quota's condition ends, if the reading shows that there is more left again.
fn relief(tracker: &Tracker, quota: &Quota, step: u32) -> Option<EndReason> {
    if step >= tracker.step {
        return None;
    }
    if quota.limit > tracker.limit || quota.limit <= 0.0 {
        return Some(EndReason::Recovered);
    }
    // A reading that wavers by one step is no reset, or a quota at a threshold would speak again and again.
    let wavers = step + 1 == tracker.step && step != 0 && tracker.step != EXHAUSTED;
    (!wavers).then_some(EndReason::Reset)
}

fn class_of(step: u32) -> AlarmClass {
    let (code, tier, kind) = match step {
        EXHAUSTED => ("QUOTA_EXHAUSTED", Tier::A, ConditionKind::Block),
        STANDING.. => ("QUOTA_LOW", Tier::C, ConditionKind::Degraded),
        _ => ("QUOTA_LOW", Tier::C, ConditionKind::Passing),
    };
    AlarmClass {
        category: Category::Usage,
        code: Code::stored(code),
        tier,
        kind,
        silent: step < STANDING,
    }
}

fn alarm(quota: &Quota, tracker: Tracker, timing: Timing, replaces: Option<ConditionNumber>) -> Finding {
    let about = tracker.key();
    let percent_left = ((1.0 - quota.used / quota.limit) * 100.0).max(0.0);
    let severity = match tracker.step {
        EXHAUSTED => Severity::Critical,
        STANDING.. => Severity::Medium,
        _ => Severity::Low,
    };
    let sample = Failure {
        message: format!(
            "{}: {} of {} used, {percent_left:.0}% left",
            about.name, quota.used, quota.limit
        ),
        severity: severity.into(),
        retryable: Some(false),
        warning: tracker.step != EXHAUSTED,
        ..Failure::default()
    };
    Finding::Raise(Box::new(Alarm {
        about,
        class: class_of(tracker.step),
        sample,
        timing,
        replaces,
        environment: String::new(),
        dependency: String::new(),
        memory: Memory::Tracker(tracker),
    }))
}
