//! What an update costs the gateway as subscribers are added.

use crate::{
    harness::*,
    producer,
    subscriber::{Subscriber, check_totals},
    table::{ROUNDS, Target, line, median, micros},
    usage,
    workload::Message,
};

const UPDATES_PER_ROUND: usize = 20;
const NOTICES_PER_UPDATE: usize = 10;

pub(super) async fn measure() {
    let one = per_update(1, one_filter, 0).await;
    let hundred = per_update(100, one_filter, 0).await;
    let thousand = per_update(1000, one_filter, 0).await;
    let distinct = per_update(1000, own_filter, 0).await;
    let measured = format!(
        "CPU per update: {} with one filter, {} with 1,000",
        micros(thousand),
        micros(distinct)
    );
    line(
        "1,000 subscribers: encoded once per filter",
        &measured,
        thousand / distinct,
        "×",
        Target::AtMost(0.8),
    );
    let measured = format!(
        "CPU per update: {} with 1, {} with 100, {} with 1,000",
        micros(one),
        micros(hundred),
        micros(thousand)
    );
    let growth = (thousand / 1000.0) / (hundred / 100.0);
    line(
        "Ten times the subscribers: cost of each",
        &measured,
        growth,
        "×",
        Target::AtMost(1.5),
    );

    let (few, many) = (
        per_update(1, one_filter, 1000).await,
        per_update(1, one_filter, 10_000).await,
    );
    let measured = format!(
        "CPU per update: {} with 1,000 idle, {} with 10,000",
        micros(few),
        micros(many)
    );
    line(
        "10,000 scoped subscribers: cost by matches",
        &measured,
        many / few,
        "×",
        Target::AtMost(1.5),
    );
}

fn one_filter(_: usize) -> SubscribeRequest {
    own_filter(0)
}

/// They all let the same notices through, so only the sharing differs.
fn own_filter(number: usize) -> SubscribeRequest {
    SubscribeRequest {
        services: vec!["api".into(), format!("other-{number}")],
        ..everything()
    }
}

/// The gateway's median CPU seconds for an update that reaches `matching` subscribers and passes `idle` ones by.
async fn per_update(matching: usize, filter: fn(usize) -> SubscribeRequest, idle: usize) -> f64 {
    let nats = Nats::start().await;
    let gateway = serve(&nats).await;
    let (matching, idle) = (
        Subscriber::many(&gateway, matching, filter).await,
        Subscriber::idle(&gateway, idle).await,
    );
    let (mut sent, mut rounds) = (0, Vec::new());
    for _ in 0..ROUNDS {
        let before = (usage::cpu(gateway.process.id()), matching[0].updates());
        for _ in 0..UPDATES_PER_ROUND {
            let blocks = (sent..sent + NOTICES_PER_UPDATE).map(|number| block(&format!("acme/{number}")));
            producer::store(&nats.client, Message::new("api", blocks)).await;
            sent += NOTICES_PER_UPDATE;
            for subscriber in &matching {
                subscriber.counts(sent).await;
            }
        }
        rounds.push((usage::cpu(gateway.process.id()) - before.0) / (matching[0].updates() - before.1) as f64);
    }
    assert!(
        idle.iter().all(|subscriber| subscriber.updates() == 0),
        "an idle subscriber was told of a failure"
    );
    assert_eq!(gateway.lane().await.subscribers as usize, matching.len() + idle.len());
    check_totals(&gateway, sent).await;
    median(rounds)
}
