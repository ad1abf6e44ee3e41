//! Input piles up while no gateway runs.

use prost::Message;

use super::rig::*;

#[tokio::test]
async fn a_backlog_is_no_storm_and_expires_nothing_early() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 1, "rules.tier_b_quiet = '6s'").await;
    let steady = SubscribeRequest {
        services: vec!["steady".into()],
        ..everything()
    };
    let mut feed = rig.fleet.gateways[0].feed_of(steady).await;
    rig.producer.store("steady", [outage("acme")]).await;
    feed.until_counted(1).await;
    rig.fleet.kill(0);

    // Enough work for the next owner to say that it is behind.
    let bulk = bytes::Bytes::from(batch(vec![mistake("bulk"); 2000]).encode_to_vec());
    for _ in 0..short_or_full(25, 500) {
        rig.producer.store_bytes("bulk", bulk.clone(), 2000).await;
        rig.producer.store("steady", [outage("acme")]).await;
    }
    let mut sent = 1 + short_or_full(25, 500);

    // Under the rate limit, but far over its burst if taken all at once, and for longer than tier B's quiet.
    let (mut ticks, turns) = (every(Duration::from_millis(125)), short_or_full(80, 480));
    let mut trickle = async |producer: &Producer| {
        ticks.tick().await;
        producer
            .store("steady", [outage("acme"), mistake(&format!("user-{sent}"))])
            .await;
        sent += 2;
    };
    rig.producer.start();
    for _ in 0..turns {
        trickle(&rig.producer).await;
    }
    let restarted = Instant::now();
    rig.fleet.add(&[]).await;
    let catching_up = async {
        loop {
            trickle(&rig.producer).await;
            if rig.fleet.gateways[0].totals().await.failures + 1000 > rig.producer.sent() {
                return restarted.elapsed();
            }
        }
    };
    let time = within("the backlog to be read", catching_up).await;
    report(format!(
        "read a backlog of {} failures in {time:.2?}",
        rig.producer.sent()
    ));

    feed.resume(&rig.fleet.gateways[0]).await;
    feed.until_counted(sent).await;
    assert!(feed.updates.iter().all(|update| update.suppressed.is_empty()));
    let openings = feed
        .notices()
        .filter(|(notice, one)| notice.kind() == NoticeKind::Opened && one.tier() == Tier::B);
    assert_eq!(openings.count(), 1, "the outage expired while its failures were unread");
    rig.settle_without_gaps().await;
    assert!(rig.ledger.book().troubles.contains_key(&TroubleKind::Backlog));
}
