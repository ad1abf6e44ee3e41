//! The two budgets that all lanes of a process share: one for subscribers, and one for caches.
//!
//! So neither grows with the number of subscribers or lanes. An event counts until its connection has written it. The
//! budgets leave out ended conditions that a snapshot under way still holds, and up to 256 KiB for each socket.

mod budget;
mod caches;
mod pace;
mod stretches;

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

pub(crate) use self::budget::{Account, Queued, SubscriberBudget};
pub(super) use self::{
    caches::Portion,
    pace::{Pace, Reserved},
    stretches::{Place, Stretches},
};
use super::settings::Settings;
use crate::telemetry::MemoryMetrics;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LOOK_EVERY_WHEN_TIGHT: Duration = Duration::from_millis(100);

pub(crate) struct Memory {
    pub subscribers: Arc<SubscriberBudget>,
    pub(super) stretches: Arc<Stretches>,
    caches: Arc<caches::Caches>,
}

impl Memory {
    pub(crate) fn new(settings: &Settings, subscribers_bytes: usize) -> Self {
        let subscribers = SubscriberBudget::new(subscribers_bytes);
        Self {
            stretches: Stretches::new(&subscribers),
            caches: caches::Caches::new(settings.caches_bytes_max),
            subscribers,
        }
    }

    /// The part of the caches' budget for one more cache.
    pub(super) fn portion(&self) -> Portion {
        Portion::of(&self.caches)
    }

    /// Holds subscribers to their budget, and keeps the metrics of both budgets up to date. It never returns.
    pub(crate) async fn watch(&self) {
        let metrics = MemoryMetrics::new();
        loop {
            metrics.closed(self.subscribers.close_stalled());
            metrics.show(self.subscribers.used(), self.caches.used());
            if self.subscribers.is_tight() {
                tokio::time::sleep(LOOK_EVERY_WHEN_TIGHT).await;
            } else {
                let _ = timeout(LOOK_EVERY, self.subscribers.until_exceeded()).await;
            }
        }
    }
}
