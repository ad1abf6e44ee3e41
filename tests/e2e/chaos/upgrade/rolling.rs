//! Replicas are replaced one by one, under traffic.

use super::*;

#[tokio::test]
async fn three_replicas_are_upgraded_and_every_failure_counts_once() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, "").await;
    let old_cursor = rig.ledger.book().cursor.clone();
    add_old(&mut rig.fleet, &[]).await;
    add_old(&mut rig.fleet, &[]).await;
    rig.producer.start();
    let opened_by_old = open_condition(&rig).await;

    // A new replica takes the lane, and keeps its format for longer than the wait, since old ones read it.
    add_new(&mut rig.fleet, "2s").await;
    hand_over(&mut rig, 0, 3).await;
    rig.fleet.gateways[2].process.logged(HELD).await;
    rig.producer.run_for(Duration::from_secs(4)).await;
    let opened_by_new = open_condition(&rig).await;
    assert_eq!(format_of(&rig, "frames").await, OLD_FORMAT);

    // The new one is replaced, and an old one takes the lane back.
    add_new(&mut rig.fleet, "2s").await;
    hand_over(&mut rig, 2, 0).await;
    rig.producer.run_for(Duration::from_secs(1)).await;

    // The lane passes to a new one again, and the last old one leaves.
    add_new(&mut rig.fleet, "2s").await;
    hand_over(&mut rig, 0, 2).await;
    add_new(&mut rig.fleet, "2s").await;
    assert_eq!(format_of(&rig, "frames").await, OLD_FORMAT);
    assert!(rig.fleet.remove(0).process.terminate().await.success());
    rig.fleet.gateways[0].process.logged(RAISED).await;
    rig.flows().await;
    assert_eq!(format_of(&rig, "frames").await, NEW_FORMAT);
    assert_eq!(format_of(&rig, "checkpoints").await, NEW_FORMAT);

    // A replica that starts from the raised journal takes it over.
    add_new(&mut rig.fleet, "2s").await;
    hand_over(&mut rig, 0, 3).await;
    assert_eq!(format_of(&rig, "frames").await, NEW_FORMAT);
    rig.settle_without_gaps().await;
    assert_stands(&rig, &opened_by_old).await;
    assert_stands(&rig, &opened_by_new).await;
    assert_incidents_hold_what_stands(&rig).await;

    let resumed = Ledger::resume(&rig.fleet.gateways[2], &old_cursor);
    resumed.until_counted(rig.producer.sent()).await;
    assert_eq!((resumed.book().snapshots, resumed.book().gaps.len()), (0, 0));
}

#[tokio::test]
async fn an_old_sidecar_keeps_following_and_holds_the_format() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, "").await;
    add_old(&mut rig.fleet, &["--follow"]).await;
    let on_sidecar = Ledger::on(&rig.fleet.gateways[1]).await;
    rig.producer.start();
    add_new(&mut rig.fleet, "1s").await;
    hand_over(&mut rig, 0, 2).await;
    rig.producer.run_for(Duration::from_secs(3)).await;
    rig.settle_without_gaps().await;
    on_sidecar.until_counted(rig.producer.sent()).await;
    assert_eq!(format_of(&rig, "frames").await, OLD_FORMAT);
    assert_eq!(rig.fleet.gateways[1].process.times_logged(HELD), 1);
}
