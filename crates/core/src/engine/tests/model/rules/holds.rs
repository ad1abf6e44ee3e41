//! Which conditions hold calls back, and what a probe ends.

use faultgate_proto::v1::{Calls, EndReason};

use super::{
    MINUTE, Model, SECOND, SUCCESS_QUIET, Time,
    calls::speak_for,
    conditions::{Condition, Key, Kind},
};

/// Successes that arrive sooner after a block has opened may be from before it.
pub(super) const LATE_SUCCESSES: Time = 2 * SECOND;
const LONGEST_GAP: Time = 15 * MINUTE;

/// Calls have worked in spite of a block.
#[derive(Clone, Copy)]
pub(super) struct Working {
    at: Time,
    /// A failure that comes later than this after `at` makes the block hold again.
    gap_allowed: Time,
}

impl Condition {
    fn holds_at(&self, now: Time) -> bool {
        if self.key.dependency.is_empty() || self.key.folded {
            return false;
        }
        match self.key.kind {
            Kind::Circuit => true,
            Kind::Outage => self.waits.throttled_until(now).is_some(),
            Kind::Block => self
                .working
                .is_none_or(|working| self.last_seen > working.at + working.gap_allowed),
            _ => false,
        }
    }
}

impl Model {
    pub(crate) fn holds(&self, condition: &Condition) -> bool {
        condition.holds_at(self.now)
    }

    pub(super) fn note_working(&mut self, key: &Key, rule: &'static str) {
        let now = self.now;
        let Some(block) = self.find(key).filter(|_| key.kind == Kind::Block) else {
            return;
        };
        let earlier = block.working.map(|working| working.gap_allowed);
        let held_again = earlier.is_some() && block.holds_at(now);
        if block.holds_at(now) {
            block.released_at = now;
        }
        let gap = earlier.unwrap_or(SUCCESS_QUIET);
        block.working = Some(Working {
            at: now,
            gap_allowed: if held_again { LONGEST_GAP.min(2 * gap) } else { gap },
        });
        self.note(if held_again {
            "hold: a block that held again allows a longer gap"
        } else {
            rule
        });
    }

    /// The holds that `calls` end. A history names a probe's condition by its code, and means the oldest that holds.
    pub(super) fn disproved_by(&mut self, service: &str, calls: &Calls) -> Vec<Key> {
        let now = self.now;
        let named = self.keys_where(|condition| condition.key.code == calls.condition_id && condition.holds_at(now));
        let Some(probed) = named.first().filter(|_| calls.failed == 0) else {
            return Vec::new();
        };
        if !speak_for(service, calls, probed) {
            self.note("probe: one from elsewhere ends nothing");
            return Vec::new();
        }
        let passed = self.keys_where(|condition| condition.holds_at(now) && speak_for(service, calls, &condition.key));
        self.note(if passed.len() > 1 {
            "probe: it ends the other holds that it passed"
        } else {
            "probe: it ends its hold"
        });
        passed
    }

    pub(super) fn release(&mut self, key: &Key) {
        if let Some(throttle) = self.find(key).filter(|_| key.kind == Kind::Outage) {
            throttle.waits.retry_at = None;
            throttle.waits.reset_at = None;
        }
        self.end_unless_flapping(key, EndReason::Recovered);
    }
}
