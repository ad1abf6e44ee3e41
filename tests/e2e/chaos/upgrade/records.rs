//! Records that come through a new replica's API while the previous release owns the lane.

use super::*;

#[tokio::test]
async fn an_old_owner_gets_no_record_that_it_would_take_for_a_wider_one() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, "").await;
    add_new(&mut rig.fleet, "1h").await;
    let new_replica = &rig.fleet.gateways[1];
    let mut feed = new_replica.feed().await;
    new_replica.send([block("acme"), block("zeta")]).await;

    let narrowings = [
        r#""scope": {"tenant": "acme"}"#,
        r#""scop": "acme""#,
        r#""correlation_ids": [null]"#,
        r#""correlationId": null"#,
        r#""request_id": "r1""#,
    ];
    let outcomes = narrowings.map(|narrowing| format!(r#"{{"outcome": {{"kind": "recovered", {narrowing}}}}}"#));
    let failure = json!({ "code": "QUOTA_EXHAUSTED", "scope": { "tenant": "acme" } }).to_string();
    for record in outcomes.iter().chain([&failure]) {
        assert_eq!(new_replica.post("/v1/records?service=api", record).await.0, 200);
    }
    new_replica.send([block("last")]).await;
    feed.until_told("opened A UNPAID @last x1").await;

    let standing = new_replica.conditions().await;
    let mut blocks: Vec<_> = standing
        .iter()
        .filter(|condition| condition.tier() == Tier::A)
        .map(name)
        .collect();
    blocks.sort();
    assert_eq!(blocks, ["A UNPAID @acme", "A UNPAID @last", "A UNPAID @zeta"]);
    assert_eq!(rig.fleet.owner().await, 0);
}

async fn post_records(gateway: &Gateway, records: Value) {
    let (status, answer) = gateway.post("/v1/records?service=api", records).await;
    assert_eq!((status, &answer["flawed"]), (200, &Value::Null), "{answer}");
}

#[tokio::test]
async fn an_old_owner_ignores_new_sorts_of_record_and_its_conditions_adopt_a_dependency() {
    let nats = Nats::start().await;
    let mut rig = old_lane(&nats, "").await;
    add_new(&mut rig.fleet, "1h").await;
    let on_stripe = || Failure {
        dependency: "stripe".into(),
        ..block("acme")
    };
    let new_replica = &rig.fleet.gateways[1];
    new_replica.send([on_stripe(), outage("zeta")]).await;
    let opened_by_old = standing_after(new_replica, "mark1").await;
    assert_eq!(opened_by_old.len(), 2);

    let new_sorts = json!([
        {"outcome": {"kind": "recovered", "dependency": "redis"}},
        {"outcome": {"kind": "recovered", "environment": "staging"}},
        {"outcome": {"kind": "closed", "fingerprint": "other"}},
        {"outcome": {"kind": "fell_back", "scope": "zeta"}},
        {"calls": {"dependency": "stripe", "ok": 5}},
    ]);
    post_records(new_replica, new_sorts).await;
    assert_eq!(standing_after(new_replica, "mark2").await, opened_by_old);
    // The two failures and the two marks.
    let totals = new_replica.totals().await;
    assert_eq!((totals.failures, totals.flawed), (4, 0));
    assert_eq!(rig.fleet.owner().await, 0);

    assert!(rig.fleet.remove(0).process.terminate().await.success());
    let owner = &rig.fleet.gateways[0];
    owner.metric_reaches("faultgate_owner", 1.0).await;
    owner.send([on_stripe()]).await;
    let in_acme = |conditions: Vec<Condition>| {
        let own = conditions.into_iter().filter(|condition| condition.scope == "acme");
        own.map(|one| (one.id, one.dependency, one.total)).collect::<Vec<_>>()
    };
    let (id, dependency, _) = in_acme(opened_by_old).remove(0);
    assert_eq!(dependency, "");
    assert_eq!(
        in_acme(standing_after(owner, "mark3").await),
        [(id, "stripe".into(), 2)]
    );

    // The new owner reads what is sealed.
    post_records(owner, json!({"outcome": {"kind": "recovered", "dependency": "stripe"}})).await;
    let left: Vec<_> = standing_after(owner, "mark4").await.iter().map(name).collect();
    assert_eq!(left, ["B DOWN @zeta"]);
}
