//! Several lanes over several replicas, and replicas that only follow.

use super::rig::*;

#[tokio::test]
async fn the_lanes_of_a_lost_replica_spread_over_the_others() {
    const LANES: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let nats = Nats::start().await;
    let mut fleet = Fleet::new(&nats.url, &format!("lanes = {LANES:?}\nnats.input_max_bytes = '16MiB'"));
    for _ in 0..3 {
        fleet.add(&[]).await.ready().await;
    }
    let mut lanes = Vec::new();
    for lane in LANES {
        lanes.push((Producer::connect(&nats.url, lane).await, fleet.ledger(lane).await));
    }
    for (producer, _) in &mut lanes[..2] {
        producer.start();
    }
    lanes[0].0.run_for(Duration::from_secs(1)).await;
    assert_eq!(fleet.each("faultgate_owner").await, [10.0, 0.0, 0.0]);

    assert!(fleet.remove(0).process.terminate().await.success());
    eventually("every lane to have an owner", async || {
        fleet.metric("faultgate_owner").await == 10.0
    })
    .await;
    let spread = fleet.each("faultgate_owner").await;
    report(format!("lanes on each replica: {spread:?}"));
    assert!(
        spread.iter().all(|&lanes| lanes >= short_or_full(1.0, 3.0)),
        "{spread:?}"
    );

    fleet.kill(0);
    for (producer, _) in &mut lanes {
        producer.mark().await;
        producer.stop().await;
    }
    for (producer, ledger) in &lanes {
        ledger.until_counted(producer.sent()).await;
        ledger.until_agrees_with(&fleet.gateways[0]).await;
        assert_eq!(ledger.book().gaps, []);
    }
    assert_eq!(fleet.each("faultgate_owner").await, [10.0]);
}

#[tokio::test]
async fn a_follower_serves_but_never_owns() {
    let nats = Nats::start().await;
    let mut fleet = Fleet::new(&nats.url, "");
    let follower = fleet.add(&["--follow"]).await;
    eventually("a reason", async || {
        follower.probe("/readyz").await.1.contains("without --follow")
    })
    .await;
    let ledger = Ledger::resume(follower, "");
    fleet.add(&[]).await.ready().await;
    ledger.until("a snapshot", |book| book.snapshots > 0).await;
    let mut rig = Rig {
        fleet,
        producer: Producer::connect(&nats.url, "default").await,
        ledger,
        lost: 0,
        missed: 0,
    };
    rig.producer.start();
    rig.flows().await;
    rig.ledger.until("a live feed", |book| !book.stale).await;

    assert!(rig.fleet.remove(1).process.terminate().await.success());
    rig.ledger.until("word of a stale feed", |book| book.stale).await;
    assert!(rig.ledger.book().troubles.contains_key(&TroubleKind::NoOwner));
    let follower = &rig.fleet.gateways[0];
    assert_eq!(follower.probe("/readyz").await.0, 503);
    follower.send([mistake("through/the/follower")]).await;
    rig.producer.add(1);

    rig.fleet.add(&[]).await;
    rig.ledger.until("a live feed", |book| !book.stale).await;
    rig.settle_without_gaps().await;
    let follower = &rig.fleet.gateways[0];
    assert_eq!(
        (claims(follower), follower.metric("faultgate_failures_total").await),
        (0, 0.0)
    );
}
