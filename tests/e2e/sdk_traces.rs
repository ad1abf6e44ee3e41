//! A failure that shows several times in an OTLP trace counts once, whichever replica each export reaches.

use serde_json::{Value, json};

use crate::harness::*;

const REFUSED: &str = "Error 111 connecting to 10.0.0.7:6379. Connection refused.";

fn text(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

fn resource() -> Value {
    json!({"attributes": [text("service.name", "shop")]})
}

fn exception() -> Value {
    json!([
        text("exception.type", "ConnectionError"),
        text("exception.message", REFUSED)
    ])
}

fn logged(trace: u32) -> Value {
    let record = json!({
        "traceId": format!("{trace:032x}"), "spanId": "00000000000000ff", "timeUnixNano": "9", "severityNumber": 17,
        "body": {"stringValue": "Exception on /cart [GET]"}, "attributes": exception(),
    });
    json!({"resourceLogs": [{"resource": resource(), "scopeLogs": [{"logRecords": [record]}]}]})
}

/// One call to the cache after another, each of which works or fails.
fn calls(trace: u32, work: &[bool]) -> Value {
    let span = |(number, works): (u32, &bool)| {
        let events = if *works {
            json!([])
        } else {
            json!([{"name": "exception", "attributes": exception()}])
        };
        json!({
            "traceId": format!("{trace:032x}"), "spanId": format!("{number:016x}"), "name": "GET", "kind": 3,
            "startTimeUnixNano": number.to_string(), "endTimeUnixNano": number.to_string(),
            "attributes": [text("server.address", "cache")], "events": events,
        })
    };
    let spans: Vec<_> = (1..).zip(work).map(span).collect();
    json!({"resourceSpans": [{"resource": resource(), "scopeSpans": [{"spans": spans}]}]})
}

#[tokio::test]
async fn a_log_record_waits_for_its_call_and_is_stored_when_its_replica_stops() {
    let (nats, gateway) = stack().await;
    let mut other = Gateway::on(&nats).start().await;
    for trace in [1, 2] {
        assert_eq!(other.post("/v1/logs", logged(trace)).await.0, 200);
    }
    assert_eq!(gateway.post("/v1/traces", calls(1, &[false])).await.0, 200);
    assert!(other.process.terminate().await.success());

    eventually("both traces", async || gateway.conditions().await.len() == 2).await;
    let conditions = gateway.conditions().await;
    let mut told: Vec<_> = conditions.iter().map(|one| (&*one.dependency, one.total)).collect();
    told.sort_unstable();
    assert_eq!(told, [("10.0.0.7:6379", 1), ("cache", 1)]);
    assert_eq!(gateway.totals().await.failures, 2);
}

#[tokio::test]
async fn a_retry_that_works_is_one_recovered_operation_and_a_wait_ends_by_itself() {
    let gateway = Gateway::in_memory().start().await;
    assert_eq!(gateway.post("/v1/logs", logged(2)).await.0, 200);
    for _ in 0..2 {
        assert_eq!(gateway.post("/v1/traces", calls(1, &[false, false, true])).await.0, 200);
    }
    gateway.metric_reaches("faultgate_failures_total", 3.0).await;
    assert_eq!(gateway.totals().await.recovered, 1);
}
