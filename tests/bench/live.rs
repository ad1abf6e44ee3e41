//! A running gateway with one subscriber, and what it spends on records while they arrive.

use crate::{
    harness::*,
    producer,
    subscriber::{Subscriber, check_totals},
    usage,
    workload::{Message, Shape, Workload},
};

pub(crate) struct Live {
    pub subscriber: Subscriber,
    pub gateway: Gateway,
    pub nats: Nats,
    /// The failures of the warm-up.
    earlier: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Spent {
    /// The gateway's seconds for each record.
    pub cpu: f64,
    /// nats-server's seconds for each record.
    pub server_cpu: f64,
    /// The records a second that were sent.
    pub rate: f64,
    /// The gateway's, in MiB.
    pub peak_rss: f64,
}

impl Live {
    pub(crate) async fn start() -> Self {
        let nats = Nats::start().await;
        let gateway = serve(&nats).await;
        Self {
            subscriber: Subscriber::on(&gateway).await,
            gateway,
            nats,
            earlier: 0,
        }
    }

    /// One that has read a few records, so that a short run is not charged for patterns that are compiled once.
    pub(crate) async fn warmed_up(shape: Shape) -> Self {
        let live = Self::start().await;
        let warm_up = Workload {
            shape,
            records: 20,
            batch: 1,
        };
        producer::publish(&live.nats.client, &warm_up.messages(), Duration::ZERO).await;
        producer::store(&live.nats.client, Message::marker("warm")).await;
        live.subscriber.arrival("warm").await;
        Self {
            earlier: warm_up.records + 1,
            ..live
        }
    }

    /// Measures from the start of `sending` until the subscriber has been told of all its `records`.
    pub(crate) async fn spent_on(&self, records: usize, sending: impl Future<Output = ()>) -> Spent {
        let processes = [self.gateway.process.id(), self.nats.id()];
        let (before, started) = (processes.map(usage::cpu), Instant::now());
        sending.await;
        let rate = records as f64 / started.elapsed().as_secs_f64();
        self.subscriber.counts(self.earlier + records).await;
        let after = processes.map(usage::cpu);
        let spent = Spent {
            cpu: (after[0] - before[0]) / records as f64,
            server_cpu: (after[1] - before[1]) / records as f64,
            rate,
            peak_rss: usage::peak_rss(processes[0]),
        };
        check_totals(&self.gateway, self.earlier + records).await;
        spent
    }
}
