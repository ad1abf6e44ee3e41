use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use fastrand::Rng;
use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, ArrayValue, EntityRef, InstrumentationScope, KeyValue, KeyValueList, any_value::Value},
    logs::v1::{LogRecord, ResourceLogs, ScopeLogs, SeverityNumber},
    resource::v1::Resource,
    trace::v1::{
        ResourceSpans, ScopeSpans, Span, Status,
        span::{Event, Link, SpanKind},
        status::StatusCode,
    },
};
use serde_json::{Value as Json, json};

use super::*;
use crate::ingest::otlp::{Signal, read, values::text_of};

fn some<T>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..3)).map(|_| make(rng)).collect()
}

fn text(rng: &mut Rng) -> String {
    rng.choice(["", "a", "null", "7", "é😀\"\\\n", "\\ud83d"])
        .unwrap()
        .into()
}

fn id(rng: &mut Rng, bytes: usize) -> Vec<u8> {
    (0..bytes * rng.usize(..2)).map(|_| rng.u8(..)).collect()
}

fn value(rng: &mut Rng, depth: u8) -> AnyValue {
    let value = match rng.u8(..if depth < 2 { 7 } else { 5 }) {
        0 => Value::StringValue(text(rng)),
        1 => Value::BoolValue(rng.bool()),
        2 => Value::IntValue(rng.i64(..) >> rng.u32(..64)),
        3 => Value::DoubleValue((rng.f64() - 0.5) * 10_f64.powi(rng.i32(-300..300))),
        4 => Value::BytesValue(id(rng, 7)),
        5 => Value::ArrayValue(ArrayValue {
            values: some(rng, |rng| value(rng, depth + 1)),
        }),
        _ => Value::KvlistValue(KeyValueList {
            values: pairs(rng, depth + 1),
        }),
    };
    AnyValue { value: Some(value) }
}

fn pairs(rng: &mut Rng, depth: u8) -> Vec<KeyValue> {
    some(rng, |rng| KeyValue {
        key: text(rng),
        value: rng.bool().then(|| value(rng, depth)),
        key_strindex: 0,
    })
}

// These name every field, so one that a later release adds cannot be forgotten in the schema.
fn resource(rng: &mut Rng) -> Option<Resource> {
    rng.bool().then(|| Resource {
        attributes: pairs(rng, 0),
        dropped_attributes_count: rng.u32(..),
        entity_refs: some(rng, |rng| EntityRef {
            schema_url: text(rng),
            r#type: text(rng),
            id_keys: some(rng, text),
            description_keys: some(rng, text),
        }),
    })
}

fn scope(rng: &mut Rng) -> Option<InstrumentationScope> {
    rng.bool().then(|| InstrumentationScope {
        name: text(rng),
        version: text(rng),
        attributes: pairs(rng, 0),
        dropped_attributes_count: rng.u32(..),
    })
}

fn span(rng: &mut Rng) -> Span {
    Span {
        trace_id: id(rng, 16),
        span_id: id(rng, 8),
        trace_state: text(rng),
        parent_span_id: id(rng, 8),
        flags: rng.u32(..),
        name: text(rng),
        kind: rng.i32(0..6),
        start_time_unix_nano: rng.u64(..),
        end_time_unix_nano: rng.u64(..),
        attributes: pairs(rng, 0),
        dropped_attributes_count: rng.u32(..),
        events: some(rng, |rng| Event {
            time_unix_nano: rng.u64(..),
            name: text(rng),
            attributes: pairs(rng, 0),
            dropped_attributes_count: rng.u32(..),
        }),
        dropped_events_count: rng.u32(..),
        links: some(rng, |rng| Link {
            trace_id: id(rng, 16),
            span_id: id(rng, 8),
            trace_state: text(rng),
            attributes: pairs(rng, 0),
            dropped_attributes_count: rng.u32(..),
            flags: rng.u32(..),
        }),
        dropped_links_count: rng.u32(..),
        status: rng.bool().then(|| Status {
            message: text(rng),
            code: rng.i32(0..3),
        }),
    }
}

