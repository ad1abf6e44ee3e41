//! The gateway's own troubles. They reach the feed, the metrics and the log from here, not through
//! the journal, which may be what is broken.

use std::{sync::Arc, time::Duration};

use faultgate_core::journal::ownership::STALE_AFTER;
use faultgate_proto::{
    Named, Timestamp,
    v1::{FeedHeartbeat, Trouble, TroubleKind},
};
use tokio::{sync::watch, time::Instant};
use tracing::{info, warn};

use super::{Lane, clock::LaneTime};
use crate::telemetry::LaneMetrics;

/// The state counts as full for this long after something was last evicted or refused.
const FULL_FOR_MILLIS: u64 = 60_000;

pub(crate) struct Health {
    lane: String,
    troubles: watch::Sender<Vec<Trouble>>,
    metrics: LaneMetrics,
    clock: Arc<LaneTime>,
}

impl Health {
    pub(super) fn new(lane: &str, metrics: LaneMetrics, clock: Arc<LaneTime>) -> Self {
        Self {
            lane: lane.into(),
            troubles: watch::Sender::default(),
            metrics,
            clock,
        }
    }

    pub(crate) fn raise(&self, kind: TroubleKind, message: String) {
        self.troubles.send_if_modified(|troubles| {
            match troubles.iter_mut().find(|trouble| trouble.kind() == kind) {
                Some(known) if known.message == message => return false,
                Some(known) => known.message.clone_from(&message),
                None => {
                    let since = Some(Timestamp::from_millis(self.clock.now()));
                    troubles.push(Trouble {
                        kind: kind.into(),
                        message: message.clone(),
                        since,
                    });
                }
            }
            self.metrics.trouble(kind, true);
            warn!(lane = self.lane, trouble = kind.name(), "{message}");
            true
        });
    }

    pub(crate) fn clear(&self, kind: TroubleKind) {
        self.troubles.send_if_modified(|troubles| {
            let Some(at) = troubles.iter().position(|trouble| trouble.kind() == kind) else {
                return false;
            };
            troubles.remove(at);
            self.metrics.trouble(kind, false);
            info!(lane = self.lane, trouble = kind.name(), "the trouble is over");
            true
        });
    }

    pub(crate) fn report(&self) -> FeedHeartbeat {
        let troubles = self.troubles.borrow().clone();
        FeedHeartbeat {
            stale: troubles.iter().any(|trouble| stalls(trouble.kind())),
            behind: troubles.iter().any(|trouble| trouble.kind() == TroubleKind::Backlog),
            troubles,
        }
    }

    pub(super) fn changes(&self) -> watch::Receiver<Vec<Trouble>> {
        self.troubles.subscribe()
    }

    pub(crate) fn set(&self, kind: TroubleKind, present: bool, message: &str) {
        if present {
            self.raise(kind, message.into())
        } else {
            self.clear(kind)
        }
    }
}

/// Whether a trouble keeps the feed from moving.
pub(super) fn stalls(kind: TroubleKind) -> bool {
    matches!(kind, TroubleKind::Bus | TroubleKind::NoOwner | TroubleKind::Journal)
}

/// Keeps up the troubles that no failed request reports. Never returns.
pub(super) async fn watch(lane: &Lane) {
    let (started, mut outage, mut frames) = (Instant::now(), lane.bus.outage.clone(), lane.hub.changes());
    let mut was_unread = false;
    loop {
        let cause = outage.borrow_and_update().clone();
        lane.metrics.bus_connected(cause.is_none());
        let unread = lane
            .hub
            .read(|folded| folded.lease.input_trouble.clone())
            .unwrap_or_default();
        let is_unread = !unread.is_empty();
        match cause {
            // The first connection gets a moment, so that a healthy start logs no trouble.
            Some(_) if started.elapsed() < Duration::from_millis(500) => {}
            Some(cause) => lane.health.raise(TroubleKind::Bus, cause),
            None if is_unread => lane.health.raise(TroubleKind::Bus, unread),
            None if was_unread => lane.health.clear(TroubleKind::Bus),
            None => {}
        }
        was_unread = is_unread;

        let seen = lane.hub.read(|folded| {
            let summary = &folded.state.summary;
            let full = summary.full_at != 0 && summary.time < summary.full_at + FULL_FOR_MILLIS;
            (folded.seen_at.unwrap_or(started), folded.lease.behind, full)
        });
        let (seen_at, behind, full) = seen.unwrap_or((started, false, false));
        let ownerless = "no gateway is writing this lane's journal; run one that reaches NATS, without --follow";
        lane.health
            .set(TroubleKind::NoOwner, seen_at.elapsed() >= STALE_AFTER, ownerless);
        lane.health.set(
            TroubleKind::Backlog,
            behind,
            "the owner is working through a backlog; if it lasts, add lanes",
        );
        lane.health.set(
            TroubleKind::StateFull,
            full,
            "the lane's state is full; raise limits.state_bytes or limits.tier_a_conditions, or add lanes",
        );
        let failing = lane
            .hub
            .read(|folded| folded.lease.output_trouble.clone())
            .unwrap_or_default();
        lane.health.set(TroubleKind::Output, !failing.is_empty(), &failing);

        tokio::select! {
            biased;
            () = tokio::time::sleep(Duration::from_secs(1)) => {}
            Ok(()) = outage.changed() => {}
            Ok(()) = frames.changed() => {}
        }
    }
}
