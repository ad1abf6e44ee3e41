//! The CPU for failures with long texts, which arrive at an even pace.

use crate::{
    harness::*,
    live::Live,
    producer,
    table::{Target, figure, line},
    workload::{HUGE, Shape, USUAL, Workload, traces::Variety},
};

const SECONDS: usize = 3;

#[derive(Clone, Copy)]
struct Pace {
    /// Records a second.
    rate: usize,
    batch: usize,
}

const STORM: Pace = Pace { rate: 4000, batch: 20 };
const SINGLY: Pace = Pace { rate: 300, batch: 1 };
/// As many as the subscribers of single scopes may be told of, so that none is only counted.
const SESSIONS: Pace = Pace { rate: 1000, batch: 10 };

pub(super) async fn repeating() {
    let shape = Shape::JavaText(USUAL, Variety::Repeating);
    measure("Java trace of 6.4 KB, repeating", shape, STORM, Target::AtMost(25.0)).await;
    measure("The same at a slow pace", shape, SINGLY, Target::None).await;
}

pub(super) async fn distinct() {
    let shape = Shape::JavaText(USUAL, Variety::Distinct);
    measure(
        "Java trace of 6.4 KB, all different",
        shape,
        STORM,
        Target::AtMost(100.0),
    )
    .await;
}

pub(super) async fn huge() {
    for (work, variety) in [
        ("Java trace of 64 KB, repeating", Variety::Repeating),
        ("Java trace of 64 KB, all different", Variety::Distinct),
    ] {
        measure(work, Shape::JavaText(HUGE, variety), SINGLY, Target::AtMost(500.0)).await;
    }
}

pub(super) async fn minified() {
    for (work, shape) in [
        ("Minified JSON of 64 KB", Shape::MinifiedJson),
        ("Minified JavaScript of 64 KB", Shape::MinifiedJavaScript),
    ] {
        measure(work, shape, SINGLY, Target::AtMost(500.0)).await;
    }
}

pub(super) async fn new_scopes() {
    let work = "Tier C with a trace of 1.5 KB, each in a new scope";
    measure(work, Shape::TracesInNewScopes, SESSIONS, Target::AtMost(50.0)).await;
}

async fn measure(work: &str, shape: Shape, Pace { rate, batch }: Pace, target: Target) {
    let records = rate * SECONDS;
    let messages = Workload { shape, records, batch }.messages();
    let spacing = Duration::from_secs(1) * batch as u32 / rate as u32;
    let live = Live::warmed_up(shape).await;
    let spent = live
        .spent_on(records, producer::publish(&live.nats.client, &messages, spacing))
        .await;
    let measured = format!(
        "{:.0} records/s, {batch} a message; peak RSS {} MiB",
        spent.rate,
        figure(spent.peak_rss)
    );
    line(
        &format!("{work}: CPU per record"),
        &measured,
        spent.cpu * 1e6,
        " µs",
        target,
    );
}
