//! Nanoseconds a span to digest a healthy trace export, beside a plain decode of it. Run it with `make bench-stages`.

use std::{hint::black_box, time::Instant};

use faultgate_core::ingest::otlp::{self, Encoding, Refused, Signal};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value::Value},
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans, Span, span::SpanKind},
};
use prost::Message;

/// A Collector's default batch.
const SPANS: u64 = 8192;
const RUNS: usize = 21;

fn attribute(key: &str, value: Value) -> KeyValue {
    KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}

fn text(key: &str, text: &str) -> KeyValue {
    attribute(key, Value::StringValue(text.into()))
}

/// Each trace is a request that is served, and three calls that it makes to some of 20 hosts.
fn span(n: u64) -> Span {
    let trace = n / 4;
    let root_id = (trace * 4 + 1).to_be_bytes();
    let (kind, parent_span_id) = match n % 4 {
        0 => (SpanKind::Server, Vec::new()),
        _ => (SpanKind::Client, root_id.into()),
    };
    let host = format!("service-{}.shop.svc.cluster.local", n % 20);
    let start = 1_700_000_000_000_000_000 + n * 1_000_000;
    Span {
        trace_id: u128::from(trace + 1).to_be_bytes().into(),
        span_id: (n + 1).to_be_bytes().into(),
        parent_span_id,
        name: "GET /orders/{id}".into(),
        kind: kind.into(),
        start_time_unix_nano: start,
        end_time_unix_nano: start + 900_000,
        attributes: vec![
            text("http.request.method", "GET"),
            text("http.route", "/orders/{id}"),
            text("url.full", &format!("http://{host}:8080/orders/{n}?expand=items")),
            text("url.scheme", "http"),
            text("server.address", &host),
            attribute("server.port", Value::IntValue(8080)),
            text("network.protocol.version", "1.1"),
            text("network.peer.address", "10.0.3.17"),
            attribute("network.peer.port", Value::IntValue(8080)),
            text("user_agent.original", "python-requests/2.32.3"),
            text("thread.name", "ThreadPoolExecutor-0_3"),
            attribute("http.response.body.size", Value::IntValue(1832)),
            attribute("http.response.status_code", Value::IntValue(200)),
        ],
        ..Span::default()
    }
}

fn export() -> Vec<u8> {
    let resource = Resource {
        attributes: vec![
            text("service.name", "checkout"),
            text("deployment.environment.name", "production"),
        ],
        ..Resource::default()
    };
    let scope = ScopeSpans {
        spans: (0..SPANS).map(span).collect(),
        ..ScopeSpans::default()
    };
    let resource_spans = vec![ResourceSpans {
        resource: Some(resource),
        scope_spans: vec![scope],
        ..ResourceSpans::default()
    }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec()
}

/// Nanoseconds a span, including the time to free what `work` made.
fn timed<T>(work: impl FnOnce() -> T) -> u128 {
    let started = Instant::now();
    drop(black_box(work()));
    started.elapsed().as_nanos() / u128::from(SPANS)
}

fn median(mut runs: [u128; RUNS]) -> u128 {
    runs.sort_unstable();
    runs[RUNS / 2]
}

fn main() -> Result<(), Refused> {
    let body = export();
    let decode = || ExportTraceServiceRequest::decode(black_box(&body[..]));
    let digest = || otlp::read(black_box(&body), Signal::Traces, Encoding::Protobuf);
    digest()?;

    // They take turns, so that a busy moment slows both.
    let runs = [(); RUNS].map(|()| (timed(decode), timed(digest)));
    let decoded = median(runs.map(|run| run.0));
    let digested = median(runs.map(|run| run.1));
    let ratio = digested as f64 / decoded as f64;
    println!("{:<28} {decoded:>6} ns", "traces, prost alone");
    println!(
        "{:<28} {digested:>6} ns, {ratio:.2} times that; the target is 1.5",
        "traces, digested"
    );
    Ok(())
}
