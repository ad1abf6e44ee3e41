//! The previous release comes back, before and after the journal's format is raised.

use super::*;

#[tokio::test]
async fn a_rollback_before_the_raise_goes_on_where_the_new_release_stopped() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, SMALL).await;
    rig.producer.start();
    add_new(&mut rig.fleet, "1h").await;
    hand_over(&mut rig, 0, 1).await;
    let opened_by_new = open_condition(&rig).await;
    eventually("a checkpoint by the new release", async || {
        rig.fleet.metric("faultgate_checkpoints_total").await > 0.0
    })
    .await;

    add_old(&mut rig.fleet, &[]).await;
    hand_over(&mut rig, 0, 1).await;
    rig.settle_without_gaps().await;
    assert_stands(&rig, &opened_by_new).await;
}

#[tokio::test]
async fn a_rollback_after_the_raise_is_refused_and_leaves_the_journal_whole() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, "").await;
    rig.producer.start();
    let opened_by_old = open_condition(&rig).await;

    // This old replica is cut off for so long that its reader is dropped, and so it sleeps through the raise.
    let proxy = Proxy::to(&nats.url).await;
    let running = Gateway::of(&old_program(), &["--nats", &proxy.url]).start().await;
    add_new(&mut rig.fleet, "1s").await;
    proxy.reset(Link::Cut).await;
    hand_over(&mut rig, 0, 1).await;
    rig.fleet.gateways[0].process.logged(RAISED).await;
    rig.flows().await;

    // The lane is released, so an old replica that could read the journal would claim it at once.
    assert!(rig.fleet.remove(0).process.terminate().await.success());
    let stored = async || {
        let info = rig.producer.info(JOURNAL).await;
        ["first_seq", "last_seq", "messages", "bytes"].map(|key| info["state"][key].as_u64().unwrap())
    };
    let before = stored().await;
    proxy.set(Link::Up);
    let starting = Gateway::of(&old_program(), &["--nats", &nats.url]).spawn().await;
    for old in [&running, &starting] {
        old.process.logged(REFUSAL).await;
    }
    rig.producer.run_for(LEASE + Duration::from_secs(1)).await;
    for old in [&running, &starting] {
        assert_eq!(old.probe("/readyz").await.0, 503);
        assert_eq!(claims(old), 0);
        eventually("the refusal among its troubles", async || {
            old.lane()
                .await
                .troubles
                .iter()
                .any(|trouble| trouble.message == REFUSAL)
        })
        .await;
    }
    assert_eq!(stored().await, before);

    // The old replicas still run, and the new release goes on with the input that waited meanwhile.
    add_new(&mut rig.fleet, "1s").await;
    rig.settle_without_gaps().await;
    assert_stands(&rig, &opened_by_old).await;
    assert_eq!(format_of(&rig, "frames").await, NEW_FORMAT);
}
