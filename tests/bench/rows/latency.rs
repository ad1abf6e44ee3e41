//! The time from publishing to a subscriber, during a live storm at half of full load.

use super::storms::{SINGLY, STORM};
use crate::{
    harness::*,
    live::Live,
    probes::{self, Timings},
    producer,
    table::{Target, figure, line, median, percentile},
    workload::{Message, Workload},
};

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
        let batches = full / 2.0 * probes::SPAN.as_secs_f64() / storm.batch as f64;
        let storm = Workload {
            records: batches.ceil() as usize * storm.batch,
            ..storm
        };
        let messages = storm.messages();
        // Apart, because a tier A closes the window early for the others too.
        let tier_a = probes::during(&messages, storm.records, probes::tier_a).await;
        let others = probes::during(&messages, storm.records, other).await;
        report_tier_a(name, full, tier_a);
        line(
            &format!("Publish to subscriber, p99, other tiers, {name}"),
            &load(&others, full),
            percentile(others.arrivals, 99),
            " ms",
            Target::AtMost(110.0),
        );
    }
}

/// No notice can come before NATS has stored its input and then its frame, so the target is for the rest.
fn report_tier_a(name: &str, full: f64, timings: Timings) {
    let load = load(&timings, full);
    let (arrival, acks) = (percentile(timings.arrivals, 99), percentile(timings.two_acks, 99));
    line(
        &format!("Publish to subscriber, p99, tier A, {name}: above NATS's two acks"),
        &format!(
            "p99 {} ms, and {} ms for the acks; {load}",
            figure(arrival),
            figure(acks)
        ),
        arrival - acks,
        " ms",
        Target::AtMost(10.0),
    );
}

fn load(timings: &Timings, full: f64) -> String {
    let middle = figure(median(timings.arrivals.iter().copied()));
    format!("median {middle} ms at {:.0} of {full:.0} records/s", timings.rate)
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
    let (live, messages) = (Live::start().await, storm.messages());
    let started = Instant::now();
    producer::publish(&live.nats.client, &messages, Duration::ZERO).await;
    producer::store(&live.nats.client, Message::marker("end")).await;
    let time = live.subscriber.arrival("end").await - started;
    live.subscriber.counts(storm.records + 1).await;
    storm.records as f64 / time.as_secs_f64()
}
