//! Input that cannot be read ends nothing and blocks nobody, whichever way it comes in.

use crate::harness::*;

const UNREADABLE: [&str; 7] = [
    r#"{"outcome": {"kind": "recovered", "scope": {"tenant": "acme"}}}"#,
    r#"{"outcome": {"kind": "recovered", "scop": "acme"}}"#,
    r#"{"outcome": {"kind": "recovered", "correlation_ids": [null]}}"#,
    r#"{"outcome": {"kind": "recovered", "correlationId": null}}"#,
    r#"{"outcome": {"kind": "recovered", "request_id": "r1"}}"#,
    r#"{"code": "DISK_FULL", "scope": {"tenant": "acme"}}"#,
    r#"{"quota": {"scope": ["acme"], "used": 1, "limit": 1}}"#,
];

#[tokio::test]
async fn blocks_stand_as_they_were_and_no_tenant_is_told() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    let mut tenant = gateway
        .feed_of(SubscribeRequest {
            scope: Some("gamma".into()),
            ..everything()
        })
        .await;
    nats.store([block("acme"), block("beta")]).await;
    for payload in UNREADABLE {
        nats.send_bytes(payload.into()).await;
        let (_, answer) = gateway.post("/v1/records?service=api", payload).await;
        assert_eq!(answer["flawed"], 1, "{payload}");
    }
    nats.store([mistake("gamma")]).await;
    feed.until_counted(17).await;

    let standing = gateway
        .conditions()
        .await
        .into_iter()
        .filter(|condition| condition.standing);
    let mut scopes: Vec<_> = standing.map(|condition| condition.scope).collect();
    scopes.sort();
    assert_eq!(scopes, ["acme", "beta"]);
    assert_eq!(tenant.until_counted(1).await.told(), ["opened C TYPO @gamma x1"]);
}

#[tokio::test]
async fn a_batch_in_a_fence_keeps_its_service_and_its_id() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let batch = r#"{"service": "shop", "id": "1", "records": [{"code": "X", "wasted": {"usd": NaN}}]}"#;
    let payload = format!("```json\n{batch}\n```\n");
    gateway.post("/v1/records", &payload).await;
    assert_eq!(gateway.post("/v1/records", &payload).await.1["duplicate"], true);
    feed.until_counted(2).await;
    assert!(feed.notices().all(|(_, condition)| condition.service == "shop"));
}
