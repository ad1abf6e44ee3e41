//! CPU and throughput beside the references.

use crate::{
    alertmanager,
    backlog::{Comparison, compare},
    live::{Live, Spent},
    producer,
    table::{ROUNDS, Target, line, median, micros},
    workload::{STANDARD, Shape, Workload},
};

pub(super) const STORM: Workload = Workload {
    shape: STANDARD,
    records: 1_000_000,
    batch: 100,
};
pub(super) const SINGLY: Workload = Workload {
    records: 400_000,
    batch: 1,
    ..STORM
};
const FOR_ALERTMANAGER: Workload = Workload {
    records: 20_000,
    ..STORM
};

pub(super) async fn batched(storm: Comparison) {
    against_naive("Storm, batches of 100", storm, Target::AtMost(1.0));
    let cpu = (storm.gateway.cpu, storm.server_cpu);
    against_alertmanager("Storm, batches of 100", cpu, FOR_ALERTMANAGER, Target::AtLeast(50.0)).await;
    let measured = format!(
        "peak RSS at {:.0} records/s of {:.0} bytes",
        storm.gateway.rate, storm.record_bytes
    );
    line(
        "Memory in the storm, from a backlog",
        &measured,
        storm.peak_rss,
        " MiB",
        Target::AtMost(32.0),
    );
}

/// The producer awaits each acknowledgement, as Alertmanager's awaits each answer.
pub(super) async fn live() {
    let (messages, mut rounds) = (STORM.messages(), Vec::new());
    for _ in 0..ROUNDS {
        let live = Live::start().await;
        let sending = async {
            for message in &messages {
                producer::store(&live.nats.client, message.clone()).await;
            }
        };
        rounds.push(live.spent_on(STORM.records, sending).await);
    }
    let middle = |of: fn(&Spent) -> f64| median(rounds.iter().map(of));
    let cpu = (middle(|round| round.cpu), middle(|round| round.server_cpu));
    against_alertmanager("Live storm", cpu, FOR_ALERTMANAGER, Target::AtLeast(50.0)).await;
    line(
        "Memory in the live storm",
        &format!("peak RSS at {:.0} records/s", middle(|round| round.rate)),
        middle(|round| round.peak_rss),
        " MiB",
        Target::AtMost(32.0),
    );
}

pub(super) async fn single() {
    let (work, storm) = ("Storm, one record a message", compare(SINGLY).await);
    let [gateway, bare, naive] = [storm.gateway, storm.bare, storm.naive].map(|cost| cost.rate);
    let measured = format!("records/s: gateway {gateway:.0}, bare {bare:.0}, naive {naive:.0}");
    line(
        &format!("{work}: throughput over bare's"),
        &measured,
        gateway / bare,
        "×",
        Target::AtLeast(0.8),
    );
    against_naive(work, storm, Target::None);
    against_alertmanager(
        work,
        (storm.gateway.cpu, storm.server_cpu),
        Workload {
            records: 2000,
            ..SINGLY
        },
        Target::None,
    )
    .await;
}

pub(super) async fn raw_text() {
    let storm = compare(Workload {
        shape: Shape::RawText,
        records: 200_000,
        ..STORM
    })
    .await;
    against_naive("Raw text", storm, Target::AtMost(4.0));
}

pub(super) async fn new_scopes() {
    let storm = compare(Workload {
        shape: Shape::NewScopes,
        records: 200_000,
        ..STORM
    })
    .await;
    against_naive("Every record a new scope", storm, Target::AtMost(5.0));
}

pub(super) async fn scale(storm: Comparison) {
    let shorter = compare(Workload {
        records: STORM.records / 10,
        ..STORM
    })
    .await;
    growth("records", ("100,000", shorter), ("1,000,000", storm), 1.5);
    let wider = compare(Workload {
        shape: Shape::Storm { conditions: 2000 },
        ..STORM
    })
    .await;
    growth("conditions", ("200", storm), ("2,000", wider), 1.3);
}

fn growth(what: &str, (few, small): (&str, Comparison), (many, large): (&str, Comparison), limit: f64) {
    let (small, large) = (small.gateway.cpu, large.gateway.cpu);
    let measured = format!(
        "CPU per record: {} with {few}, {} with {many}",
        micros(small),
        micros(large)
    );
    line(
        &format!("Ten times the {what}"),
        &measured,
        large / small,
        "×",
        Target::AtMost(limit),
    );
}

pub(super) fn against_naive(work: &str, storm: Comparison, target: Target) {
    let [gateway, bare, naive] = [storm.gateway, storm.bare, storm.naive].map(|cost| micros(cost.cpu));
    let measured = format!("CPU per record: gateway {gateway}, bare {bare}, naive {naive}");
    line(
        &format!("{work}: CPU over naive's"),
        &measured,
        storm.gateway.cpu / storm.naive.cpu,
        "×",
        target,
    );
}

/// `ours` and `server` are the seconds for each record of the gateway and of nats-server.
async fn against_alertmanager(work: &str, (ours, server): (f64, f64), workload: Workload, target: Target) {
    let (theirs, version) = (alertmanager::measure(workload).await, alertmanager::version());
    let measured = format!(
        "CPU per record: gateway {}, Alertmanager {version} {}",
        micros(ours),
        micros(theirs)
    );
    line(
        &format!("{work}: records per CPU-second over Alertmanager's"),
        &measured,
        theirs / ours,
        "×",
        target,
    );
    let measured = format!("CPU per record: nats-server {}", micros(server));
    line(
        "The same with nats-server's CPU counted",
        &measured,
        theirs / (ours + server),
        "×",
        Target::None,
    );
}
