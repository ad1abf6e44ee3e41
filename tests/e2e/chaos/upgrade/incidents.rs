//! The previous release follows and owns a lane whose journal has incidents.

use super::*;

fn on_stripe(scope: &str) -> Failure {
    Failure {
        dependency: "stripe".into(),
        ..block(scope)
    }
}

fn names(conditions: &[Condition]) -> Vec<String> {
    conditions.iter().map(name).collect()
}

#[tokio::test]
async fn an_old_replica_is_not_harmed_by_incidents_and_they_are_right_again_after_it() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, "").await;
    add_old(&mut rig.fleet, &[]).await;
    add_new(&mut rig.fleet, "1h").await;
    hand_over(&mut rig, 0, 2).await;

    // The old replica follows.
    let (old, new) = (&rig.fleet.gateways[0], &rig.fleet.gateways[1]);
    let on_old = Ledger::on(old).await;
    new.send([on_stripe("acme"), on_stripe("zeta")]).await;
    let blocked = ["A UNPAID @acme", "A UNPAID @zeta"];
    assert_eq!(names(&standing_after(old, "mark1").await), blocked);
    let id = standing_after(new, "mark2").await.remove(0).incident_id;
    let incidents = incidents_of(new).await;
    let incident = incidents.iter().find(|incident| incident.id == id).unwrap();
    assert_eq!((incident.dependency.as_str(), incident.total), ("stripe", 2));

    // It owns the lane, and takes the incident's id for that of no condition.
    add_new(&mut rig.fleet, "1h").await;
    hand_over(&mut rig, 1, 0).await;
    let new = &rig.fleet.gateways[1];
    let before = new.totals().await;
    let request = DismissIncidentRequest {
        id,
        ..Default::default()
    };
    new.grpc().dismiss_incident(request).await.unwrap();
    assert_eq!(names(&standing_after(new, "mark3").await), blocked);
    let after = new.totals().await;
    assert_eq!(
        (after.failures, after.flawed),
        (before.failures + 1, 0),
        "only the mark"
    );

    // It ends one of the incident's conditions, and opens one that has no incident.
    new.send([outcome(OutcomeKind::Recovered, "zeta")]).await;
    new.send([on_stripe("beta")]).await;
    let left = ["A UNPAID @acme", "A UNPAID @beta"];
    assert_eq!(names(&standing_after(new, "mark4").await), left);
    on_old.until_open("mark4").await;
    assert_eq!((on_old.book().snapshots, on_old.book().gaps.len()), (1, 0));

    // One new replica has run all along, and the other starts from what the old owner wrote.
    add_new(&mut rig.fleet, "1h").await;
    hand_over(&mut rig, 0, 1).await;
    assert_eq!(names(&standing_after(&rig.fleet.gateways[1], "mark5").await), left);
    assert_incidents_hold_what_stands(&rig).await;
}

#[tokio::test]
async fn replicas_agree_on_incidents_after_an_old_owner_has_written_a_checkpoint_without_them() {
    // Either the replica that remembers them takes the lane, or the one that starts from that checkpoint.
    for heir in [1, 2] {
        let nats = Nats::start().await;
        let mut rig = old_lane(&nats, SMALL).await;
        add_new(&mut rig.fleet, "1h").await;
        hand_over(&mut rig, 0, 1).await;
        rig.fleet.gateways[0].send([on_stripe("acme")]).await;
        rig.producer.add(1);
        rig.producer.start();

        add_old(&mut rig.fleet, &[]).await;
        add_new(&mut rig.fleet, "1h").await;
        hand_over(&mut rig, 0, 1).await;
        eventually("a checkpoint by the old release", async || {
            rig.fleet.gateways[0].metric("faultgate_checkpoints_total").await > 0.0
        })
        .await;

        add_new(&mut rig.fleet, "1h").await;
        hand_over(&mut rig, 0, heir).await;
        rig.settle_without_gaps().await;
        assert_incidents_hold_what_stands(&rig).await;
    }
}
