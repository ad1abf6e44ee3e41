//! Outgoing spans end what stands on their dependency. `make interop` does the same with real SDKs and a real Redis.

use std::time::{SystemTime, UNIX_EPOCH};

use faultgate_proto::v1::Failure;
use serde_json::{Value, json};

use crate::harness::*;

const CALLS: &str = "faultgate_dependency_calls_total";
const SHORT_QUIET: &str = "rules.success_quiet = '200ms'";

fn now_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

/// An export with one call of the service `shop` for each host, end time and error, which may be empty.
fn traces(calls: &[(&str, u64, &str)]) -> Value {
    let text = |key, value| json!({"key": key, "value": {"stringValue": value}});
    let span = |&(host, ended, error): &(&str, u64, &str)| {
        let nanos = (ended * 1_000_000).to_string();
        let mut span = json!({"kind": 3, "endTimeUnixNano": nanos,
                              "attributes": [{"key": "server.address", "value": {"stringValue": host}}]});
        if !error.is_empty() {
            span["status"] = json!({"code": 2});
            span["events"] = json!([{"name": "exception", "timeUnixNano": nanos,
                                     "attributes": [{"key": "exception.message", "value": {"stringValue": error}}]}]);
        }
        span
    };
    let spans: Vec<_> = calls.iter().map(span).collect();
    let resource = json!({"attributes": [text("service.name", "shop")]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

async fn export(gateway: &Gateway, calls: &[(&str, u64, &str)]) {
    assert_eq!(gateway.post("/v1/traces", traces(calls)).await, (200, json!({})));
}

#[tokio::test]
async fn one_success_in_the_export_of_the_failure_ends_the_outage_and_a_retry_counts_once() {
    let nats = Nats::start().await;
    let gateway = Gateway::on(&nats).config(SHORT_QUIET).start().await;
    let mut feed = gateway.feed().await;
    let now = now_millis();
    export(&gateway, &[("db", now - 50, "")]).await;
    let calls = [
        ("db", now - 40, ""),
        ("db", now - 30, "connection refused"),
        ("db", now - 20, ""),
        ("cache", now - 10, ""),
    ];
    export(&gateway, &calls).await;
    export(&gateway, &calls).await;
    feed.until("the end", |feed| {
        feed.told().iter().any(|line| line.starts_with("recovered B"))
    })
    .await;

    // What is sent last is counted last, so nothing is still under way then.
    gateway.send([mistake("last")]).await;
    gateway.metric_reaches("faultgate_failures_total", 2.0).await;
    assert_eq!(gateway.metric(CALLS).await, 2.0);
}

#[tokio::test]
async fn a_replica_that_never_saw_the_failure_ends_a_block_with_later_calls_only() {
    let nats = Nats::start().await;
    let owner = Gateway::on(&nats).config(SHORT_QUIET).start().await;
    let before = now_millis() - 1000;
    let block = Failure {
        service: "shop".into(),
        dependency: "api.openai.com".into(),
        ..block("")
    };
    owner.send_from_their_services([block]).await;
    let replica = Gateway::on(&nats).config(SHORT_QUIET).start().await;
    eventually("the block", async || replica.conditions().await.len() == 1).await;

    export(&replica, &[("api.openai.com", before, ""); 5]).await;
    export(&replica, &[("api.openai.com", now_millis() + 1, "")]).await;
    eventually("its end", async || replica.conditions().await.is_empty()).await;
    owner.metric_reaches(CALLS, 1.0).await;
    assert_eq!(owner.metric(CALLS).await, 1.0);
}

#[tokio::test]
async fn a_sentry_transaction_ends_the_outage_that_an_event_told_of() {
    let gateway = Gateway::in_memory().config(SHORT_QUIET).start().await;
    let mut feed = gateway.feed().await;
    let now = now_millis() as f64 / 1000.0;
    let error = json!({"type": "ConnectionError", "value": "Error 111 connecting to cache:6379. Connection refused."});
    let event = json!({"timestamp": now - 2.0, "environment": "production", "exception": {"values": [error]}});
    let data = json!({"server.address": "cache", "server.port": 6379});
    let span = json!({"op": "db.redis", "timestamp": now - 1.0, "data": data});
    let transaction = json!({"environment": "production", "spans": [span]});
    for (kind, item) in [("event", event), ("transaction", transaction)] {
        let envelope = format!("{{}}\n{}\n{item}", json!({ "type": kind }));
        assert_eq!(gateway.post("/sentry/shop/api/1/envelope/", envelope).await.0, 200);
    }
    feed.until("the end", |feed| {
        feed.told().iter().any(|line| line.starts_with("recovered B"))
    })
    .await;
}
