//! The slots of time in each of which one caller in the fleet may try a dependency that a condition holds.
//!
//! Each replica tries to store one message for a slot, and the input stream's check for duplicates picks the winner.
//! Without JetStream, replicas share nothing and each grants probes of its own.

use faultgate_proto::v1::{Condition, Tier};

use crate::Millis;

const SLOT: Millis = 5_000;
const SLOT_OF_TIER_A: Millis = 30_000;
/// The input stream remembers a slot's winner for 30 s, which is no longer than a slot of tier A lasts. So the end of
/// such a slot grants nothing, or a replica whose time is a little behind could find a second winner.
const GRANTING_FOR: Millis = 28_000;

/// One of a condition's slots. They are counted from its first failure, so every replica finds the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProbeSlot {
    /// How old the condition is when the slot begins. It names the slot, also after the lane's time is set back.
    pub age: Millis,
    /// When the next slot begins.
    pub ends_at: Millis,
    /// Whether a probe may be granted now, if nobody has had one in this slot.
    pub is_open: bool,
}

impl ProbeSlot {
    /// The slot that `now`, which is the lane's time, lies in.
    pub fn at(condition: &Condition, now: Millis) -> Self {
        let length = if condition.tier() == Tier::A {
            SLOT_OF_TIER_A
        } else {
            SLOT
        };
        let first_seen = condition.first_seen.unwrap_or_default().millis();
        let age_now = now.saturating_sub(first_seen);
        let into_slot = age_now % length;
        let age = age_now - into_slot;
        let has_lapsed = condition.reset_at.is_some_and(|reset_at| reset_at.millis() <= now);
        Self {
            age,
            ends_at: first_seen + age + length,
            is_open: condition.hold && !has_lapsed && into_slot < GRANTING_FOR,
        }
    }
}

#[cfg(test)]
mod tests {
    use faultgate_proto::Timestamp;

    use super::*;

    const FIRST_SEEN: Millis = 1_001_234;

    fn holding(tier: Tier) -> Condition {
        Condition {
            tier: tier.into(),
            hold: true,
            first_seen: Some(Timestamp::from_millis(FIRST_SEEN)),
            ..Condition::default()
        }
    }

    /// The slot's bounds as ages of the condition, and whether it is open.
    fn slot(condition: &Condition, age: Millis) -> (Millis, Millis, bool) {
        let slot = ProbeSlot::at(condition, FIRST_SEEN + age);
        (slot.age, slot.ends_at - FIRST_SEEN, slot.is_open)
    }

    #[test]
    fn slots_last_5_s_from_the_first_failure() {
        let circuit = holding(Tier::B);
        assert_eq!(slot(&circuit, 4_999), (0, 5_000, true));
        assert_eq!(slot(&circuit, 5_000), (5_000, 10_000, true));
        assert_eq!(slot(&circuit, 29_000), (25_000, 30_000, true));
        assert_eq!(ProbeSlot::at(&circuit, FIRST_SEEN - 1).age, 0);
    }

    #[test]
    fn a_slot_of_tier_a_lasts_30_s_and_closes_before_its_winner_is_forgotten() {
        let block = holding(Tier::A);
        assert_eq!(slot(&block, 27_999), (0, 30_000, true));
        assert_eq!(slot(&block, 28_000), (0, 30_000, false));
        assert_eq!(slot(&block, 30_000), (30_000, 60_000, true));
    }

    #[test]
    fn a_condition_that_does_not_hold_has_no_open_slot() {
        let mut condition = holding(Tier::B);
        condition.reset_at = Some(Timestamp::from_millis(FIRST_SEEN + 7_000));
        assert_eq!(slot(&condition, 6_999), (5_000, 10_000, true));
        assert_eq!(slot(&condition, 7_000), (5_000, 10_000, false));
        condition.hold = false;
        assert_eq!(slot(&condition, 0), (0, 5_000, false));
    }
}
