//! One lane's share of the bus: its two logs, and its way to the other replicas.

use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::watch;

use super::{layout::Layout, log::Log};

#[derive(Clone)]
pub(crate) struct LaneBus {
    pub layout: Layout,
    pub input: Arc<dyn Log>,
    pub journal: Arc<dyn Log>,
    pub peers: Arc<dyn Peers>,
    /// What is wrong with the connection, if anything.
    pub outage: watch::Receiver<Option<String>>,
}

/// What replicas and producers say to each other without storing it.
#[async_trait]
pub(crate) trait Peers: Send + Sync {
    /// Answers for `term` until the result is dropped.
    async fn answer_for(&self, term: u64) -> Box<dyn Any + Send>;
    /// True only if it is certain that nobody answers for `term`.
    async fn is_gone(&self, term: u64) -> bool;
    async fn send_action(&self, service: &str, payload: Bytes);
}
