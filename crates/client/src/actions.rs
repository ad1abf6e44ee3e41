//! The actions that subscribers choose, on their way back to the producer.

use std::collections::VecDeque;

use async_nats::Client;
use faultgate_proto::v1::RelayedAction;
use futures_util::StreamExt;
use prost::Message;

use crate::{error::SetupError, names::Route};

/// The ids remembered against repeats. When full, the oldest goes.
const SEEN_MAX: usize = 256;

/// A service's relayed actions. Its replicas share a queue group, so each action reaches one of them.
///
/// Delivery is at most once: an action chosen while no replica listens is only in the feed.
#[derive(Debug)]
pub struct Actions {
    messages: async_nats::Subscriber,
    seen: VecDeque<String>,
}

impl Actions {
    /// Listens on `faultgate.<lane>.actions.<service>`, in a queue group named after the service.
    pub async fn subscribe(client: &Client, lane: &str, service: &str) -> Result<Self, SetupError> {
        let route = Route::new(lane, service)?;
        let messages = client.queue_subscribe(route.subject("actions"), route.service).await;
        Ok(Self {
            messages: messages.map_err(|error| SetupError::Subscribe(error.to_string()))?,
            seen: VecDeque::new(),
        })
    }

    /// The next action, or `None` once the NATS client is closed. Messages that are no action, and
    /// repeats of a recent one, are passed over. Cancel safe.
    pub async fn next(&mut self) -> Option<RelayedAction> {
        loop {
            let Ok(action) = RelayedAction::decode(self.messages.next().await?.payload) else {
                continue;
            };
            if !action.id.is_empty() && !self.seen.contains(&action.id) {
                self.seen.truncate(SEEN_MAX - 1);
                self.seen.push_front(action.id.clone());
                return Some(action);
            }
        }
    }
}
