//! Nanoseconds a record for each stage, without NATS. Run it with `make bench-stages`; an argument
//! picks the rows whose name contains it.

mod inputs;

use std::{hint::black_box, sync::Arc, time::Instant};

use faultgate_core::{
    engine::Engine,
    ingest::{self, Item, otlp, sentry},
    state::State,
    triage::{Evidence, Policy, SettingsError},
};
use faultgate_proto::{
    journal::Position,
    v1::{Category, Failure, Record, RecordBatch, Severity, record::Kind},
};
use opentelemetry_proto::tonic::{
    collector::logs::v1::ExportLogsServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value::Value},
    logs::v1::{LogRecord, ResourceLogs, ScopeLogs, SeverityNumber},
};
use prost::Message;

const BATCH: usize = 100;
const BATCH_BYTES_MAX: usize = 700_000;
const PROTOBUF: Option<&str> = Some("application/protobuf");

/// About 180 bytes, in one of 200 conditions.
fn typed(n: usize) -> Failure {
    Failure {
        scope: format!("acme/region-{}", n % 10),
        category: Category::Network.into(),
        code: format!("UPSTREAM_{}", n / 10 % 20),
        severity: Severity::High.into(),
        retryable: Some(true),
        title: "Upstream timed out".into(),
        message: format!(
            "request {n} to 10.0.{}.{}:8443 timed out after {}ms waiting for headers",
            n % 7,
            n % 250,
            n % 9000
        ),
        correlation_id: format!(
            "{:032x}",
            (n as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
        ),
        ..Failure::default()
    }
}

fn raw(n: usize) -> Failure {
    let message = match n % 4 {
        0 => format!(
            "TypeError: Cannot read properties of undefined (reading 'id') in order {n} of user {}",
            n % 977
        ),
        1 => format!(
            "fetch failed: connect ECONNREFUSED 10.0.{}.{}:5432 while loading order {n}",
            n % 7,
            n % 250
        ),
        2 => format!(
            "the ledger of shop {} disagrees with invoice {n} by {} cents",
            n % 977,
            n % 9000
        ),
        _ => typed(n).message,
    };
    let message = format!("while the worker was handling job {n}: {message}");
    Failure {
        message,
        scope: typed(n).scope,
        correlation_id: typed(n).correlation_id,
        ..Failure::default()
    }
}

fn new_scope(n: usize) -> Failure {
    Failure {
        scope: format!("acme/session-{n}"),
        ..typed(n)
    }
}

/// Makes a text of about so many bytes from a subject and a number.
type Text = fn(&str, usize, usize) -> String;

/// Raw text whose words differ each time.
fn differing(text: Text, bytes: usize) -> impl Fn(usize) -> Failure {
    move |n| Failure {
        message: text(&inputs::subject(n), n, bytes),
        ..raw(n)
    }
}

/// Raw text that repeats with other numbers.
fn repeating(text: Text, bytes: usize) -> impl Fn(usize) -> Failure {
    move |n| Failure {
        message: text("total", n, bytes),
        ..raw(n)
    }
}

/// An exception as a client reports it, with its trace in `detail`.
fn exception(n: usize, bytes: usize) -> Failure {
    Failure {
        error_type: "IllegalStateException".into(),
        message: format!("the total of order {n} cannot be settled"),
        detail: inputs::java("total", n, bytes),
        ..raw(n)
    }
}

fn tier_c_in_new_scope(n: usize) -> Failure {
    Failure {
        scope: new_scope(n).scope,
        code: "ORDER_UNSETTLED".into(),
        category: Category::Application.into(),
        severity: Severity::Medium.into(),
        retryable: Some(false),
        ..exception(n, 1500)
    }
}

/// A Java, a Python and a Node trace in turn.
fn mixed_trace(n: usize) -> String {
    let (text, bytes): (Text, usize) = match n % 3 {
        0 => (inputs::java, 6400),
        1 => (inputs::python, 2500),
        _ => (inputs::node, 1000),
    };
    text("total", n, bytes)
}

fn otlp_export(n: usize) -> Vec<u8> {
    let attribute = |key: &str, text: String| KeyValue {
        key: key.into(),
        value: Some(AnyValue {
            value: Some(Value::StringValue(text)),
        }),
        ..KeyValue::default()
    };
    let record = LogRecord {
        severity_number: SeverityNumber::Error.into(),
        attributes: vec![
            attribute("exception.type", "IllegalStateException".into()),
            attribute("exception.message", format!("order {n} cannot be settled")),
            attribute("exception.stacktrace", mixed_trace(n)),
        ],
        ..LogRecord::default()
    };
    let scope = ScopeLogs {
        log_records: vec![record],
        ..ScopeLogs::default()
    };
    let resource_logs = vec![ResourceLogs {
        scope_logs: vec![scope],
        ..ResourceLogs::default()
    }];
    ExportLogsServiceRequest { resource_logs }.encode_to_vec()
}

fn is_wanted(name: &str) -> bool {
    std::env::args()
        .skip(1)
        .all(|wanted| wanted == "--bench" || name.contains(&wanted))
}

/// A row for batches of failures. `start` makes what reads the batches of one run.
fn row<Reader: FnMut(&[u8])>(
    name: &str,
    records: usize,
    failure: impl Fn(usize) -> Failure,
    start: impl Fn() -> Reader,
) {
    if !is_wanted(name) {
        return;
    }
    let record = |n| Record {
        kind: Some(Kind::Failure(failure(n))),
        ..Record::default()
    };
    let size = BATCH.min(BATCH_BYTES_MAX / record(0).encoded_len());
    let batch = |first| {
        RecordBatch {
            records: (first..records.min(first + size)).map(record).collect(),
        }
        .encode_to_vec()
    };
    let batches: Vec<_> = (0..records).step_by(size).map(batch).collect();
    print_median(name, records, &batches, start);
}

/// A row for requests of one failure each, from their body to the record for the input stream.
fn way_in(name: &str, policy: &Policy, body: impl Fn(usize) -> Vec<u8>, read: impl Fn(&[u8]) -> Option<Record>) {
    if !is_wanted(name) {
        return;
    }
    let bodies: Vec<_> = (0..1500).map(body).collect();
    let prepare = |body: &[u8]| {
        let record = read(body).expect("the body holds a failure");
        drop(black_box(ingest::prepare(record, &policy.triage)));
    };
    print_median(name, bodies.len(), &bodies, || &prepare);
}

/// Prints the median of five runs.
fn print_median<Reader: FnMut(&[u8])>(name: &str, records: usize, batches: &[Vec<u8>], start: impl Fn() -> Reader) {
    let mut runs = [0; 5].map(|_| timed(batches, start()) / records as u128);
    runs.sort_unstable();
    println!("{name:<40} {:>7} ns", runs[2]);
}

#[inline(never)]
fn timed(batches: &[Vec<u8>], mut read: impl FnMut(&[u8])) -> u128 {
    let started = Instant::now();
    batches.iter().for_each(|batch| read(batch));
    started.elapsed().as_nanos()
}

/// An engine that is given a million records a second of its own time, and whose frames are encoded.
fn engine(policy: &Arc<Policy>) -> impl FnMut(&[u8]) + use<> {
    let (mut engine, mut sequence) = (Engine::new(State::new(1), Arc::clone(policy)), 0);
    move |batch| {
        sequence += 1;
        engine.advance(1_000_000 + sequence / 10);
        if engine.frame_due() {
            black_box(engine.take_frame().0.encode_to_vec());
        }
        engine.handle_records(Position { sequence, nanos: 1 }, "checkout", PROTOBUF, batch);
    }
}

fn main() -> Result<(), SettingsError> {
    let policy = &Arc::new(Policy::new(
        Default::default(),
        Default::default(),
        &Default::default(),
    )?);
    let each = |stage: fn(&Policy, &ingest::FailureView<'_>)| {
        move |batch: &[u8]| {
            ingest::scan(batch, PROTOBUF, |item, _| {
                if let Item::Failure(failure) = item {
                    stage(policy, failure);
                }
            });
        }
    };
    let judge = || each(|policy, failure| drop(black_box(policy.triage.judge("checkout", &failure.evidence))));
    let dependency = || {
        // The engine remembers the verdict of a typed failure, so this row leaves judging out.
        let evidence = Evidence {
            code: "UPSTREAM_TIMEOUT",
            ..Evidence::default()
        };
        let verdict = policy.triage.judge("checkout", &evidence);
        move |batch: &[u8]| {
            ingest::scan(batch, PROTOBUF, |item, _| {
                if let Item::Failure(failure) = item {
                    black_box(policy.triage.dependency_of(&failure.evidence, &verdict));
                }
            });
        }
    };
    let sample = || each(|policy, failure| policy.triage.sanitize(black_box(&mut ingest::failure(failure.raw))));

    row("prost, for comparison", 100_000, typed, || {
        |batch: &[u8]| drop(black_box(RecordBatch::decode(batch)))
    });
    row("scan", 100_000, typed, || each(|_, failure| _ = black_box(failure)));
    row("scan and find the host", 100_000, typed, dependency);
    row("scan and judge, typed", 100_000, typed, judge);
    row("scan and judge, raw text", 10_000, raw, judge);
    row("decode and redact a sample", 10_000, typed, sample);
    row("engine, standard storm", 500_000, typed, || engine(policy));
    row("engine, raw text", 20_000, raw, || engine(policy));
    row("engine, a new scope each", 200_000, new_scope, || engine(policy));
    long_texts(policy);
    ways_in(policy);
    Ok(())
}

fn long_texts(policy: &Arc<Policy>) {
    use inputs::{java, minified_json, minified_script, node, python};
    let start = || engine(policy);
    row("long, Java 6.4 KB, repeating", 2000, repeating(java, 6400), start);
    row("long, Java 6.4 KB, all differ", 2000, differing(java, 6400), start);
    row("long, Java 6.4 KB in detail", 2000, |n| exception(n, 6400), start);
    row("long, Python 6.4 KB, all differ", 2000, differing(python, 6400), start);
    row("long, Node 6.4 KB, all differ", 2000, differing(node, 6400), start);
    row("long, Java 64 KB", 200, differing(java, 64_000), start);
    row(
        "long, minified JSON 64 KB",
        200,
        differing(minified_json, 64_000),
        start,
    );
    row(
        "long, minified script 64 KB",
        200,
        differing(minified_script, 64_000),
        start,
    );
    row(
        "long, tier C 1.5 KB, a new scope each",
        3000,
        tier_c_in_new_scope,
        start,
    );
}

fn ways_in(policy: &Policy) {
    let posted = |content_type| move |body: &[u8]| ingest::records(body, Some(content_type)).ok()?.pop();
    let json = |n| {
        let failure = serde_json::json!({"service": "checkout", "message": "not settled", "detail": mixed_trace(n)});
        failure.to_string().into_bytes()
    };
    let exported = |body: &[u8]| {
        let mut failures = otlp::read(body, otlp::Signal::Logs, otlp::Encoding::Protobuf).ok()?;
        failures.plain.pop()
    };
    let enveloped = |body: &[u8]| sentry::read(body, &policy.triage).ok()?.record;
    way_in("way in, text", policy, |n| mixed_trace(n).into(), posted("text/plain"));
    way_in("way in, JSON", policy, json, posted("application/json"));
    way_in("way in, OTLP", policy, otlp_export, exported);
    way_in("way in, Sentry", policy, inputs::sentry_envelope, enveloped);
}
