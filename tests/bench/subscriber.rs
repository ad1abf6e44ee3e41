//! gRPC subscribers that read all the time, and keep only counts.

use std::collections::HashMap;

use faultgate_proto::v1::gateway_service_client::GatewayServiceClient;
use futures_util::future::join_all;
use tokio::{sync::watch, task::JoinHandle};
use tonic::transport::{Channel, Endpoint};

use crate::{harness::*, workload::PROBE};

/// The gateway allows 1,024.
const STREAMS_PER_CONNECTION: usize = 1000;

pub(crate) struct Subscriber {
    seen: watch::Receiver<Seen>,
    reading: JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    cursor: String,
    failures: usize,
    updates: usize,
    /// When each probe arrived, by its scope.
    probes: HashMap<String, Instant>,
}

impl Subscriber {
    /// A subscriber of everything that has read its snapshot.
    pub(crate) async fn on(gateway: &Gateway) -> Self {
        Self::open(gateway.channel.clone(), everything()).await
    }

    pub(crate) async fn resume(gateway: &Gateway, cursor: String) -> Self {
        Self::open(gateway.channel.clone(), SubscribeRequest { cursor, ..everything() }).await
    }

    pub(crate) async fn many(gateway: &Gateway, count: usize, request: fn(usize) -> SubscribeRequest) -> Vec<Self> {
        let mut subscribers = Vec::new();
        for first in (0..count).step_by(STREAMS_PER_CONNECTION) {
            let channel = Endpoint::from_shared(gateway.api.clone())
                .unwrap()
                .connect()
                .await
                .unwrap();
            let numbers: Vec<_> = (first..count.min(first + STREAMS_PER_CONNECTION)).collect();
            for numbers in numbers.chunks(100) {
                subscribers.extend(join_all(numbers.iter().map(|&n| Self::open(channel.clone(), request(n)))).await);
            }
        }
        subscribers
    }

    /// Subscribers of scopes in which nothing ever fails.
    pub(crate) async fn idle(gateway: &Gateway, count: usize) -> Vec<Self> {
        Self::many(gateway, count, |n| SubscribeRequest {
            scope: Some(format!("idle-{n}")),
            ..everything()
        })
        .await
    }

    async fn open(channel: Channel, request: SubscribeRequest) -> Self {
        let (writer, seen) = watch::channel(Seen {
            cursor: request.cursor.clone(),
            ..Seen::default()
        });
        let mut client = GatewayServiceClient::new(channel);
        let mut stream = within("a subscription", client.subscribe(request))
            .await
            .unwrap()
            .into_inner();
        let reading = tokio::spawn(async move {
            while let Ok(Some(response)) = stream.message().await {
                writer.send_modify(|seen| seen.enter(response));
            }
        });
        let subscriber = Self { seen, reading };
        subscriber.until("a snapshot", |seen| !seen.cursor.is_empty()).await;
        subscriber
    }

    pub(crate) fn cursor(&self) -> String {
        self.seen.borrow().cursor.clone()
    }

    /// Those that accounted for a failure.
    pub(crate) fn updates(&self) -> usize {
        self.seen.borrow().updates
    }

    pub(crate) async fn arrival(&self, probe: &str) -> Instant {
        self.until(probe, |seen| seen.probes.contains_key(probe)).await;
        self.seen.borrow().probes[probe]
    }

    /// Waits until notices and suppressed entries account for `failures`, and checks that it is no more.
    pub(crate) async fn counts(&self, failures: usize) {
        self.until("every failure", |seen| seen.failures >= failures).await;
        assert_eq!(self.seen.borrow().failures, failures, "failures in the feed");
    }

    async fn until(&self, what: &str, holds: impl FnMut(&Seen) -> bool) {
        let mut seen = self.seen.clone();
        assert!(
            within(what, seen.wait_for(holds)).await.is_ok(),
            "the feed ended before {what}"
        );
    }
}

impl Seen {
    fn enter(&mut self, response: SubscribeResponse) {
        if !response.cursor.is_empty() {
            self.cursor = response.cursor;
        }
        let update = match response.event.unwrap() {
            Event::Update(update) => update,
            Event::Gap(gap) => panic!("the feed has a gap: {}", gap.message),
            Event::Snapshot(_) | Event::Heartbeat(_) => return,
        };
        let suppressed = update.suppressed.iter().map(|entry| entry.count);
        let failures: u64 = update.notices.iter().map(|notice| notice.count).chain(suppressed).sum();
        self.failures += failures as usize;
        self.updates += usize::from(failures > 0);
        let conditions = update.notices.into_iter().filter_map(|notice| notice.condition);
        for probe in conditions.filter(|condition| condition.service == PROBE) {
            self.probes.entry(probe.scope).or_insert_with(Instant::now);
        }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.reading.abort();
    }
}

/// Checks that the journal's totals and the metrics agree with the feed, and that no record was unreadable.
pub(crate) async fn check_totals(gateway: &Gateway, failures: usize) {
    let totals = gateway.totals().await;
    assert_eq!(
        (totals.failures, totals.flawed),
        (failures as u64, 0),
        "failures and flawed records in the journal"
    );
    gateway
        .metric_reaches("faultgate_failures_total", failures as f64)
        .await;
}
