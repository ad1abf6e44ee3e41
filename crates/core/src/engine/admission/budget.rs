//! How the state's bytes are shared out.
//!
//! Operations may take half, and the detectors' trackers a quarter. Tier A and trackers, which are not
//! evicted, leave an eighth to the rest. When the whole is spent, tier C goes first, then operations,
//! then the standing conditions below tier A. Notes may take a sixteenth. They go with their tier C, so they
//! never cost a standing condition its place.

use crate::{model::settings::Limits, state::LONE_OPERATION_BYTES};

/// The budget has one operation for each this many bytes, which makes about 300,000 by default.
const BYTES_FOR_AN_OPERATION: usize = 56;
/// Operations that await no outcome get one place in this many. Tracking is most of what a storm costs, and the
/// recovery rate needs the others.
const PLACES_FOR_AN_UNAWAITED_OPERATION: usize = 10;

/// The state's budget, and what takes it up just now, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    pub limit: usize,
    pub conditions: usize,
    /// The part of `conditions` and `operations` that tier A needs.
    pub blocks: usize,
    pub operations: usize,
    /// How many operations those bytes hold.
    pub operation_count: usize,
    /// How many of them await no outcome.
    pub unawaited_count: usize,
    pub suppressed_counts: usize,
    pub trackers: usize,
    /// The outages and error rates that detectors watch. Each sort keeps within `limit / 32` by itself.
    pub watched: usize,
}

/// The bytes that new trackers may still take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrackerRoom {
    /// For quotas and heartbeats, which producers ask for.
    pub requested: usize,
    /// For trackers that failures bring about. They get only half, so that a storm crowds out no heartbeat.
    pub incidental: usize,
    /// The last bytes of either are not for a tenant that has many trackers already.
    pub reserve: usize,
    /// All the bytes that outages may take, and as many again for error rates.
    pub watched: usize,
}

impl Budget {
    pub(crate) fn limit_of(limits: &Limits) -> usize {
        usize::try_from(limits.state_bytes.0).unwrap_or(usize::MAX)
    }

    pub(crate) fn limit_of_notes(limits: &Limits) -> usize {
        Self::limit_of(limits) / 16
    }

    pub(crate) fn used(&self) -> usize {
        self.conditions + self.operations + self.suppressed_counts + self.trackers + self.watched
    }

    pub(crate) fn is_exceeded(&self) -> bool {
        self.used() > self.limit
    }

    /// The bytes by which tier A may still grow.
    pub(crate) fn room_for_blocks(&self) -> usize {
        (self.limit / 8 * 7).saturating_sub(self.not_evictable())
    }

    pub(crate) fn room_for_trackers(&self) -> TrackerRoom {
        let sixteenth = self.limit / 16;
        let room = |share: usize, not_evictable_max: usize| {
            let in_share = (share * sixteenth).saturating_sub(self.trackers);
            in_share.min((not_evictable_max * sixteenth).saturating_sub(self.not_evictable()))
        };
        TrackerRoom {
            requested: room(4, 15),
            incidental: room(2, 14),
            reserve: sixteenth / 2,
            watched: sixteenth / 2,
        }
    }

    /// Whether one more operation fits. `can_evict_cheaply` says that there is a tier C to make way for it.
    pub(crate) fn fits_an_operation(&self, can_evict_cheaply: impl FnOnce() -> bool) -> bool {
        self.operations_fit_in(self.limit) && (self.used() + LONE_OPERATION_BYTES <= self.limit || can_evict_cheaply())
    }

    pub(crate) fn fits_an_unawaited_operation(&self) -> bool {
        self.unawaited_fit_in(self.limit)
    }

    pub(crate) fn has_ample_room_for_operations(&self) -> bool {
        let half = self.limit / 2;
        self.operations_fit_in(half) && self.unawaited_fit_in(half) && self.used() < half
    }

    /// Whether the operations that await an outcome leave only the last eighth of the places.
    pub(crate) fn is_nearly_full_of_awaited(&self) -> bool {
        self.operation_count - self.unawaited_count >= self.limit / BYTES_FOR_AN_OPERATION / 8 * 7
    }

    pub(crate) fn has_few_operations(&self) -> bool {
        self.operations_fit_in(self.limit / 4)
    }

    /// Whether shedding would free enough to be worth it. The last operation of each condition is never shed.
    pub(crate) fn has_spare_operations(&self, conditions: usize) -> bool {
        let bytes_each = self.operations / self.operation_count.max(1);
        self.operation_count.saturating_sub(conditions) * bytes_each > self.limit / 64
    }

    /// Whether the operations are within their share of a budget of `limit`.
    fn operations_fit_in(&self, limit: usize) -> bool {
        self.operations < limit / 2 && self.operation_count < limit / BYTES_FOR_AN_OPERATION
    }

    fn unawaited_fit_in(&self, limit: usize) -> bool {
        self.unawaited_count < limit / BYTES_FOR_AN_OPERATION / PLACES_FOR_AN_UNAWAITED_OPERATION
    }

    fn not_evictable(&self) -> usize {
        self.blocks + self.trackers
    }
}
