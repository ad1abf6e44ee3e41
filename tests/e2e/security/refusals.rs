//! A record outside the token's grant costs only itself, and its sender is told.

use std::time::Duration;

use faultgate_client::Reporter;
use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsServiceRequest, ExportLogsServiceResponse, logs_service_client::LogsServiceClient,
};
use prost::Message;

use super::*;

const OUTSIDE: &str = r#"the token is not for the scope "beta", only for "acme" and below"#;
const REFUSED: &str = "faultgate_refused_records_total";
const DEADLINE: Duration = Duration::from_secs(60);

async fn post(gateway: &Gateway, path: &str, content_type: &str, body: impl Into<reqwest::Body>) -> reqwest::Response {
    let request = gateway
        .http
        .post(format!("{}{path}", gateway.api))
        .bearer_auth(tenant("acme"));
    request
        .header("content-type", content_type)
        .body(body)
        .send()
        .await
        .unwrap()
}

async fn post_json(gateway: &Gateway, path: &str, body: &Value) -> (u16, Value) {
    let answer = post(gateway, path, "application/json", body.to_string()).await;
    (
        answer.status().as_u16(),
        serde_json::from_str(&answer.text().await.unwrap()).unwrap(),
    )
}

fn reporter(builder: faultgate_client::Builder, gateway: &Gateway, token: &str) -> Reporter {
    builder
        .grpc(
            faultgate_client::Gateway::new(&gateway.api)
                .unwrap()
                .token(token)
                .unwrap(),
        )
        .unwrap()
}

#[tokio::test]
async fn a_publish_stores_the_permitted_records_and_tells_of_the_others() {
    let (gateway, _files) = closed("").await;
    let flawed = Failure {
        scope: "gamma".into(),
        ..Failure::default()
    };
    let request = PublishRequest {
        id: "1".into(),
        ..publishing([block("beta"), block("acme"), flawed, outage("")])
    };
    for duplicate in [false, true] {
        let response = gateway
            .grpc()
            .publish(with(&tenant("acme"), request.clone()))
            .await
            .unwrap()
            .into_inner();
        assert_eq!(
            response,
            PublishResponse {
                accepted: 2,
                flawed: 0,
                duplicate,
                refused: 2,
                first_refused: 1
            }
        );
    }
    let all_outside = publishing([block("beta"), block("gamma")]);
    let status = gateway
        .grpc()
        .publish(with(&tenant("acme"), all_outside))
        .await
        .unwrap_err();
    assert_eq!(
        (status.code(), status.message()),
        (tonic::Code::PermissionDenied, OUTSIDE)
    );
    assert_eq!(gateway.metric(REFUSED).await, 6.0);

    gateway.metric_reaches("faultgate_failures_total", 2.0).await;
    let mut stored: Vec<_> = list(&gateway, &operator()).await.unwrap().iter().map(name).collect();
    stored.sort();
    assert_eq!(stored, ["A UNPAID @acme", "B DOWN @acme"]);

    let mixed = json!([{"scope": "acme", "code": "X"}, {"scope": "beta", "code": "X"}]);
    let expected = json!({"accepted": 1, "refused": 1, "firstRefused": 2});
    assert_eq!(post_json(&gateway, "/v1/records", &mixed).await, (200, expected));
}

