//! Keeps the state within its budget.
//!
//! Tier A may take seven eighths of it, operations half, and trackers a quarter. When the whole is
//! spent, tier C goes first, then operations, then the standing conditions below tier A.

use faultgate_proto::{
    journal::{Nature, Tracker, TrackerKind},
    v1::EndReason,
};

use super::{
    Engine,
    index::Key,
    limit::{OTHER_CODE, OTHER_SERVICE},
};
use crate::{state::Row, tally::Counter};

impl Engine {
    pub(super) fn make_room(&mut self) {
        while self.state.bytes() > self.budget() {
            let cheapest = self.index.cheapest();
            let passing = cheapest.is_some_and(|(nature, _)| nature == Nature::Passing);
            if !passing && self.state.operations.bytes() > self.budget() / 8 && self.shed_operations() {
                continue;
            }
            let Some((_, number)) = cheapest else { return };
            self.evict(number);
        }
    }

    /// Finds room for a new tier A, or returns the key of the overflow condition that counts it instead.
    pub(super) fn admit_block<'a>(&mut self, key: &Key<'a>) -> Result<(), Key<'a>> {
        let (of_service, of_code) = self.index.blocks.held_by(key.service, key.code);
        let overflow = Key { fingerprint: "", ..*key };
        while self.index.blocks.bytes
            > (self.budget() / 8 * 7).min(self.budget().saturating_sub(self.state.trackers.bytes()))
        {
            // One service's flood must not keep out another's block, so the largest holder gives way.
            match self.index.blocks.largest() {
                Some((most, newest)) if most > 2 * of_service => self.evict(newest),
                _ => {
                    self.state.summary.full_at = self.now();
                    return Err(Key { service: OTHER_SERVICE, code: OTHER_CODE, ..overflow });
                }
            }
        }
        if of_code < self.policy.limits.tier_a_conditions.get() { Ok(()) } else { Err(overflow) }
    }

    /// A condition's first operation always fits, so that an outcome can end it.
    pub(super) fn has_room_for_operation(&mut self, condition: u64) -> bool {
        self.state.operations.bytes() < self.budget() / 2
            || self.shed_operations()
            || self.state.operations.of(condition).next().is_none()
    }

    /// Guards and flaps come from failures, so they get only half: a storm must not crowd out beats and quotas.
    pub(super) fn has_room_for(&mut self, tracker: &Tracker) -> bool {
        let essential = matches!(tracker.key().kind(), TrackerKind::Beat | TrackerKind::Quota);
        let fits = self.state.trackers.bytes() + tracker.bytes() <= self.budget() / if essential { 4 } else { 8 };
        if essential && !fits {
            self.state.summary.full_at = self.now();
        }
        fits
    }

    fn evict(&mut self, number: u64) {
        let Some(entry) = self.state.get(number) else { return };
        self.draft.tally.add(Counter::Evictions { tier: entry.head.tier() }, 1.0);
        // Forgetting old tier C is routine.
        if entry.standing() {
            self.state.summary.full_at = self.now();
        }
        self.end(number, EndReason::Evicted);
    }

    fn budget(&self) -> usize {
        usize::try_from(self.policy.limits.state_bytes.0).unwrap_or(usize::MAX)
    }
}