fn log_record(rng: &mut Rng) -> LogRecord {
    LogRecord {
        time_unix_nano: rng.u64(..),
        observed_time_unix_nano: rng.u64(..),
        severity_number: rng.i32(0..25),
        severity_text: text(rng),
        body: rng.bool().then(|| value(rng, 0)),
        attributes: pairs(rng, 0),
        dropped_attributes_count: rng.u32(..),
        flags: rng.u32(..),
        trace_id: id(rng, 16),
        span_id: id(rng, 8),
        event_name: text(rng),
    }
}

/// Another way to write the value of `key`.
fn respelled(key: &str, json: &Json) -> Json {
    let number = json.as_i64().unwrap_or(0) as i32;
    match json {
        _ if key == "kind" => json!(SpanKind::try_from(number).unwrap().as_str_name()),
        _ if key == "code" => json!(StatusCode::try_from(number).unwrap().as_str_name()),
        _ if key == "severityNumber" => json!(SeverityNumber::try_from(number).unwrap().as_str_name()),
        Json::Number(number) => json!(number.to_string()),
        Json::String(text) if key == "intValue" || key.ends_with("Nano") => text.parse().unwrap(),
        Json::String(text) if key.ends_with("Id") => json!(text.to_uppercase()),
        Json::String(text) if key == "bytesValue" => json!(URL_SAFE_NO_PAD.encode(STANDARD.decode(text).unwrap())),
        _ => json.clone(),
    }
}

/// Says the same in other words.
fn vary(json: &mut Json, rng: &mut Rng) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| vary(item, rng)),
        Json::Object(object) => {
            for (key, mut value) in std::mem::take(object) {
                let is_default =
                    !key.ends_with("Value") && [json!(null), json!(0), json!(""), json!([])].contains(&value);
                vary(&mut value, rng);
                match rng.u8(..4) {
                    0 if is_default => None,
                    1 if is_default => object.insert(key, Json::Null),
                    2 => object.insert(key.clone(), respelled(&key, &value)),
                    _ => object.insert(key, value),
                };
            }
            if rng.bool() {
                object.insert("later".into(), json!([{"name": 1}, null]));
            }
        }
        _ => {}
    }
}

fn assert_read_alike<T: Export + serde::Serialize + PartialEq + std::fmt::Debug>(export: &T, rng: &mut Rng) {
    let mut json = serde_json::to_value(export).unwrap();
    vary(&mut json, rng);
    let from_json = message::<T>(json.to_string().as_bytes(), Encoding::Json);
    assert_eq!(from_json.as_ref(), Ok(export), "{json}");
    assert_eq!(message(&export.encode_to_vec(), Encoding::Protobuf), from_json);
}

#[test]
fn json_in_any_spelling_is_read_as_its_protobuf_is() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let resource_spans = some(rng, |rng| ResourceSpans {
            resource: resource(rng),
            scope_spans: some(rng, |rng| ScopeSpans {
                scope: scope(rng),
                spans: some(rng, span),
                schema_url: text(rng),
            }),
            schema_url: text(rng),
        });
        assert_read_alike(&ExportTraceServiceRequest { resource_spans }, rng);
        let resource_logs = some(rng, |rng| ResourceLogs {
            resource: resource(rng),
            scope_logs: some(rng, |rng| ScopeLogs {
                scope: scope(rng),
                log_records: some(rng, log_record),
                schema_url: text(rng),
            }),
            schema_url: text(rng),
        });
        assert_read_alike(&ExportLogsServiceRequest { resource_logs }, rng);
    }
}

