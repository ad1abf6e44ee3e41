//! Fills an input stream, and lets the gateway and the two readers loose on the same messages in turn.

use crate::{
    harness::*,
    producer, reference,
    subscriber::{Subscriber, check_totals},
    table::{ROUNDS, median},
    usage,
    workload::{Message, Workload},
};

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// Seconds for each record.
    pub cpu: f64,
    /// Records a second.
    pub rate: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    pub gateway: Cost,
    pub bare: Cost,
    pub naive: Cost,
    /// nats-server's seconds for each record: to store it, to deliver it to the gateway, and for the journal.
    pub server_cpu: f64,
    /// The gateway's, in MiB.
    pub peak_rss: f64,
    pub record_bytes: f64,
    /// Of all the frames that the gateway wrote.
    pub journal_bytes: f64,
}

impl Cost {
    pub(crate) fn of(records: usize, cpu: f64, time: Duration) -> Self {
        Self {
            cpu: cpu / records as f64,
            rate: records as f64 / time.as_secs_f64(),
        }
    }
}

/// The medians of several rounds, each on a fresh nats-server.
pub(crate) async fn compare(workload: Workload) -> Comparison {
    compare_and_check(workload, async |_| {}).await
}

/// Like `compare`. `check` gets each round's gateway, once that has read everything and has been measured.
pub(crate) async fn compare_and_check(workload: Workload, check: impl AsyncFn(&Gateway)) -> Comparison {
    let mut messages = workload.messages();
    messages.push(Message::marker("end"));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(round(&messages, workload.records + 1, &check).await);
    }
    let cost = |of: fn(&Comparison) -> Cost| Cost {
        cpu: median(rounds.iter().map(|round| of(round).cpu)),
        rate: median(rounds.iter().map(|round| of(round).rate)),
    };
    Comparison {
        gateway: cost(|round| round.gateway),
        bare: cost(|round| round.bare),
        naive: cost(|round| round.naive),
        server_cpu: median(rounds.iter().map(|round| round.server_cpu)),
        peak_rss: median(rounds.iter().map(|round| round.peak_rss)),
        record_bytes: rounds[0].record_bytes,
        journal_bytes: median(rounds.iter().map(|round| round.journal_bytes)),
    }
}

async fn round(messages: &[Message], records: usize, check: &impl AsyncFn(&Gateway)) -> Comparison {
    // A first gateway creates the streams, gives the subscriber its cursor, and shows what starting costs.
    let nats = Nats::start().await;
    let mut first = serve(&nats).await;
    let cursor = Subscriber::on(&first).await.cursor();
    let starting = usage::cpu(first.process.id());
    assert!(first.process.terminate().await.success());

    let server_before = usage::cpu(nats.id());
    producer::publish(&nats.client, messages, Duration::ZERO).await;
    let started = Instant::now();
    let gateway = serve(&nats).await;
    let subscriber = Subscriber::resume(&gateway, cursor).await;
    let time = subscriber.arrival("end").await - started;
    subscriber.counts(records).await;
    let (cpu, peak_rss) = (
        usage::cpu(gateway.process.id()) - starting,
        usage::peak_rss(gateway.process.id()),
    );
    let server_cpu = (usage::cpu(nats.id()) - server_before) / records as f64;
    check_totals(&gateway, records).await;
    check(&gateway).await;
    let journal_bytes = gateway.metric("faultgate_journal_bytes_total").await;
    drop((subscriber, gateway));

    Comparison {
        gateway: Cost::of(records, cpu, time),
        bare: reference::measure("bare", &nats, messages, records).await,
        naive: reference::measure("naive", &nats, messages, records).await,
        server_cpu,
        peak_rss,
        record_bytes: messages.iter().map(|message| message.payload.len()).sum::<usize>() as f64 / records as f64,
        journal_bytes,
    }
}
