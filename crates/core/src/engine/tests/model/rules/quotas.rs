//! Readings of an allowance.

use faultgate_proto::v1::{Category, EndReason, Quota, Tier};

use super::{
    DAY, Model, Time,
    conditions::{Key, Kind},
};

/// The percentages left at which a quota speaks. Its level is how many of them it has reached.
const THRESHOLDS: [f64; 5] = [80.0, 50.0, 20.0, 10.0, 0.0];
const SPENT: usize = THRESHOLDS.len();
const FORGET_AFTER: Time = 30 * DAY;

/// A quota that has spoken.
pub(super) struct Allowance {
    /// The condition that it opens when nothing is left. Its fingerprint is the quota's name.
    pub exhausted: Key,
    /// The highest level that it has spoken of.
    level: usize,
    limit: f64,
    pub forgotten_at: Time,
}

fn level(quota: &Quota) -> usize {
    if quota.limit <= 0.0 {
        return 0;
    }
    let percent_left = 100.0 * (quota.limit - quota.used) / quota.limit;
    THRESHOLDS
        .iter()
        .filter(|&&threshold| percent_left <= threshold)
        .count()
}

fn condition_at(level: usize, service: &str, quota: &Quota) -> Key {
    let (code, tier, kind) = match level {
        SPENT => ("QUOTA_EXHAUSTED", Tier::A, Kind::Block),
        3 | 4 => ("QUOTA_LOW", Tier::C, Kind::Degraded),
        _ => ("QUOTA_LOW", Tier::C, Kind::OneOff),
    };
    Key {
        service: service.into(),
        scope: quota.scope.clone(),
        category: Category::Usage,
        code: code.into(),
        fingerprint: quota.name.clone(),
        tier,
        kind,
        silent: kind == Kind::OneOff,
        ..Key::default()
    }
}

/// Why a reading ends what the quota has said, if it does. One level down may be mere wavering.
fn relief(known: &Allowance, quota: &Quota) -> Option<EndReason> {
    let level = level(quota);
    if level >= known.level {
        None
    } else if quota.limit > known.limit || quota.limit <= 0.0 {
        Some(EndReason::Recovered)
    } else if known.level == SPENT || level == 0 || known.level - level > 1 {
        Some(EndReason::Reset)
    } else {
        None
    }
}

impl Model {
    pub(super) fn receive_quota(&mut self, service: &str, quota: &Quota) {
        let reset_at = quota.reset_at.map(|time| time.millis());
        if reset_at.is_some_and(|reset_at| reset_at <= self.now) {
            return self.note("quota: a reading of a period that is over");
        }
        let condition_at = |level| condition_at(level, service, quota);
        let exhausted = condition_at(SPENT);

        let mut spoken = 0;
        let known = self.quotas.extract_if(.., |known| known.exhausted == exhausted).next();
        if let Some(known) = known {
            match relief(&known, quota) {
                Some(reason) => self.end(&condition_at(known.level), reason),
                None => spoken = known.level,
            }
        }

        // Each threshold speaks once, but a spent quota blocks again if its block was ended.
        let level = level(quota);
        if level > spoken || level == SPENT {
            if spoken > 0 && condition_at(spoken) != condition_at(level) {
                self.end(&condition_at(spoken), EndReason::Escalated);
            }
            let condition = self.open_or_renew(&condition_at(level));
            condition.waits.reset_at = reset_at;
            condition.pages = level == SPENT;
            spoken = level;
        } else if spoken > 0 && self.find(&condition_at(spoken)).is_some() {
            self.note("quota: a threshold speaks once");
            self.open_or_renew(&condition_at(spoken)).waits.reset_at = reset_at;
        }

        if spoken > 0 {
            let forgotten_at = reset_at.unwrap_or(self.now + FORGET_AFTER);
            self.quotas.push(Allowance {
                exhausted,
                level: spoken,
                limit: quota.limit,
                forgotten_at,
            });
        }
    }
}
