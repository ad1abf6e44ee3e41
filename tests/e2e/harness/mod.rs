//! Servers that die with their test, and clients that wait for what they expect.

mod collector;
mod command;
mod events;
mod feed;
mod gateway;
mod guarded;
mod nats;
mod process;
mod records;

use std::time::Duration;

pub(crate) use faultgate_proto::v1::{subscribe_response::Event, *};

#[cfg(feature = "upgrade")]
pub(crate) use self::command::run_program;
pub(crate) use self::{
    collector::Collector,
    command::{Files, Run, run},
    events::Events,
    feed::Feed,
    gateway::{Gateway, Samples},
    guarded::GuardedNats,
    nats::Nats,
    records::*,
};

/// Only a test that is about to fail waits this long, so it can be generous to a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Fails the test, naming `what`, if `future` takes too long.
pub(crate) async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Polls something that has no event to wait for.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let mut ticks = tokio::time::interval(Duration::from_millis(25));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    within(what, async {
        while !holds().await {
            ticks.tick().await;
        }
    })
    .await;
}

/// A nats-server with JetStream, and a gateway on it that is ready.
pub(crate) async fn stack() -> (Nats, Gateway) {
    let nats = Nats::start().await;
    let gateway = Gateway::on(&nats).start().await;
    (nats, gateway)
}
