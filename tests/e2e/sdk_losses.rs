//! What the gateway drops of an SDK's events shows in the feed as a gap.

use serde_json::json;

use crate::harness::*;

async fn send_event(gateway: &Gateway, message: &str) -> u16 {
    let envelope = format!("{{}}\n{{\"type\":\"event\"}}\n{}", json!({"message": message}));
    let request = gateway
        .http
        .post(format!("{}/sentry/shop/api/1/envelope/", gateway.api));
    request.body(envelope).send().await.unwrap().status().as_u16()
}

fn lost(gaps: &[Gap]) -> u64 {
    assert!(gaps.iter().all(|gap| gap.reason() == GapReason::SdkDropped), "{gaps:?}");
    gaps.iter().map(|gap| gap.lost_messages).sum()
}

#[tokio::test]
async fn a_full_buffer_loses_sentry_events_but_not_an_export_that_will_be_retried() {
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = reserved.local_addr().unwrap();
    let gateway = Gateway::with(&["--nats", &format!("nats://{address}")])
        .config("api.sdk_buffer_bytes = '16KiB'")
        .spawn()
        .await;
    // The first fills the buffer.
    for _ in 0..4 {
        assert_eq!(send_event(&gateway, &"long ".repeat(2500)).await, 200);
    }
    let record = json!({"severityNumber": 17, "body": {"stringValue": "long ".repeat(2500)}});
    let export = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]});
    assert_eq!(gateway.post("/v1/logs", export).await.0, 503);
    let metrics = gateway.metrics().await;
    for (series, expected) in [
        (r#"items_total{fate="overflow",lane="default",protocol="sentry"}"#, 3.0),
        (r#"items_total{fate="overflow",lane="default",protocol="otlp"}"#, 0.0),
        (
            r#"refusals_total{lane="default",protocol="otlp",reason="buffer_full"}"#,
            1.0,
        ),
    ] {
        assert_eq!(metrics[&format!("faultgate_sdk_{series}")], expected, "{series}");
    }

    drop(reserved);
    let _nats = Nats::with(&["-js", "-p", &address.port().to_string()]).await;
    gateway.metric_reaches("faultgate_input_lost_total", 3.0).await;
    gateway.metric_reaches("faultgate_failures_total", 1.0).await;
}

#[tokio::test]
async fn events_that_are_too_large_are_a_gap_on_every_replica() {
    let files = Files::new();
    let nats = Nats::with(&["-js", "-c", &files.write("nats.conf", "max_payload: 65536")]).await;
    let owner = Gateway::on(&nats).start().await;
    let follower = Gateway::on(&nats).start().await;
    let feeds = [owner.feed().await, follower.feed().await];

    let stack = json!({"key": "exception.stacktrace", "value": {"stringValue": "y ".repeat(40_000)}});
    let record = json!({"severityNumber": 17, "body": {"stringValue": "boom"}, "attributes": [stack]});
    let export = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record, record]}]}]});
    assert_eq!(follower.post("/v1/logs", export).await.0, 200);
    let records = vec![json!({"severityNumber": 17, "body": {"stringValue": "boom"}}); 10_001];
    let export = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
    assert_eq!(follower.post("/v1/logs", export).await.0, 413);

    for mut feed in feeds {
        feed.until("the gaps", |feed| lost(&feed.gaps) >= 3).await;
        assert_eq!(lost(&feed.gaps), 3);
    }
    assert_eq!(owner.totals().await.failures, 0);
}
