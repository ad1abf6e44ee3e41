//! What a format must provide.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::outlet::Outlet;
use crate::config::LaneName;

/// A way of telling one receiver what is in the feed.
pub(super) trait Format: Send + Sync {
    /// The task that serves one lane. It makes each request through `outlet`, and returns when the owner is stopping.
    fn run(self: Arc<Self>, outlet: Outlet) -> BoxFuture<'static, ()>;
}

/// One receiver in the config.
pub(super) struct Output {
    /// Such as `webhook/pager` or `alertmanager/1`: its key in the journal, and its label in metrics.
    pub name: String,
    /// Every lane if empty.
    pub lanes: Vec<LaneName>,
    pub format: Arc<dyn Format>,
}

impl Output {
    pub(super) fn serves(&self, lane: &str) -> bool {
        self.lanes.is_empty() || self.lanes.iter().any(|own| own.0 == lane)
    }
}