fn record(json: &str) -> Result<LogRecord, Refused> {
    let export = format!(r#"{{"resourceLogs": [{{"scope_logs": [{{"logRecords": [{json}]}}]}}]}}"#);
    let export: ExportLogsServiceRequest = message(export.as_bytes(), Encoding::Json)?;
    Ok(export.resource_logs[0].scope_logs[0].log_records[0].clone())
}

#[test]
fn unusual_values_keep_their_meaning() {
    for (body, expected) in [
        ("{}", ""),
        (r#"{"doubleValue": null}"#, ""),
        (r#"{"arrayValue": {}}"#, "[]"),
        (r#"{"kvlistValue": {}}"#, "{}"),
        (
            r#"{"kvlistValue": {"values": [{"key": "a", "value": {}}]}}"#,
            r#"{"a":null}"#,
        ),
        (
            r#"{"arrayValue": {"values": [null, {}, {"intValue": 1}]}}"#,
            "[null,null,1]",
        ),
        (r#"{"doubleValue": "NaN"}"#, "NaN"),
        (r#"{"doubleValue": "Infinity"}"#, "Infinity"),
        (r#"{"doubleValue": "-Infinity"}"#, "-Infinity"),
        (r#"{"intValue": 5.0}"#, "5"),
        (r#"{"intValue": "1e3"}"#, "1000"),
        (r#"{"intValue": -9223372036854775808}"#, "-9223372036854775808"),
        (r#"{"intValue": 18446744073709551617}"#, "18446744073709551617"),
        (r#"{"intValue": 1e+300}"#, "1e+300"),
        (r#"{"bytesValue": "bm8gbHVjaw=="}"#, "no luck"),
    ] {
        let record = record(&format!(r#"{{"body": {body}}}"#)).unwrap();
        assert_eq!(text_of(record.body.as_ref()), expected, "{body}");
    }
    let record = record(r#"{"timeUnixNano": 1.7e18, "severityNumber": "SEVERITY_NUMBER_LATER"}"#).unwrap();
    assert_eq!(
        (record.time_unix_nano, record.severity_number),
        (1_700_000_000_000_000_000, 0)
    );
}

#[test]
fn a_wrong_value_is_named() {
    let deep = r#"{"arrayValue": {"values": ["#.repeat(10_000);
    for (json, cause) in [
        (r#"{"traceId": "xyz"}"#, "traceId is not a string of hex digits"),
        (r#"{"timeUnixNano": -1}"#, "timeUnixNano is not an unsigned number"),
        (r#"{"body": {"intValue": 1.5}}"#, "intValue is not a whole number"),
        (r#"{"severityText": {}}"#, "severityText is not a string"),
        (r#"{"attributes": {}}"#, "expected a list in attributes"),
        (r#"{"body": "text"}"#, "expected an object in body"),
        (&format!(r#"{{"body": {deep}"#), "recursion limit"),
    ] {
        let refusal = record(json).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_field_that_overruns_its_message_is_refused_before_it_is_decoded() {
    let refusal = message::<ExportTraceServiceRequest>(&[0x0a, 2, 0x12, 2, 0x12, 0], Encoding::Protobuf);
    assert_eq!(
        refusal,
        Err(Refused::malformed("protobuf", "a field is broken or cut short"))
    );
}

#[test]
fn a_collectors_default_batch_passes_though_every_span_failed() {
    let pair = |key: &str, text: &str| KeyValue {
        key: key.into(),
        value: Some(AnyValue {
            value: Some(Value::StringValue(text.into())),
        }),
        key_strindex: 0,
    };
    let stack = "  at handle (/app/orders.js:10:5)\n".repeat(38);
    let span = |number: u64| Span {
        trace_id: u128::from(number).to_be_bytes().into(),
        span_id: number.to_be_bytes().into(),
        attributes: (0..16)
            .map(|n| pair(&format!("shop.attribute.{n}"), "some value"))
            .collect(),
        events: vec![Event {
            name: "exception".into(),
            attributes: vec![
                pair("exception.type", "TypeError"),
                pair("exception.stacktrace", &stack),
            ],
            ..Event::default()
        }],
        ..Span::default()
    };
    let resource = Resource {
        attributes: ["service.name", "service.version", "host.name", "k8s.pod.name"]
            .map(|key| pair(key, &"x".repeat(60)))
            .into(),
        ..Resource::default()
    };
    let resource_spans = vec![ResourceSpans {
        resource: Some(resource),
        scope_spans: vec![ScopeSpans {
            spans: (1..=8192).map(span).collect(),
            ..ScopeSpans::default()
        }],
        ..ResourceSpans::default()
    }];
    let body = ExportTraceServiceRequest { resource_spans }.encode_to_vec();
    assert!((15 << 20..16 << 20).contains(&body.len()), "{}", body.len());
    assert_eq!(read(&body, Signal::Traces, Encoding::Protobuf).err(), None);
}
