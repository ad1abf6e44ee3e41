//! A gateway with nothing to do.

use crate::{
    alertmanager::Alertmanager,
    harness::*,
    subscriber::Subscriber,
    table::{ROUNDS, Target, figure, line, median},
    usage,
};

const SETTLE: Duration = Duration::from_millis(500);
/// Long enough for two heartbeats of the feed.
const WATCH: Duration = Duration::from_secs(10);

pub(super) async fn measure() {
    let mut millis = Vec::new();
    for _ in 0..ROUNDS {
        let (nats, started) = (Nats::start().await, Instant::now());
        let _gateway = serve(&nats).await;
        millis.push(started.elapsed().as_secs_f64() * 1e3);
    }
    line(
        "Ready, empty journal",
        "from exec to `/readyz`",
        median(millis),
        " ms",
        Target::AtMost(200.0),
    );

    let (nats, alertmanager) = (Nats::start().await, Alertmanager::start().await);
    let gateway = serve(&nats).await;
    let (_subscriber, id) = (Subscriber::on(&gateway).await, gateway.process.id());
    tokio::time::sleep(SETTLE).await;
    let (before, started) = (usage::cpu(id), Instant::now());
    tokio::time::sleep(WATCH).await;
    let share = (usage::cpu(id) - before) / started.elapsed().as_secs_f64();
    line(
        "Idle CPU",
        &format!("of a core, over {WATCH:?}"),
        share * 100.0,
        "%",
        Target::AtMost(0.2),
    );
    let measured = format!("RSS; Alertmanager {} MiB", figure(alertmanager.rss()));
    line(
        "Memory when idle",
        &measured,
        usage::rss(id),
        " MiB",
        Target::AtMost(16.0),
    );
}
