//! The servers of the end-to-end tests.

#![allow(dead_code, reason = "the tests use more of it")]

#[path = "../e2e/harness/feed.rs"]
mod feed;
#[path = "../e2e/harness/gateway.rs"]
mod gateway;
#[path = "../e2e/harness/nats.rs"]
mod nats;
#[path = "../e2e/harness/process.rs"]
mod process;
#[path = "../e2e/harness/records.rs"]
mod records;

pub(crate) use std::time::{Duration, Instant};

pub(crate) use faultgate_proto::v1::{subscribe_response::Event, *};

use self::feed::Feed;
pub(crate) use self::{gateway::Gateway, nats::Nats, process::Process, records::*};

const PATIENCE: Duration = Duration::from_secs(60);

/// Ends the run, naming `what`, if `future` takes too long.
pub(crate) async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Polls more often than the tests do, because the wait for readiness is measured.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    within(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
    })
    .await;
}

pub(crate) fn spawn(command: &mut std::process::Command) -> Process {
    Process::spawn(command).unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; use `make bench`"))
}

/// A gateway that is ready, with the default settings but for room for more subscribers.
pub(crate) async fn serve(nats: &Nats) -> Gateway {
    Gateway::on(nats)
        .config("[api]\nsubscribers_max = 11000\n")
        .start()
        .await
}
