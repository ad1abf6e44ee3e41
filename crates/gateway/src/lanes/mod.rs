//! One lane on one replica: it follows the journal, owns it when it can, and serves subscribers.

mod clock;
mod delivery;
mod follower;
mod health;
mod hub;
mod input;
mod owner;
mod pace;
mod replay;
#[cfg(test)]
mod simulation;
mod subscription;
mod upgrade;
mod writer;

use std::{
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

pub(crate) use clock::Clock;
use clock::LaneTime;
pub(crate) use delivery::Delivery;
use faultgate_core::{
    journal::ownership::{HOLD_BACK, HOLD_BACK_FOR, UNREAD_RELEASE_AFTER, UNREAD_RELEASE_AGAIN_AFTER},
    triage::Policy,
};
use faultgate_proto::v1::{self, TroubleKind};
use follower::Follower;
use health::Health;
use hub::Hub;
use owner::Ending;
use parking_lot::Mutex;
pub(crate) use subscription::subscribe;
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{bus::LaneBus, output::Outputs, telemetry::LaneMetrics};

/// The wait before trying the bus again.
const RETRY: Duration = Duration::from_millis(200);
/// Subscribers that may read old frames from the journal at once. The others wait their turn.
const REPLAYS_MAX: usize = 4;

/// What the lanes of a replica share.
pub(crate) struct Replica {
    pub instance: String,
    /// Never claim a lane.
    pub follow: bool,
    /// A checkpoint is due after this many bytes of frames.
    pub checkpoint_bytes: u64,
    /// A journal's format is raised once no older replica has read it for this long.
    pub upgrade_after: Duration,
    pub policy: watch::Receiver<Arc<Policy>>,
    pub outputs: Outputs,
    pub clock: Clock,
    pub random: Mutex<fastrand::Rng>,
    /// How many lanes it owns or is claiming.
    pub owned: AtomicUsize,
    /// Tells owners to flush and release.
    pub stop: CancellationToken,
}

pub(crate) struct Lane {
    pub bus: LaneBus,
    pub hub: Hub,
    pub health: Health,
    replica: Arc<Replica>,
    clock: Arc<LaneTime>,
    metrics: LaneMetrics,
    replays: Semaphore,
    unsent: replay::Unsent,
    steps: delivery::SharedSteps,
    /// No more frames will come, so subscriptions end once they have sent what there is.
    stopped: CancellationToken,
}

impl Lane {
    pub(crate) fn new(bus: LaneBus, replica: Arc<Replica>) -> Arc<Self> {
        let metrics = LaneMetrics::new(&bus.layout.lane);
        let clock = Arc::new(LaneTime::new(replica.clock.clone()));
        Arc::new(Self {
            hub: Hub::default(),
            health: Health::new(&bus.layout.lane, metrics.clone(), Arc::clone(&clock)),
            unsent: Default::default(),
            steps: Default::default(),
            replays: Semaphore::new(REPLAYS_MAX),
            stopped: CancellationToken::new(),
            bus,
            replica,
            clock,
            metrics,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.bus.layout.lane
    }

    /// Runs until the replica stops.
    pub(crate) async fn run(self: Arc<Self>) {
        let _stopped = self.stopped.clone().drop_guard();
        let stop = &self.replica.stop;
        // When it last released the lane because it could not read the input.
        let mut gave_up_at: Option<Instant> = None;
        while let Some(claim) = stop.run_until_cancelled(Follower::new(&self).follow()).await {
            let mut patience = UNREAD_RELEASE_AFTER;
            if gave_up_at.is_some_and(|at| at.elapsed() < HOLD_BACK_FOR) {
                // If another replica takes the lane meanwhile, the fence refuses this claim.
                stop.run_until_cancelled(sleep(HOLD_BACK)).await;
                patience = UNREAD_RELEASE_AGAIN_AFTER;
            }
            if owner::own(&self, claim, patience).await == Ending::CannotRead {
                gave_up_at = Some(Instant::now());
            }
        }
    }

    /// Keeps the lane's troubles up to date until `run` ends. It needs a task of its own, so that it can
    /// speak of an owner that is stuck.
    pub(crate) async fn watch_health(self: Arc<Self>) {
        self.stopped.run_until_cancelled(health::watch(&self)).await;
    }

    /// It has the journal's state, and someone is keeping that up to date.
    pub(crate) fn is_ready(&self) -> bool {
        self.hub.read(|folded| folded.has_owner()) == Some(true)
            && !self.health.report().stale
            && self.bus.outage.borrow().is_none()
    }

    /// Why it is not ready.
    pub(crate) fn excuse(&self) -> String {
        let troubles = self
            .health
            .report()
            .troubles
            .into_iter()
            .find(|trouble| health::stalls(trouble.kind()));
        format!(
            "lane {}: {}",
            self.name(),
            troubles.map_or_else(|| "starting".into(), |trouble| trouble.message)
        )
    }

    pub(crate) fn describe(&self) -> v1::Lane {
        let known = self.hub.read(|folded| v1::Lane {
            owner: if folded.has_owner() {
                folded.lease.owner.clone()
            } else {
                String::new()
            },
            lag: folded.lease.lag,
            totals: Some(folded.state.summary.totals.unwrap_or_default()),
            ..v1::Lane::default()
        });
        v1::Lane {
            name: self.name().into(),
            ready: self.is_ready(),
            subscribers: self.hub.subscribers() as u32,
            troubles: self.health.report().troubles,
            ..known.unwrap_or_default()
        }
    }

    /// The time that subscribers are told.
    pub(crate) fn time(&self) -> faultgate_core::Millis {
        self.hub
            .read(|folded| folded.state.summary.time)
            .unwrap_or(0)
            .max(self.clock.now())
    }

    fn random(&self) -> u64 {
        self.replica.random.lock().u64(1..)
    }

    /// Reports a failed request to the bus, and waits before the next.
    async fn back_off(&self, error: &crate::bus::BusError) {
        let kind = if matches!(error, crate::bus::BusError::Unavailable(_)) {
            TroubleKind::Bus
        } else {
            TroubleKind::Journal
        };
        self.health.raise(kind, error.to_string());
        sleep(RETRY).await;
    }

    /// The bus works again.
    fn back_to_work(&self) {
        let input_unread = self.hub.read(|folded| !folded.lease.input_trouble.is_empty()) == Some(true);
        if self.bus.outage.borrow().is_none() && !input_unread {
            self.health.clear(TroubleKind::Bus);
        }
        self.health.clear(TroubleKind::Journal);
    }
}
