//! The same calls as HTTP/JSON and server-sent events.

use serde_json::{Value, json};

use crate::harness::*;

fn unpaid(scope: &str) -> Value {
    json!({"code": "unpaid", "category": "usage", "severity": "critical", "retryable": false, "scope": scope})
}

#[tokio::test]
async fn a_block_is_published_listed_acted_on_and_dismissed_in_json() {
    let (_nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    assert_eq!(
        gateway.post("/v1/records?service=billing", unpaid("acme")).await,
        (200, json!({"accepted": 1}))
    );
    let id = feed.until_counted(1).await.latest().id;

    let (_, listed) = gateway
        .get("/v1/conditions?scope=acme/chat&tiers=A&services=billing")
        .await;
    let condition = &listed["conditions"][0];
    assert_eq!(
        [&condition["id"], &condition["tier"], &condition["total"]],
        [&*id, "TIER_A", "1"]
    );
    assert_eq!(listed["status"]["level"], "STATUS_LEVEL_BLOCKED");
    assert_eq!(
        gateway.get("/v1/conditions?scope=beta").await.1["conditions"],
        Value::Null
    );
    let (_, about) = gateway.get("/v1/gateway").await;
    assert_eq!(
        [&about["bus"], &about["lanes"][0]["totals"]["failures"]],
        ["jetstream", "1"]
    );

    let [actions, dismiss] = ["actions", "dismiss"].map(|call| format!("/v1/conditions/{id}/{call}"));
    assert_eq!(gateway.post(&actions, json!({"actionId": "retry"})).await.0, 409);
    let (status, relayed) = gateway
        .post(&actions, json!({"actionId": "switch_model", "value": "small"}))
        .await;
    assert_eq!((status, &relayed["action"]["value"]), (200, &json!("small")));
    assert_eq!(gateway.post(&dismiss, "").await, (200, json!({})));
    feed.until_told("dismissed A UNPAID @acme").await;
    assert_eq!(gateway.post(&dismiss, "").await.0, 404);
}

#[tokio::test]
async fn events_resume_from_the_last_event_id_which_wins_over_the_query() {
    let (nats, gateway) = stack().await;
    let mut events = Events::open(&gateway, "?tiers=A", None).await;
    let (name, snapshot) = events.next().await.unwrap();
    assert_eq!(name, "snapshot");
    nats.send([mistake("first"), block("first")]).await;
    let (lines, id) = events.update().await;
    assert_eq!(lines, ["opened A UNPAID @first x1"]);
    drop(events);

    nats.send([block("second")]).await;
    let from_the_start = format!("?tiers=A&cursor={}", snapshot.cursor);
    let mut events = Events::open(&gateway, &from_the_start, Some(&id)).await;
    assert_eq!(events.update().await.0, ["opened A UNPAID @second x1"]);
    assert_eq!(
        Events::open(&gateway, &from_the_start, None).await.update().await.0,
        lines
    );
}

#[tokio::test]
async fn a_cursor_from_another_journal_gets_a_gap_and_a_snapshot() {
    let earlier = Gateway::in_memory().start().await;
    let (_, snapshot) = Events::open(&earlier, "", None).await.next().await.unwrap();
    let gateway = Gateway::in_memory().start().await;
    let mut events = Events::open(&gateway, "", Some(&snapshot.cursor)).await;
    let (name, gap) = events.next().await.unwrap();
    assert!(
        matches!(&gap.event, Some(Event::Gap(gap)) if gap.reason() == GapReason::JournalReset),
        "{gap:?}"
    );
    assert_eq!([name, events.next().await.unwrap().0], ["gap", "snapshot"]);
}

#[tokio::test]
async fn dependencies_and_environments_narrow_listings_events_and_the_status() {
    let gateway = Gateway::in_memory().start().await;
    let on = |dependency: &str, environment: &str, failure| Failure {
        dependency: dependency.into(),
        environment: environment.into(),
        ..failure
    };
    let mut events = Events::open(&gateway, "?environment=Production&dependency=redis", None).await;
    assert_eq!(events.next().await.unwrap().0, "snapshot");
    gateway
        .send([
            on("redis", "staging", block("a")),
            on("api.stripe.com", "production", mistake("b")),
            on("redis", "production", outage("c")),
        ])
        .await;
    assert_eq!(events.update().await.0, ["opened B DOWN @c x1"]);

    for (query, scopes, level) in [
        ("", "abc", "BLOCKED"),
        ("environment=PRODUCTION", "bc", "RECOVERING"),
        ("environments=test,staging", "a", "BLOCKED"),
        ("environment=test", "", "OK"),
        ("dependency=Redis", "ac", "BLOCKED"),
        ("dependencies=https://API.stripe.com/v1/charges", "b", "BLOCKED"),
        (
            "dependency=redis&dependency=api.stripe.com&environment=production",
            "bc",
            "RECOVERING",
        ),
    ] {
        let (_, page) = gateway
            .get(&format!("/v1/conditions?include_recent=true&{query}"))
            .await;
        let conditions = page["conditions"].as_array().into_iter().flatten();
        let listed: String = conditions.map(|one| one["scope"].as_str().unwrap()).collect();
        assert_eq!(listed, scopes, "{query}");
        assert_eq!(page["status"]["level"], format!("STATUS_LEVEL_{level}"), "{query}");
    }
}

#[tokio::test]
async fn a_wrong_path_is_404_and_a_wrong_parameter_is_named() {
    let gateway = Gateway::in_memory().start().await;
    for path in ["/chat", "/assets/nope.js", "/v1/nope", "/healthz", "/metrics"] {
        assert_eq!(gateway.get(path).await.0, 404, "{path}");
    }
    assert_eq!(gateway.probe("/v1/conditions").await.0, 404);
    for (query, named) in [("tiers=Z", "tiers"), ("scop=acme", "scop"), ("cursor=junk", "cursor")] {
        let (status, refusal) = gateway.get(&format!("/v1/events?{query}")).await;
        assert!(
            status == 400 && refusal["message"].as_str().unwrap().contains(named),
            "{status} {refusal}"
        );
    }
}
