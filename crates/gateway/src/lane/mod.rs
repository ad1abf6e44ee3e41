//! One lane on one replica: it follows the journal, owns it when it can, and serves subscribers.

mod clock;
mod delivery;
mod follower;
mod health;
mod hub;
mod input;
mod owner;
mod replay;
#[cfg(test)]
mod simulation;
mod subscription;
mod writer;

use std::{
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

pub(crate) use clock::Clock;
pub(crate) use delivery::Delivery;
use faultgate_core::settings::Policy;
use faultgate_proto::v1::{self, TroubleKind};
use follower::Follower;
use health::Health;
use hub::Hub;
use parking_lot::Mutex;
pub(crate) use subscription::subscribe;
use tokio::sync::{Semaphore, watch};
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
        Arc::new(Self {
            hub: Hub::default(),
            health: Health::new(&bus.layout.lane, metrics.clone(), replica.clock.clone()),
            unsent: Default::default(),
            steps: Default::default(),
            replays: Semaphore::new(REPLAYS_MAX),
            stopped: CancellationToken::new(),
            bus,
            replica,
            metrics,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.bus.layout.lane
    }

    /// Runs until the replica stops.
    pub(crate) async fn run(self: Arc<Self>) {
        let _stopped = self.stopped.clone().drop_guard();
        let work = async {
            while let Some(claim) = self.replica.stop.run_until_cancelled(Follower::new(&self).follow()).await {
                owner::own(&self, claim).await;
            }
        };
        tokio::select! {
            biased;
            () = work => {}
            () = health::watch(&self) => {}
        }
    }

    /// It has the journal's state, and someone is keeping that up to date.
    pub(crate) fn is_ready(&self) -> bool {
        self.hub.read(|folded| folded.has_owner()) == Some(true)
            && !self.health.report().stale
            && self.bus.outage.borrow().is_none()
    }

    /// Why it is not ready.
    pub(crate) fn excuse(&self) -> String {
        let troubles = self.health.report().troubles.into_iter().find(|trouble| health::stalls(trouble.kind()));
        format!("lane {}: {}", self.name(), troubles.map_or_else(|| "starting".into(), |trouble| trouble.message))
    }

    pub(crate) fn describe(&self) -> v1::Lane {
        let known = self.hub.read(|folded| v1::Lane {
            owner: if folded.has_owner() { folded.lease.owner.clone() } else { String::new() },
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
        self.hub.read(|folded| folded.state.summary.time).unwrap_or(0).max(self.replica.clock.now())
    }

    fn random(&self) -> u64 {
        self.replica.random.lock().u64(1..)
    }

    /// Reports a failed request to the bus, and waits before the next.
    async fn back_off(&self, error: &crate::bus::BusError) {
        let kind =
            if matches!(error, crate::bus::BusError::Unavailable(_)) { TroubleKind::Bus } else { TroubleKind::Journal };
        self.health.raise(kind, error.to_string());
        tokio::time::sleep(RETRY).await;
    }

    /// The bus works again.
    fn back_to_work(&self) {
        if self.bus.outage.borrow().is_none() {
            self.health.clear(TroubleKind::Bus);
        }
        self.health.clear(TroubleKind::Journal);
    }
}
