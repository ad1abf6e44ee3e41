//! A structured log line gives the same condition by every route.

use serde_json::{Value, json};

use crate::harness::*;

const REFUSED: &str = "dial tcp 10.0.0.7:5432: connect: connection refused";

#[tokio::test]
async fn a_logged_error_is_one_condition_by_every_route() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let line = json!({"level": "error", "msg": "query failed", "error": REFUSED});
    let logfmt = format!(r#"level=error msg="query failed" err="{REFUSED}""#);
    let text = |value: &str| json!({"stringValue": value});
    let pair = |key: &str, value: Value| json!({"key": key, "value": value});
    let map = |pairs: Value| json!({"kvlistValue": {"values": pairs}});

    let batch = json!({"service": "shop", "records": [line, logfmt]});
    assert_eq!(gateway.post("/v1/records", batch).await.0, 200);

    let error_object = map(json!([pair("message", text(REFUSED))]));
    let records = [
        (text(&line.to_string()), json!([])),
        (text(&logfmt), json!([])),
        (
            map(json!([pair("msg", text("query failed")), pair("err", text(REFUSED))])),
            json!([]),
        ),
        (text("query failed"), json!([pair("error", text(REFUSED))])),
        (text("query failed"), json!([pair("err", error_object)])),
    ];
    let records =
        records.map(|(body, attributes)| json!({"severityNumber": 17, "body": body, "attributes": attributes}));
    let resource = json!({"attributes": [pair("service.name", text("shop"))]});
    let export = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]});
    assert_eq!(gateway.post("/v1/logs", export).await.0, 200);

    let event = json!({"message": "query failed", "extra": {"error": REFUSED}});
    let request = gateway
        .http
        .post(format!("{}/sentry/shop/api/1/envelope/", gateway.api));
    let answer = request
        .body(format!("{{}}\n{{\"type\":\"event\"}}\n{event}"))
        .send()
        .await;
    assert_eq!(answer.unwrap().status(), 200);

    let condition = feed.until_counted(8).await.latest();
    assert_eq!(condition.code, "CONNECTION_REFUSED");
    assert_eq!(condition.dependency, "10.0.0.7:5432");
    assert_eq!(condition.sample.unwrap().message, format!("query failed: {REFUSED}"));
}
