use std::sync::LazyLock;

use faultgate_proto::{
    Timestamp,
    v1::{Failure, Record, record::Kind},
};
use serde_json::json;

use super::{
    CallResult::{Denied, Failed, Ok, Other},
    *,
};
use crate::{
    Millis,
    ingest::sentry,
    triage::{Policy, TriageSettings},
};

const NOW: Millis = 1_800_000_000_000;
static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let aliases = "[[dependencies]]\nname = 'orders'\nhosts = ['10.1.0.0/16']";
    let settings: TriageSettings = toml::from_str(aliases).unwrap();
    Policy::new(Default::default(), Default::default(), &settings).unwrap()
});

fn call(dependency: &str, ago: Millis, result: CallResult) -> Call {
    Call::new("shop", &[("peer.service", dependency.into())], NOW - ago, result).unwrap()
}

fn after_failure(message: &str, scope: &str, ago: Millis) -> RecentFailures {
    let failure = Failure {
        message: message.into(),
        occurred_at: Some(Timestamp::from_millis(NOW - ago)),
        ..Failure::default()
    };
    let mut recent = RecentFailures::default();
    if let Some(failed) = FailedCall::of("shop", scope, &failure, &POLICY) {
        recent.note(failed, NOW);
    }
    recent
}

fn refused(ago: Millis) -> RecentFailures {
    after_failure("connect ECONNREFUSED db:5432", "", ago)
}

fn outage(first_ago: Millis, last_ago: Millis) -> Standing<'static> {
    Standing {
        scope: "",
        code: "CONNECTION_REFUSED",
        is_tier_b: true,
        first_seen: NOW - first_ago,
        last_seen: NOW - last_ago,
    }
}

