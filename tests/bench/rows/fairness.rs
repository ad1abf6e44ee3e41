//! How long one service's tier A takes while others send what is costly to read.

use crate::{
    probes,
    table::{Target, figure, line, median, percentile},
    workload::{HUGE, Shape, Workload, traces::Variety},
};

pub(super) async fn beside_traces() {
    let shape = Shape::JavaText(HUGE, Variety::Distinct);
    beside("300 failures a second of 64 KB", shape, 300).await;
}

pub(super) async fn beside_services() {
    beside("a flood of services", Shape::NewServices, 20_000).await;
}

async fn beside(what: &str, shape: Shape, rate: usize) {
    let records = (rate as f64 * probes::SPAN.as_secs_f64()) as usize;
    let flood = Workload {
        shape,
        records,
        batch: 1,
    };
    let timings = probes::during(&flood.messages(), records, probes::tier_a).await;
    let middle = figure(median(timings.arrivals.iter().copied()));
    let acks = figure(percentile(timings.two_acks, 99));
    line(
        &format!("Another service's tier A, p99, beside {what}"),
        &format!(
            "median {middle} ms at {:.0} records/s; NATS's two acks, p99, {acks} ms",
            timings.rate
        ),
        percentile(timings.arrivals, 99),
        " ms",
        Target::AtMost(100.0),
    );
}
