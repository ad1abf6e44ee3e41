//! What a guard needs of the gateway: its subscription, and probes.

use futures_util::{FutureExt, StreamExt, future::join_all};
use serde_json::json;

use crate::harness::*;

/// The filter with which a guard subscribes.
fn guarding(dependencies: &[&str]) -> SubscribeRequest {
    SubscribeRequest {
        services: vec!["api".into()],
        dependencies: dependencies.iter().map(|&name| name.into()).collect(),
        tiers: vec![Tier::A.into(), Tier::B.into()],
        ..Default::default()
    }
}

fn unpaid() -> Failure {
    Failure {
        dependency: "openai".into(),
        ..block("")
    }
}

async fn until_stale(feed: &mut Feed) {
    let is_stale = |feed: &Feed| feed.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.stale);
    feed.until("a stale heartbeat", is_stale).await;
}

#[tokio::test]
async fn a_snapshot_says_how_conditions_spell_the_dependencies_that_were_asked_for() {
    let aliases = "[[dependencies]]\nname = 'openai'\nhosts = ['api.openai.com']";
    let gateway = Gateway::in_memory().config(aliases).start().await;
    let request = guarding(&["https://api.openai.com/v1", "Orders-DB:5432", "redis", " "]);
    let mut events = gateway.grpc().subscribe(request).await.unwrap().into_inner();
    let first = within("the snapshot", events.message()).await.unwrap().unwrap();
    let Some(Event::Snapshot(snapshot)) = first.event else {
        panic!("{first:?}");
    };
    assert_eq!(
        json!(snapshot.dependency_names),
        json!({"https://api.openai.com/v1": "openai", "Orders-DB:5432": "orders-db:5432"})
    );
}

#[tokio::test]
async fn a_guard_hears_that_the_owner_is_gone() {
    let (nats, owner) = stack().await;
    let follower = Gateway::on(&nats).flags(&["--follow"]).start().await;
    let mut feed = follower.feed_of(guarding(&["openai"])).await;
    drop(owner);
    until_stale(&mut feed).await;
}

#[tokio::test]
async fn a_guard_hears_that_nats_is_gone_and_is_refused_a_probe() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed_of(guarding(&["openai"])).await;
    gateway.send([unpaid()]).await;
    let id = feed.until_counted(1).await.latest().id;
    drop(nats);
    until_stale(&mut feed).await;
    eventually("a refusal", async || {
        let (status, answer) = gateway.post(&format!("/v1/conditions/{id}/probe"), "").await;
        assert_ne!(answer["granted"], true);
        status == 503
    })
    .await;
}

#[tokio::test]
async fn a_condition_that_holds_nothing_grants_no_probe() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    gateway.send([block("")]).await;
    let id = feed.until_counted(1).await.latest().id;
    let (status, answer) = gateway.post(&format!("/v1/conditions/{id}/probe"), "").await;
    assert_eq!((status, answer.get("granted")), (200, None));
    assert!(answer["retryAfter"].is_string(), "{answer}");
    assert_eq!(gateway.post("/v1/conditions/00c0ffee00c0ffee/probe", "").await.0, 404);
}

#[tokio::test]
async fn one_caller_on_two_replicas_gets_the_probe_and_its_success_ends_the_hold() {
    let (nats, owner) = stack().await;
    let follower = Gateway::on(&nats).flags(&["--follow"]).start().await;
    let mut owners_feed = owner.feed_of(guarding(&["openai"])).await;
    let mut feed = follower.feed_of(guarding(&["openai"])).await;
    let mut claims = nats.subscribe("faultgate.default.control").await;
    owner.send([unpaid()]).await;
    owners_feed.until_counted(1).await;
    let condition = feed.until_counted(1).await.latest();
    assert!(condition.hold);

    // A slot of tier A lasts 30 s, so all of these fall in the first.
    let ask = async |replica: &Gateway| {
        let request = ProbeRequest {
            id: condition.id.clone(),
            ..Default::default()
        };
        replica.grpc().probe(request).await.unwrap().into_inner()
    };
    let answers = join_all([&owner, &follower].repeat(50).into_iter().map(ask)).await;
    assert_eq!(answers.iter().filter(|answer| answer.granted).count(), 1);
    for answer in answers {
        assert!(
            (1..=30_000).contains(&answer.retry_after.unwrap().millis()),
            "{answer:?}"
        );
    }
    // The server answers in order, so every claim has arrived before this request fails.
    nats.client.request("nobody", "".into()).await.unwrap_err();
    let written = std::iter::from_fn(|| claims.next().now_or_never().flatten()).count();
    assert_eq!(written, 2, "each replica claims the slot once");

    let env = [("FAULTGATE_GATEWAY", follower.api.as_str())];
    let status = run("status", &env, b"").await.output();
    assert!(status.contains("holds calls"), "{status}");
    let report = run(&format!("explain {}", condition.id), &env, b"").await.output();
    assert!(report.contains("Guards hold back calls"), "{report}");

    let probe = Calls {
        dependency: "openai".into(),
        ok: 1,
        condition_id: condition.id.clone(),
        ..Default::default()
    };
    follower.send([probe]).await;
    feed.until_told("recovered A UNPAID @").await;
    let (status, _) = follower
        .post(&format!("/v1/conditions/{}/probe", condition.id), "")
        .await;
    assert_eq!((status, owner.totals().await.failures), (404, 1));
}