/// Each record as `DEPENDENCY OK/FAILED`.
fn counted(calls: &[Call], recent: &RecentFailures, standing: &[Standing<'_>]) -> Vec<String> {
    let records = count(calls, &POLICY.triage, |target, scope| {
        recent.trouble(target, scope, standing, NOW)
    });
    lines(records)
}

fn lines(records: Vec<Record>) -> Vec<String> {
    let line = |kind| match kind {
        Some(Kind::Calls(calls)) => format!("{} {}/{}", calls.dependency, calls.ok, calls.failed),
        other => panic!("not calls: {other:?}"),
    };
    records.into_iter().map(|record| line(record.kind)).collect()
}

#[test]
fn only_a_dependency_that_lately_failed_is_counted() {
    let calls = [call("db:5432", 10, Ok), call("cache:6379", 10, Ok)];
    assert_eq!(counted(&calls, &RecentFailures::default(), &[]), [""; 0]);
    assert_eq!(counted(&calls, &refused(20), &[]), ["db:5432 1/0"]);

    let mut recent = refused(20);
    assert!(recent.has_service("shop", NOW + 29_000) && !recent.has_service("sho", NOW + 29_000));
    assert!(!recent.has_service("shop", NOW + 30_000));
    assert!(!after_failure("TypeError: x is undefined", "", 20).has_service("shop", NOW));
}

#[test]
fn successes_from_before_the_last_failure_are_no_recovery() {
    let before = vec![call("db:5432", 900, Ok); 500];
    assert_eq!(counted(&before, &refused(800), &[]), [""; 0]);
    // Another replica took the later failure.
    let mut elsewhere = outage(3000, 0);
    elsewhere.last_seen += 2000;
    assert_eq!(counted(&before, &refused(1000), &[elsewhere]), [""; 0]);
    for (setback, expected) in [
        (Failed, &["db:5432 0/1"][..]),
        (Denied, &[]),
        (Other, &["db:5432 500/0"]),
    ] {
        let calls = [&before[..], &[call("db:5432", 800, setback)]].concat();
        assert_eq!(counted(&calls, &refused(1000), &[]), expected, "{setback:?}");
    }
}

#[test]
fn one_success_after_the_last_failure_comes_in_a_record_of_its_own() {
    let results = [(10, Ok), (50, Ok), (40, Failed), (30, Ok), (20, Failed)];
    let calls = results.map(|(ago, result)| call("db:5432", ago, result));
    let expected = ["db:5432 1/2", "db:5432 1/0"];
    assert_eq!(counted(&calls, &refused(40), &[]), expected);
    // The failure arrived after that success was made, but this replica knows when it happened.
    assert_eq!(counted(&calls, &refused(40), &[outage(0, 0)]), expected);
}

#[test]
fn a_busy_service_shows_its_share_of_failures_though_a_newer_one_is_known() {
    let mut calls = vec![call("db:5432", 2000, Ok); 999];
    calls.push(call("db:5432", 3000, Failed));
    let none = RecentFailures::default();
    assert_eq!(counted(&calls, &none, &[outage(20_000, 100)]), ["db:5432 999/1"]);
    assert_eq!(counted(&calls, &none, &[outage(4000, 100)]), ["db:5432 0/1"]);
    let block = Standing {
        is_tier_b: false,
        ..outage(20_000, 100)
    };
    assert_eq!(counted(&calls[..999], &none, &[block]), [""; 0]);
}

#[test]
fn a_call_is_named_as_the_text_of_its_failure_names_the_dependency() {
    for (message, called, expected) in [
        (
            "connect ECONNREFUSED 10.1.0.7:5432",
            "10.1.9.9:5432",
            &["orders 1/0"][..],
        ),
        (
            "connect ECONNREFUSED 127.0.0.1:6379",
            "localhost:6379",
            &["127.0.0.1:6379 1/0"],
        ),
        (
            "getaddrinfo ENOTFOUND cache.internal",
            "Cache.internal:6379",
            &["cache.internal 1/0"],
        ),
        ("connect ECONNREFUSED api.shop.com:443", "api.shop.com:8443", &[]),
    ] {
        let recent = after_failure(message, "", 20);
        assert_eq!(counted(&[call(called, 10, Ok)], &recent, &[]), expected, "{message}");
    }
}

#[test]
fn a_failure_whose_span_never_comes_counts_once_as_a_failed_call() {
    let send = |recent: &mut RecentFailures, calls: &[Call], within| {
        let records = count(calls, &POLICY.triage, |target, scope| {
            recent.trouble(target, scope, &[], NOW)
        });
        lines(recent.with_uncounted(records, within))
    };
    let success = [call("db:5432", 10, Ok)];
    let mut recent = refused(20);
    assert_eq!(send(&mut recent, &success, "acme"), ["db:5432 1/0"]);
    assert_eq!(send(&mut recent, &success, ""), ["db:5432 0/1", "db:5432 1/0"]);
    assert_eq!(send(&mut recent, &success, ""), ["db:5432 1/0"]);
    assert_eq!(
        send(&mut refused(20), &[call("db:5432", 20, Failed)], ""),
        ["db:5432 0/1"]
    );
}

fn sentry_calls(kind: &str, item: serde_json::Value) -> Vec<Call> {
    let body = format!("{{}}\n{}\n{item}", json!({ "type": kind }));
    sentry::read(body.as_bytes(), &POLICY.triage).unwrap().spans.calls()
}

#[test]
fn a_sentry_transaction_gives_its_outgoing_spans() {
    let span = |op, status, data| json!({"op": op, "status": status, "data": data, "timestamp": 1_800_000_000.25});
    let redis = || json!({"server.address": "cache", "server.port": 6379});
    let answered = |status| json!({"url": "https://api.stripe.com/v1", "http.response.status_code": status});
    let spans = [
        span("db.redis", "ok", redis()),
        span("db.redis", "internal_error", redis()),
        span("http.client", "ok", answered(json!(200))),
        span("http.client", "unavailable", answered(json!(503))),
        span("http.client", "not_found", answered(json!(404))),
        span("http.client", "ok", answered(json!(null))),
        span("http.server", "ok", redis()),
    ];
    let tags = json!({"faultgate.scope": "acme"});
    let transaction = json!({"environment": "staging", "server_name": "pod-1", "tags": tags, "spans": spans});
    let calls = sentry_calls("transaction", transaction);
    let results: Vec<_> = calls.iter().map(|call| call.result).collect();
    assert_eq!(results, [Ok, Failed, Ok, Failed, Other, Other]);
    let expected = Call {
        service: String::new(),
        scope: "acme".into(),
        environment: "staging".into(),
        instance: "pod-1".into(),
        dependencies: vec!["cache:6379".into()],
        ended: NOW + 250,
        result: Ok,
    };
    assert_eq!(calls[0], expected);
    assert_eq!(calls[2].dependencies, ["https://api.stripe.com"]);
}

#[test]
fn streamed_sentry_spans_are_calls_too() {
    let attributes = json!({
        "sentry.op": {"type": "string", "value": "cache.get"},
        "sentry.environment": {"type": "string", "value": "production"},
        "network.peer.address": {"type": "string", "value": "cache"},
        "network.peer.port": {"type": "integer", "value": 6379},
    });
    let span = json!({"status": "ok", "end_timestamp": 1_800_000_000, "attributes": attributes});
    let [call] = &sentry_calls("span", json!({ "items": [span] }))[..] else {
        panic!("not one call")
    };
    assert_eq!(call.dependencies, ["cache:6379"]);
    assert_eq!((&*call.environment, call.ended, call.result), ("production", NOW, Ok));
}

#[cfg(feature = "otlp")]
#[test]
fn client_spans_fail_only_for_connection_errors_timeouts_408_and_5xx() {
    use crate::ingest::otlp;

    let text = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
    let span = |kind: u8, code: u8, message: &str, more: (&str, &str)| {
        json!({"kind": kind, "parentSpanId": "00000000000000aa", "status": {"code": code, "message": message},
               "attributes": [text("server.address", "api"), text(more.0, more.1)]})
    };
    let http = |status| span(3, 2, "", ("http.response.status_code", status));
    let error = |message| span(3, 2, message, ("db.system", "postgresql"));
    let (mut spans, expected): (Vec<_>, Vec<_>) = [
        (span(3, 0, "", ("http.status_code", "200")), Ok),
        (span(4, 0, "", ("messaging.system", "kafka")), Ok),
        (http("408"), Failed),
        (http("503"), Failed),
        (http("429"), Denied),
        (http("404"), Other),
        (span(3, 2, "", ("rpc.grpc.status_code", "14")), Failed),
        (error("connection refused"), Failed),
        (error("read timed out"), Failed),
        (error("duplicate key value violates unique constraint"), Other),
    ]
    .into_iter()
    .unzip();
    spans.push(json!({"kind": 2, "spanId": "00000000000000aa", "attributes": [text("faultgate.scope", "acme")]}));
    let resource = json!({"attributes": [text("service.name", "shop"), text("host.name", "pod-1")]});
    let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}).to_string();
    let export = otlp::read(body.as_bytes(), otlp::Signal::Traces, otlp::Encoding::Json).unwrap();

    assert_eq!(export.client_spans.calls(&POLICY.triage, |_| false), []);
    let calls = export.client_spans.calls(&POLICY.triage, |service| service == "shop");
    assert_eq!(calls.iter().map(|call| call.result).collect::<Vec<_>>(), expected);
    assert_eq!((&*calls[0].scope, &*calls[0].instance), ("acme", "pod-1"));
}
