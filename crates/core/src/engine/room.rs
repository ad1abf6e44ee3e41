//! Keeps the state within its budget.
//!
//! Operations and trackers may each take a quarter of it. Tier A and trackers, which are not evicted,
//! leave an eighth to the rest. When the whole is spent,
//! tier C goes first, then operations, then the standing conditions below tier A.

use faultgate_proto::{
    journal::{Nature, Tracker, TrackerKind},
    v1::EndReason,
};

use super::{
    Engine,
    index::Key,
    limit::{OTHER_CODE, OTHER_SERVICE},
};
use crate::{
    Millis,
    state::{OPERATION_BYTES, Row},
    tally::Counter,
};

/// Shedding makes room for new operations, each of which costs a write. This bounds that cost in a storm.
const SHED_EVERY: Millis = 5_000;

impl Engine {
    pub(super) fn make_room(&mut self) {
        while self.state.bytes() > self.budget() {
            if !self.has_passing() && self.state.spare_operation_bytes() > self.budget() / 64 {
                self.shed_operations();
                continue;
            }
            let Some((_, number)) = self.index.cheapest() else { return };
            self.evict(number);
        }
    }

    /// Finds room for a new tier A, or returns the key of the overflow condition that counts it instead.
    pub(super) fn admit_block<'a>(&mut self, key: &Key<'a>) -> Result<(), Key<'a>> {
        let (of_service, of_code) = self.index.blocks.held_by(key.service, key.code);
        let overflow = Key { fingerprint: "", ..*key };
        while self.room_for_blocks() == 0 {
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

    /// The bytes by which tier A may still grow.
    pub(super) fn room_for_blocks(&self) -> usize {
        (self.budget() / 8 * 7).saturating_sub(self.pinned_bytes())
    }

    /// A condition's first operation always fits, so that an outcome can end it.
    pub(super) fn has_room_for_operation(&mut self, condition: u64) -> bool {
        // Until it is half full, there is nothing to shed. So a storm that fills it at once is not tracked twice over.
        if self.state.operations.bytes() < self.budget() / 8 && self.state.bytes() < self.budget() / 2 {
            self.shed_at = self.now();
        }
        let fits = self.state.operations.bytes() < self.budget() / 4
            && (self.state.bytes() + OPERATION_BYTES <= self.budget() || self.has_passing());
        if !fits && self.now() >= self.shed_at + SHED_EVERY {
            self.shed_operations();
            return true;
        }
        fits || !self.index.has_links(condition)
    }

    /// Guards and flaps come from failures, so they get only half: a storm must not crowd out beats and quotas.
    pub(super) fn has_room_for(&mut self, tracker: &Tracker) -> bool {
        let essential = matches!(tracker.key().kind(), TrackerKind::Beat | TrackerKind::Quota);
        let sixteenth = self.budget() / 16;
        let (share, pinned_max) = if essential { (4, 15) } else { (2, 14) };
        let fits = self.state.trackers.bytes() + tracker.bytes() <= share * sixteenth
            && self.pinned_bytes() + tracker.bytes() <= pinned_max * sixteenth;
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

    fn has_passing(&self) -> bool {
        self.index.cheapest().is_some_and(|(nature, _)| nature == Nature::Passing)
    }

    /// What eviction cannot free.
    fn pinned_bytes(&self) -> usize {
        self.index.blocks.bytes + self.state.trackers.bytes()
    }

    fn budget(&self) -> usize {
        usize::try_from(self.policy.limits.state_bytes.0).unwrap_or(usize::MAX)
    }
}
