//! The endpoints for OpenTelemetry and Sentry, at the level of the wire. `make interop` runs the SDKs themselves.

mod sentry;

use std::io::Write;

use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsServiceRequest, logs_service_client::LogsServiceClient,
};
use prost::Message;
use serde_json::{Value, json};

use crate::harness::*;

const ENVELOPES: &str = "/sentry/shop/api/1/envelope/";
const REFUSED: &str = "connect ECONNREFUSED 10.0.0.7:5432";
const LIMIT: usize = 64 << 10;

/// A refused connection in `scope`, and a line that tells of no failure.
fn logs(scope: &str) -> Value {
    let text = |key, value| json!({"key": key, "value": {"stringValue": value}});
    let records = json!([
        {"timeUnixNano": "1700000000000000000", "severityNumber": 17, "body": {"stringValue": REFUSED},
         "attributes": [text("faultgate.scope", scope), text("password", "hunter2")]},
        {"timeUnixNano": "1700000000000000000", "severityNumber": 9, "body": {"stringValue": "started"}},
    ]);
    let resource = json!({"attributes": [text("service.name", "shop")]});
    json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]})
}

fn typed_logs(scope: &str) -> ExportLogsServiceRequest {
    serde_json::from_value(logs(scope)).unwrap()
}

fn envelope(id: u32) -> Vec<u8> {
    let event = json!({"exception": {"values": [{"type": "Error", "value": REFUSED}]}});
    format!(
        "{}\n{}\n{event}",
        json!({"event_id": format!("{id:032x}")}),
        json!({"type": "event"})
    )
    .into()
}

fn packed(encoding: &str, plain: &[u8]) -> Vec<u8> {
    let (mut out, size) = (Vec::new(), plain.len() as u32);
    match encoding {
        "gzip" => GzEncoder::new(&mut out, Compression::fast()).write_all(plain).unwrap(),
        "deflate" => ZlibEncoder::new(&mut out, Compression::fast())
            .write_all(plain)
            .unwrap(),
        // One stored block, as RFC 7932 and RFC 8878 lay it out.
        "br" => out = [&((size - 1) << 4 | 1 << 20).to_le_bytes()[..3], plain, &[3]].concat(),
        "zstd" => {
            out = [
                &[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50],
                &(size << 3 | 1).to_le_bytes()[..3],
                plain,
            ]
            .concat()
        }
        _ => out = plain.into(),
    }
    out
}

/// The answer's status, content type and body.
async fn post(gateway: &Gateway, path: &str, header: (&str, &str), body: Vec<u8>) -> (u16, String, String) {
    let request = gateway
        .http
        .post(format!("{}{path}", gateway.api))
        .header(header.0, header.1)
        .body(body);
    let answer = request.send().await.unwrap();
    let kind = answer.headers()["content-type"].to_str().unwrap().into();
    (answer.status().as_u16(), kind, answer.text().await.unwrap())
}

