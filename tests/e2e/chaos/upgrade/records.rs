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
