use faultgate_proto::v1::{Failure, Record, Severity, record::Kind};
use opentelemetry_proto::tonic::collector::{logs::v1::ExportLogsServiceRequest, trace::v1::ExportTraceServiceRequest};
use prost::{Message, encoding::bytes::encode};
use serde_json::{Value, json};

use super::*;

mod counting;
mod kinds;

const TRACE: &str = "5b8efff798038103d269b633813fc60c";

fn pairs(object: Value) -> Value {
    let typed = |value: &Value| {
        if value.is_string() {
            json!({"stringValue": value})
        } else {
            json!({"intValue": value})
        }
    };
    object
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({"key": key, "value": typed(value)}))
        .collect()
}

fn resource() -> Value {
    let attributes = json!({"service.name": "shop", "host.name": "h1", "process.pid": 7, "faultgate.scope": "all"});
    json!({"attributes": pairs(attributes)})
}

fn logs_json(records: Value) -> String {
    json!({"resourceLogs": [{"resource": resource(), "scopeLogs": [{"logRecords": records}]}]}).to_string()
}

fn logs(records: Value) -> Failures {
    Failures::of_logs(&decode::message(logs_json(records).as_bytes(), Encoding::Json).unwrap()).unwrap()
}

fn traces(spans: Value) -> Failures {
    let json = json!({"resourceSpans": [{"resource": resource(), "scopeSpans": [{"spans": spans}]}]}).to_string();
    Failures::of_traces(&decode::message(json.as_bytes(), Encoding::Json).unwrap()).unwrap()
}

fn failure(record: &Record) -> &Failure {
    let Some(Kind::Failure(failure)) = &record.kind else {
        panic!("no failure")
    };
    failure
}

fn raised(kind: &str) -> Value {
    pairs(json!({"exception.type": kind, "exception.message": "refused"}))
}

#[test]
fn a_log_record_maps_over_and_its_own_attributes_win() {
    let attributes = pairs(json!({
        "exception.type": "HTTPError", "exception.message": "bad gateway", "exception.stacktrace": "at pay",
        "http.response.status_code": 502, "faultgate.scope": "acme", "faultgate.code": "bank_down",
    }));
    let found = logs(json!([{
        "severityNumber": 13, "timeUnixNano": "1500000000", "traceId": TRACE, "attributes": attributes,
        "body": {"kvlistValue": {"values": pairs(json!({"order": 7}))}}, "fieldOfALaterRelease": 1,
    }]));
    let expected = Failure {
        service: "shop".into(),
        scope: "acme".into(),
        code: "bank_down".into(),
        message: "bad gateway".into(),
        log: r#"{"order":7}"#.into(),
        detail: "at pay".into(),
        error_type: "HTTPError".into(),
        http_status: 502,
        trace_id: TRACE.into(),
        occurred_at: Some(faultgate_proto::Timestamp::from_millis(1500)),
        attributes: [("host.name", "h1"), ("http.response.status_code", "502")]
            .map(|(a, b)| (a.into(), b.into()))
            .into(),
        ..Failure::default()
    };
    assert_eq!((failure(&found.plain[0]), found.undated), (&expected, false));
}

#[test]
fn a_device_that_is_out_of_memory_is_not_critical() {
    for (resource, severity) in [
        (json!({"os.name": "Android"}), Severity::Medium),
        (json!({"telemetry.sdk.language": "webjs"}), Severity::Medium),
        (json!({"device.model.identifier": "iPhone16,1"}), Severity::Medium),
        (json!({"os.name": "Ubuntu"}), Severity::Critical),
    ] {
        let records = json!([{"severityNumber": 21, "attributes": raised("OutOfMemoryError")}]);
        let logs = json!({"resource": {"attributes": pairs(resource)}, "scopeLogs": [{"logRecords": records}]});
        let export = json!({"resourceLogs": [logs]}).to_string();
        let found = Failures::of_logs(&decode::message(export.as_bytes(), Encoding::Json).unwrap()).unwrap();
        assert_eq!(failure(&found.plain[0]).severity(), severity);
    }
}

#[test]
fn errors_and_exceptions_are_taken_and_the_rest_is_counted() {
    let found = logs(json!([
        {"severityNumber": 16}, {}, {"severityNumber": 9, "severityText": "ERROR"},
        {"severityNumber": 17}, {"severityText": "error"}, {"severityNumber": 21},
        {"severityNumber": 5, "attributes": raised("Oops")},
    ]));
    let severities: Vec<_> = found.plain.iter().map(|record| failure(record).severity()).collect();
    assert_eq!(
        severities,
        [
            Severity::Unspecified,
            Severity::Unspecified,
            Severity::Critical,
            Severity::Low
        ]
    );
    assert_eq!((found.ignored, found.undated), (3, true));
}