async fn items(gateway: &Gateway, protocol: &str, fate: &str) -> f64 {
    gateway.metrics().await
        [&format!(r#"faultgate_sdk_items_total{{fate="{fate}",lane="default",protocol="{protocol}"}}"#)]
}

#[tokio::test]
async fn otlp_arrives_in_three_encodings_redacted_and_a_retry_counts_once() {
    let (_nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    for _ in 0..2 {
        LogsServiceClient::new(gateway.channel.clone())
            .export(typed_logs("grpc"))
            .await
            .unwrap();
        let kind = "application/x-protobuf";
        let answer = post(
            &gateway,
            "/v1/logs",
            ("content-type", kind),
            typed_logs("protobuf").encode_to_vec(),
        )
        .await;
        assert_eq!(answer, (200, kind.into(), String::new()));
        assert_eq!(gateway.post("/v1/logs", logs("json")).await, (200, json!({})));
    }
    eventually("the retries", async || {
        items(&gateway, "otlp", "duplicate").await == 3.0
    })
    .await;
    let told = feed.until_counted(3).await.told();
    assert_eq!(
        told,
        ["grpc", "protobuf", "json"].map(|scope| format!("opened B CONNECTION_REFUSED @{scope} x1"))
    );
    let condition = feed.latest();
    assert_eq!(condition.service, "shop");
    assert!(condition.sample.unwrap().attributes["password"].starts_with("[redacted"));
    assert_eq!(
        [
            items(&gateway, "otlp", "stored").await,
            items(&gateway, "otlp", "ignored").await
        ],
        [3.0, 6.0]
    );
}

#[tokio::test]
async fn envelopes_arrive_in_every_compression_once_and_expire_outside_the_recovery_rate() {
    let gateway = Gateway::in_memory()
        .config("rules.tier_b_quiet = '300ms'")
        .start()
        .await;
    let mut feed = gateway.feed().await;
    for (id, encoding) in [1, 2, 3, 4, 5, 1]
        .into_iter()
        .zip(["identity", "gzip", "deflate", "br", "zstd", "gzip"])
    {
        let (status, _, body) = post(
            &gateway,
            ENVELOPES,
            ("content-encoding", encoding),
            packed(encoding, &envelope(id)),
        )
        .await;
        assert_eq!(
            (status, body),
            (200, json!({"id": format!("{id:032x}")}).to_string()),
            "{encoding}"
        );
    }
    eventually("the repeat", async || {
        items(&gateway, "sentry", "duplicate").await == 1.0
    })
    .await;
    feed.until_counted(5).await;
    feed.until("its end", |feed| feed.latest().end_reason() == EndReason::Expired)
        .await;
    assert_eq!(
        gateway.totals().await,
        Totals {
            failures: 5,
            ..Totals::default()
        }
    );
}

#[tokio::test]
async fn a_malformed_or_oversized_body_gets_its_own_protocols_error() {
    let gateway = Gateway::in_memory()
        .config("api.sdk_body_bytes = '64KiB'")
        .start()
        .await;
    let bomb = packed("gzip", &vec![b' '; LIMIT + 1]);
    for (path, field) in [
        ("/v1/logs", "message"),
        ("/v1/traces", "message"),
        (ENVELOPES, "detail"),
    ] {
        for (encoding, body, expected) in [
            ("identity", b"{\"half".to_vec(), 400),
            ("gzip", b"not gzip".to_vec(), 400),
            ("compress", envelope(1), 400),
            ("gzip", bomb.clone(), 413),
        ] {
            let (status, _, body) = post(&gateway, path, ("content-encoding", encoding), body).await;
            assert_eq!(status, expected, "{path} {encoding} {body}");
            assert_eq!(body.contains("raise api.sdk_body_bytes"), status == 413, "{body}");
            assert!(
                serde_json::from_str::<Value>(&body).unwrap()[field].is_string(),
                "{path} {body}"
            );
        }
    }
    // A google.rpc.Status, whose first field is the code.
    let (status, kind, body) = post(
        &gateway,
        "/v1/logs",
        ("content-type", "application/x-protobuf"),
        vec![0x0a, 9],
    )
    .await;
    assert_eq!(
        (status, &*kind, &body.as_bytes()[..2]),
        (400, "application/x-protobuf", &[8, 3][..])
    );
    // A code that exporters do not retry.
    let refusal = LogsServiceClient::new(gateway.channel.clone())
        .export(typed_logs(&"x".repeat(LIMIT)))
        .await;
    let refusal = refusal.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::InvalidArgument);
    assert!(refusal.message().contains("raise api.sdk_body_bytes"), "{refusal}");
    assert_eq!(gateway.metric("faultgate_sdk_refusals_total").await, 14.0);
    assert_eq!(gateway.totals().await.failures, 0);
}

#[tokio::test]
async fn an_outage_of_the_bus_is_ridden_out_and_what_overflows_is_counted() {
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = reserved.local_addr().unwrap();
    let flags = ["--nats", &format!("nats://{address}")];
    let gateway = Gateway::with(&flags)
        .config("api.sdk_buffer_bytes = '16KiB'")
        .spawn()
        .await;
    for id in 1..=20 {
        assert_eq!(post(&gateway, ENVELOPES, ("accept", "*/*"), envelope(id)).await.0, 200);
    }
    let overflow = items(&gateway, "sentry", "overflow").await;
    assert!((1.0..19.0).contains(&overflow), "{overflow}");
    assert!(gateway.metric("faultgate_sdk_buffer_bytes").await <= 16_384.0);
    // An exporter does retry, so it is told to.
    assert_eq!(gateway.post("/v1/logs", logs(&"a/".repeat(100))).await.0, 503);

    drop(reserved);
    let _nats = Nats::with(&["-js", "-p", &address.port().to_string()]).await;
    gateway
        .metric_reaches("faultgate_failures_total", 20.0 - overflow)
        .await;
    gateway.metric_reaches("faultgate_sdk_buffer_bytes", 0.0).await;
    assert_eq!(items(&gateway, "sentry", "stored").await, 20.0 - overflow);
}

#[tokio::test]
async fn an_export_that_is_too_large_for_the_bus_costs_only_the_failure_at_fault() {
    let files = Files::new();
    let nats = Nats::with(&["-js", "-c", &files.write("nats.conf", "max_payload: 65536")]).await;
    let gateway = Gateway::on(&nats).start().await;
    let record = |attributes: Vec<Value>| json!({"timeUnixNano": "1", "severityNumber": 17, "body": {"stringValue": "x ".repeat(500)}, "attributes": attributes});
    let long = |key| json!({"key": key, "value": {"stringValue": "y ".repeat(40_000)}});
    let mut records = vec![record(vec![]); 100];
    records.insert(30, record(vec![long("exception.stacktrace")]));
    let export = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]});
    for fate in ["stored", "duplicate"] {
        assert_eq!(gateway.post("/v1/logs", &export).await.0, 200);
        eventually(fate, async || items(&gateway, "otlp", fate).await == 100.0).await;
    }
    assert_eq!(items(&gateway, "otlp", "rejected").await, 2.0);
    gateway.metric_reaches("faultgate_failures_total", 100.0).await;
}
