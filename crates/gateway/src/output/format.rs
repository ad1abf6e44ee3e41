//! What a format must provide.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{error::RequestError, outlet::Outlet};
use crate::config::LaneName;

/// What a test message says.
pub(super) const TEST_TEXT: &str = "TEST from faultgate check --send-test. Nothing is wrong, and nobody needs to act.";

/// A way of telling one receiver what is in the feed.
pub(super) trait Format: Send + Sync {
    /// The task that serves one lane. It makes each request through `outlet`, and returns when the owner is stopping.
    fn run(self: Arc<Self>, outlet: Outlet) -> BoxFuture<'static, ()>;

    /// Sends something that is marked as a test and leaves nothing open. Returns what to tell the user of it.
    fn send_test<'a>(&'a self, lane: &'a str) -> BoxFuture<'a, Result<&'static str, RequestError>>;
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
