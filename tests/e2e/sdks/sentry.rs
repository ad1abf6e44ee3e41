//! The ways besides a plain envelope in which Sentry's SDKs send.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{ENVELOPES, REFUSED, envelope, items, packed, post};
use crate::harness::*;

#[tokio::test]
async fn store_takes_an_event_in_every_encoding() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let event = json!({"level": 40, "sentry.interfaces.Message": {"message": "%s", "params": [REFUSED]}}).to_string();
    let zlib = packed("deflate", event.as_bytes());
    for (encoding, body, expected) in [
        ("identity", event.clone().into(), 200),
        ("gzip", packed("gzip", event.as_bytes()), 200),
        ("deflate", zlib.clone(), 200),
        ("identity", zlib.clone(), 200),
        ("identity", (BASE64_STANDARD.encode(&zlib) + "\n").into(), 200),
        ("identity", BASE64_STANDARD.encode(&event).into(), 200),
        ("identity", b"no event".to_vec(), 400),
    ] {
        let answer = post(
            &gateway,
            "/sentry/shop/api/1/store/",
            ("content-encoding", encoding),
            body,
        )
        .await;
        assert_eq!(answer.0, expected, "{answer:?}");
    }
    let condition = feed.until_counted(6).await.latest();
    assert_eq!([condition.service, condition.code], ["shop", "CONNECTION_REFUSED"]);
}

#[tokio::test]
async fn an_attachment_over_the_limit_does_not_cost_its_event() {
    let gateway = Gateway::in_memory().config("api.sdk_body_bytes = '1MiB'").start().await;
    let dump = "line\n".repeat(400_000);
    let attachment = format!("\n{}\n{dump}\n", json!({"type": "attachment", "length": dump.len()}));
    for (id, encoding) in [(1, "identity"), (2, "gzip")] {
        let body = String::from_utf8(envelope(id)).unwrap().replacen('\n', &attachment, 1);
        let body = packed(encoding, body.as_bytes());
        assert_eq!(
            post(&gateway, ENVELOPES, ("content-encoding", encoding), body).await.0,
            200
        );
    }
    gateway.metric_reaches("faultgate_failures_total", 2.0).await;
    assert_eq!(items(&gateway, "sentry", "ignored").await, 2.0);
}

#[tokio::test]
async fn error_logs_count_but_not_again_beside_their_event() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let lines = [REFUSED, "shelf is odd"].map(|body| json!({"level": "error", "body": body, "timestamp": 1}));
    let logs = format!("{{}}\n{}\n{}", json!({"type": "log"}), json!({"items": lines}));
    for body in [envelope(1), logs.into()] {
        assert_eq!(post(&gateway, ENVELOPES, ("accept", "*/*"), body).await.0, 200);
    }
    assert_eq!(
        feed.until_counted(2).await.told(),
        ["opened B CONNECTION_REFUSED @ x1", "opened C UNKNOWN_INBOUND @ x1"]
    );
    assert_eq!(items(&gateway, "sentry", "duplicate").await, 1.0);
}