#[tokio::test]
async fn send_says_what_was_refused_and_fails() {
    let (gateway, _files) = closed("").await;
    let token = token(json!({"can": ["publish"], "services": ["chat"]}));
    let records = json!([{"service": "chat", "code": "X"}, {"service": "shop", "code": "X"}]).to_string();
    for (flags, printed) in [("", "stored 1 record"), (" --json", r#""refused":1"#)] {
        let arguments = format!("send --gateway {}{flags}", gateway.api);
        let sent = run(&arguments, &[("FAULTGATE_TOKEN", &token)], records.as_bytes()).await;
        sent.refused(r#"refused 1 record that the token is not for; the first is record 2, with the service "shop" and no scope"#);
        assert!(sent.out.contains(printed), "{sent:?}");
    }
}

#[tokio::test]
async fn an_otlp_export_is_a_partial_success_and_a_sentry_event_is_refused() {
    let (gateway, _files) = closed("").await;
    let text = |key, value| json!({"key": key, "value": {"stringValue": value}});
    let scopes = ["beta", "acme"].map(|scope| text("faultgate.scope", scope));
    let records = scopes
        .clone()
        .map(|scope| json!({"severityNumber": 17, "attributes": [scope]}));
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
    let expected = json!({"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": OUTSIDE}});
    assert_eq!(post_json(&gateway, "/v1/logs", &logs).await, (200, expected));

    let typed: ExportLogsServiceRequest = serde_json::from_value(logs).unwrap();
    let by_http = post(&gateway, "/v1/logs", "application/x-protobuf", typed.encode_to_vec()).await;
    let by_http = ExportLogsServiceResponse::decode(by_http.bytes().await.unwrap()).unwrap();
    let by_grpc = LogsServiceClient::new(gateway.channel.clone())
        .export(with(&tenant("acme"), typed))
        .await;
    for response in [by_http, by_grpc.unwrap().into_inner()] {
        let partial = response.partial_success.unwrap();
        assert_eq!(
            (partial.rejected_log_records, partial.error_message.as_str()),
            (1, OUTSIDE)
        );
    }

    // An exception in a span is packed on its own, and must not refuse the export either.
    let exception = json!({"name": "exception", "attributes": [text("exception.message", "boom")]});
    let spans = scopes.map(|scope| json!({"traceId": "1".repeat(32), "spanId": "2".repeat(16), "attributes": [scope], "events": [exception]}));
    let traces = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
    let expected = json!({"partialSuccess": {"rejectedSpans": "1", "errorMessage": OUTSIDE}});
    assert_eq!(post_json(&gateway, "/v1/traces", &traces).await, (200, expected));

    let event = json!({"message": "x", "tags": {"faultgate.scope": "beta"}});
    let envelope = format!("{{}}\n{}\n{event}", json!({"type": "event"}));
    assert_eq!(
        post(&gateway, "/api/1/envelope/", "text/plain", envelope)
            .await
            .status(),
        403
    );
    assert_eq!(gateway.metric(REFUSED).await, 5.0);
    gateway.metric_reaches("faultgate_failures_total", 4.0).await;
}

#[tokio::test]
async fn the_rust_client_drops_only_what_lies_outside_its_scope() {
    let (gateway, _files) = closed("").await;
    let reporter = reporter(Reporter::builder("api"), &gateway, &tenant("acme"));
    // The first batch is refused in part, and the second as a whole.
    let in_part = (
        ["acme", "beta", "gamma"].as_slice(),
        r#"the token is not for the scope "beta""#,
    );
    let as_a_whole = (["beta", "gamma"].as_slice(), OUTSIDE);
    for (scopes, reason) in [in_part, as_a_whole] {
        scopes.iter().for_each(|scope| reporter.report(outage(scope)));
        let error = reporter.flush(DEADLINE).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("2 records were refused and dropped: {reason}")
        );
    }
    reporter.report(block("acme"));
    reporter.flush(DEADLINE).await.unwrap();
    let stats = reporter.stats();
    assert_eq!((stats.stored, stats.dropped, stats.pending), (2, 4, 0));
    gateway.metric_reaches("faultgate_wasted_total", 4.0).await;
}

#[tokio::test]
async fn the_rust_client_keeps_its_records_while_the_token_or_the_lane_is_at_fault() {
    let (gateway, _files) = closed("lanes = ['one', 'two']").await;
    for (lane, token, cause) in [
        (
            "one",
            hs256(SECRET, &claims(json!({"can": ["publish"]}), -3600)),
            "Unauthenticated",
        ),
        ("one", token(json!({"can": ["subscribe"]})), "lacks the right"),
        (
            "one",
            token(json!({"can": ["publish"], "services": ["chat"]})),
            "not for the service",
        ),
        (
            "one",
            token(json!({"can": ["publish"], "lanes": ["two"]})),
            "only for the lanes",
        ),
        ("three", operator(), "has no lane"),
        ("", operator(), "several lanes"),
    ] {
        let reporter = reporter(Reporter::builder("api").lane(lane), &gateway, &token);
        reporter.report(outage("acme"));
        eventually(cause, async || {
            reporter.stats().last_error.is_some_and(|error| error.contains(cause))
        })
        .await;
        assert_eq!((reporter.stats().pending, reporter.stats().dropped), (1, 0), "{cause}");
    }
}

#[tokio::test]
async fn calls_and_sealed_records_are_held_to_the_grant() {
    let (gateway, _files) = closed("").await;
    let calls = |scope: &str| json!({"calls": {"scope": scope, "dependency": "db", "ok": 1}});
    let expected = json!({"accepted": 2, "refused": 1, "firstRefused": 3});
    let records = json!([calls("acme"), calls(""), calls("beta")]);
    assert_eq!(post_json(&gateway, "/v1/records", &records).await, (200, expected));

    // The record in the reserved field is the one that counts, whatever covers it.
    let mut sealed = block("acme").into_record().encode_to_vec();
    prost::encoding::message::encode(14, &block("beta").into_record(), &mut sealed);
    let mut batch = Vec::new();
    prost::encoding::bytes::encode(1, &sealed, &mut batch);
    let answer = post(&gateway, "/v1/records", "application/protobuf", batch).await;
    assert_eq!(answer.status(), 403);
}
