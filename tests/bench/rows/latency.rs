//! The time from publishing to a subscriber, during a live storm at half of full load.

use super::storms::{SINGLY, STORM};
use crate::{
    harness::*,
    producer,
    subscriber::{Subscriber, check_totals},
    table::{Target, figure, line, median, percentile},
    workload::{Message, PROBE, Workload},
};

const PROBES: u32 = 400;
/// No divisor of the batch window, so that probes fall all over it.
const PROBE_SPACING: Duration = Duration::from_millis(7);
/// Enough to keep each code under the rate limit.
const PROBE_CODES: u32 = 25;

pub(super) async fn measure() {
    for (name, storm) in [
        (
            "batches of 100",
            Workload {
                records: 500_000,
                ..STORM
            },
        ),
        (
            "one record a message",
            Workload {
                records: 100_000,
                ..SINGLY
            },
        ),
    ] {
        let full = full_load(storm).await;
        let batches = full / 2.0 * (PROBE_SPACING * PROBES).as_secs_f64() / storm.batch as f64;
        let storm = Workload {
            records: batches.ceil() as usize * storm.batch,
            ..storm
        };
        let messages = storm.messages();
        // Apart, because a tier A closes the window early for the others too.
        for (tier, probe, limit) in [
            ("tier A", tier_a as fn(u32) -> Failure, 10.0),
            ("other tiers", other, 110.0),
        ] {
            let (millis, acks, rate) = probe_during(&messages, storm.records, probe).await;
            let middle = figure(median(millis.iter().copied()));
            let ack = figure(percentile(acks, 99));
            let measured = format!("median {middle} ms at {rate:.0} of {full:.0} records/s; NATS's ack, p99, {ack} ms");
            let work = format!("Publish to subscriber, p99, {tier}, {name}");
            line(&work, &measured, percentile(millis, 99), " ms", Target::AtMost(limit));
        }
    }
}

fn tier_a(number: u32) -> Failure {
    block(&format!("probe-{number}"))
}

fn other(number: u32) -> Failure {
    let of_tier = [outage, mistake][number as usize % 2];
    Failure {
        code: format!("PROBE_{}", number % PROBE_CODES),
        ..of_tier(&format!("probe-{number}"))
    }
}

/// Records a second from a producer that sends as fast as they are stored, through to the subscriber.
async fn full_load(storm: Workload) -> f64 {
    let (nats, messages) = (Nats::start().await, storm.messages());
    let gateway = serve(&nats).await;
    let subscriber = Subscriber::on(&gateway).await;
    let started = Instant::now();
    producer::publish(&nats.client, &messages, Duration::ZERO).await;
    producer::store(&nats.client, Message::marker("end")).await;
    let time = subscriber.arrival("end").await - started;
    subscriber.counts(storm.records + 1).await;
    storm.records as f64 / time.as_secs_f64()
}

/// Each probe's milliseconds to the subscriber and to the input stream's ack, and the storm's records a second.
async fn probe_during(storm: &[Message], records: usize, probe: fn(u32) -> Failure) -> (Vec<f64>, Vec<f64>, f64) {
    let nats = Nats::start().await;
    let gateway = serve(&nats).await;
    let subscriber = Subscriber::on(&gateway).await;
    // Probes have their own connection and wait for nothing, so a stall delays all that fall into it.
    let client = async_nats::connect(&nats.url).await.unwrap();
    let probing = tokio::spawn(async move {
        let (mut ticks, mut sent) = (tokio::time::interval(PROBE_SPACING), Vec::new());
        for failure in (0..PROBES).map(probe) {
            ticks.tick().await;
            let (client, scope, started) = (client.clone(), failure.scope.clone(), Instant::now());
            let acked = tokio::spawn(async move {
                producer::store(&client, Message::new(PROBE, [failure])).await;
                started.elapsed()
            });
            sent.push((scope, started, acked));
        }
        sent
    });
    let started = Instant::now();
    producer::publish(&nats.client, storm, PROBE_SPACING * PROBES / storm.len() as u32).await;
    let rate = records as f64 / started.elapsed().as_secs_f64();

    let (mut millis, mut acks) = (Vec::new(), Vec::new());
    for (scope, sent, acked) in probing.await.unwrap() {
        acks.push(acked.await.unwrap().as_secs_f64() * 1e3);
        millis.push((subscriber.arrival(&scope).await - sent).as_secs_f64() * 1e3);
    }
    subscriber.counts(records + PROBES as usize).await;
    check_totals(&gateway, records + PROBES as usize).await;
    (millis, acks, rate)
}
