//! Times single failures of another service on their way to a subscriber, while a storm arrives.

use async_nats::jetstream::{self, stream};

use crate::{
    harness::*,
    live::Live,
    producer,
    workload::{Message, PROBE},
};

const PROBES: u32 = 400;
/// No divisor of the batch window, so that probes fall all over it.
const SPACING: Duration = Duration::from_millis(7);
/// How long the probes, and so the storm, take to send.
pub(crate) const SPAN: Duration = SPACING.saturating_mul(PROBES);
/// The name and the subject of a stream that only NATS works on.
const STAND_IN: &str = "journal-stand-in";

pub(crate) struct Timings {
    /// Each probe's milliseconds to the subscriber.
    pub arrivals: Vec<f64>,
    /// Each probe's milliseconds to be stored in the input stream and then in another, as its frame must be.
    pub two_acks: Vec<f64>,
    /// The storm's records a second.
    pub rate: f64,
}

pub(crate) fn tier_a(number: u32) -> Failure {
    block(&format!("probe-{number}"))
}

/// Sends `storm`, which holds `records`, at an even pace, and the probes meanwhile.
pub(crate) async fn during(storm: &[Message], records: usize, probe: fn(u32) -> Failure) -> Timings {
    let live = Live::start().await;
    // Probes have their own connection and wait for nothing, so a stall delays all that fall into it.
    let client = async_nats::connect(&live.nats.url).await.unwrap();
    let stand_in = stream::Config {
        name: STAND_IN.into(),
        subjects: vec![STAND_IN.into()],
        ..stream::Config::default()
    };
    jetstream::new(client.clone()).create_stream(stand_in).await.unwrap();

    let probing = tokio::spawn(async move {
        let (mut ticks, mut sent) = (tokio::time::interval(SPACING), Vec::new());
        for failure in (0..PROBES).map(probe) {
            ticks.tick().await;
            let (scope, started) = (failure.scope.clone(), Instant::now());
            let acked = tokio::spawn(store_twice(client.clone(), Message::new(PROBE, [failure])));
            sent.push((scope, started, acked));
        }
        sent
    });
    let sending = producer::publish(&live.nats.client, storm, SPAN / storm.len() as u32);
    let with_probes = records + PROBES as usize;
    let rate = live.spent_on(with_probes, sending).await.rate * records as f64 / with_probes as f64;

    let (mut arrivals, mut two_acks) = (Vec::new(), Vec::new());
    for (scope, sent, acked) in probing.await.unwrap() {
        two_acks.push((acked.await.unwrap() - sent).as_secs_f64() * 1e3);
        arrivals.push((live.subscriber.arrival(&scope).await - sent).as_secs_f64() * 1e3);
    }
    Timings {
        arrivals,
        two_acks,
        rate,
    }
}

/// Returns when the second acknowledgement came.
async fn store_twice(client: async_nats::Client, message: Message) -> Instant {
    producer::store(&client, message.clone()).await;
    let subject = STAND_IN.into();
    producer::store(&client, Message { subject, ..message }).await;
    Instant::now()
}