#[test]
fn only_the_status_of_a_call_that_was_made_counts() {
    let span = |kind: u8| {
        let events = json!([{"name": "retry"}, {"name": "exception"}]);
        let attributes = pairs(json!({"http.response.status_code": 500}));
        json!({"kind": kind, "attributes": attributes, "events": events, "status": {"code": 2, "message": "no luck"}})
    };
    let found = traces(json!([span(2), span(3), {"status": {"code": 2}}]));
    let said: Vec<_> = found
        .plain
        .iter()
        .map(failure)
        .map(|failure| (failure.http_status, &*failure.message))
        .collect();
    assert_eq!((said, found.ignored), (vec![(0, "no luck"), (500, "no luck")], 1));
}

#[test]
fn half_an_emoji_does_not_cost_the_export() {
    let json = logs_json(json!([{"severityNumber": 17, "body": {"stringValue": "TEXT"}}]));
    let json = json.replace("TEXT", r"\ud83d\ude00 \\ud83d \ude00 \ud83d");
    let found = Failures::of_logs(&decode::message(json.as_bytes(), Encoding::Json).unwrap()).unwrap();
    assert_eq!(failure(&found.plain[0]).message, "😀 \\ud83d \u{fffd} \u{fffd}");
}

#[test]
fn an_export_that_would_swell_is_refused_and_a_full_real_one_is_not() {
    let wrap = |tag, inner: Vec<u8>| {
        let mut outer = Vec::new();
        encode(tag, &inner, &mut outer);
        outer
    };
    let empty_spans = wrap(1, wrap(2, [0x12, 0].repeat(1 << 20)));
    let refused = decode::message::<ExportTraceServiceRequest>(&empty_spans, Encoding::Protobuf).unwrap_err();
    assert_eq!(refused, Refused::TooManyRecords);
    let empty_logs = logs_json(json!("ALL")).replace("\"ALL\"", &format!("[{}{{}}]", "{},".repeat(1 << 20)));
    let refused = decode::message::<ExportLogsServiceRequest>(empty_logs.as_bytes(), Encoding::Json).unwrap_err();
    assert_eq!(refused, Refused::TooManyRecords);

    let attributes = pairs(json!({"http.request.method": "GET", "url.path": "/orders/7", "server.port": 443}));
    let record =
        json!({"severityNumber": 9, "traceId": TRACE, "attributes": attributes, "body": {"stringValue": "done"}});
    let one = decode::message::<ExportLogsServiceRequest>(logs_json(json!([record])).as_bytes(), Encoding::Json);
    let mut full = one.unwrap();
    let records = &mut full.resource_logs[0].scope_logs[0].log_records;
    *records = vec![records[0].clone(); (4 << 20) / records[0].encoded_len()];
    assert!(decode::message::<ExportLogsServiceRequest>(&full.encode_to_vec(), Encoding::Protobuf).is_ok());
    assert_eq!(
        logs(json!(vec![&record; (4 << 20) / record.to_string().len()])).plain,
        []
    );
}

#[test]
fn the_host_of_a_client_span_is_the_dependency_and_that_of_a_server_span_is_not() {
    let span = |kind: u8| {
        let attributes = pairs(json!({"server.address": "orders", "server.port": 8080}));
        json!({"kind": kind, "attributes": attributes, "events": [{"name": "exception", "attributes": raised("Oops")}]})
    };
    let resource = json!({"attributes": pairs(json!({"deployment.environment.name": "staging"}))});
    let export = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span(3), span(2)]}]}]});
    let sent = read(export.to_string().as_bytes(), Signal::Traces, Encoding::Json)
        .unwrap()
        .plain;

    // The lane's owner reads the attributes once more.
    let encoded: Vec<_> = sent.iter().map(Message::encode_to_vec).collect();
    let at_the_owner = crate::ingest::records_among(&encoded, crate::ingest::ServiceFrom::Sender).unwrap();
    assert_eq!(at_the_owner, sent);
    let targets: Vec<_> = sent
        .iter()
        .map(failure)
        .map(|one| [&one.dependency, &one.environment])
        .collect();
    assert_eq!(targets, [["orders:8080", "staging"], ["", "staging"]]);
}

#[test]
fn a_log_record_names_its_dependency() {
    let attributes = pairs(json!({"db.system.name": "postgresql", "db.namespace": "orders"}));
    let found = logs(json!([{"severityNumber": 17, "attributes": attributes}]));
    assert_eq!(failure(&found.plain[0]).dependency, "postgresql/orders");
}
