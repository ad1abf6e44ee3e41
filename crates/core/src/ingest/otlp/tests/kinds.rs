//! Which spans and log records are failures, and of what kind.

use std::sync::LazyLock;

use super::*;
use crate::triage::{Evidence, Policy, tier};

/// Such as `B RATE_LIMITED api.example.com`.
pub(super) fn verdict(record: &Record) -> String {
    static POLICY: LazyLock<Policy> =
        LazyLock::new(|| Policy::new(Default::default(), Default::default(), &Default::default()).unwrap());
    let policy = &*POLICY;
    let evidence = Evidence::of(failure(record));
    let verdict = policy.triage.judge("shop", &evidence);
    let tier = tier::derive(&verdict, false, &policy.rules);
    let dependency = policy.triage.dependency_of(&evidence, &verdict);
    format!("{tier:?} {} {dependency}", verdict.code).trim().into()
}

#[test]
fn a_call_with_an_error_status_is_a_failure_by_old_names_and_new() {
    let old_http = |status: u32| json!({"http.url": "https://pay.test/v1", "http.status_code": status});
    let new_http = |status: u32| json!({"server.address": "pay.test", "http.response.status_code": status, "error.type": status.to_string()});
    let grpc = |code: u32| json!({"rpc.service": "Stock", "rpc.grpc.status_code": code});
    let new_grpc = |code: &str| json!({"rpc.method": "Stock/Get", "rpc.response.status_code": code});
    let query = |system: &str, code: &str| json!({"db.system.name": system, "db.response.status_code": code});
    let llm = |kind: &str| json!({"gen_ai.system": "openai", "error.type": kind});
    let spent = "Error code: 429 - You exceeded your current quota, please check your plan and billing details.";
    let cases = [
        (old_http(503), "", "B UPSTREAM_UNAVAILABLE pay.test"),
        (old_http(401), "", "A AUTH_FAILED pay.test"),
        (new_http(429), "", "B RATE_LIMITED pay.test"),
        (new_http(404), "", "C NOT_FOUND pay.test"),
        (
            json!({"peer.service": "pay", "error.type": "504"}),
            "",
            "B UPSTREAM_TIMEOUT pay",
        ),
        (
            json!({"peer.service": "pay", "error.type": "ECONNREFUSED"}),
            "",
            "B CONNECTION_REFUSED pay",
        ),
        (
            json!({"peer.service": "pay", "error.type": "timeout"}),
            "",
            "B UPSTREAM_TIMEOUT pay",
        ),
        (
            json!({"peer.service": "pay", "error.type": "_OTHER"}),
            "",
            "C UNKNOWN_INBOUND pay",
        ),
        (
            json!({"messaging.system": "kafka"}),
            "connection refused",
            "B CONNECTION_REFUSED kafka",
        ),
        (grpc(4), "", "B UPSTREAM_TIMEOUT stock"),
        (grpc(8), "", "B RATE_LIMITED stock"),
        (grpc(14), "", "B UPSTREAM_UNAVAILABLE stock"),
        (grpc(16), "", "A AUTH_FAILED stock"),
        (grpc(3), "", "C INVALID_REQUEST stock"),
        (grpc(1), "", "C CANCELLED stock"),
        (new_grpc("UNAVAILABLE"), "", "B UPSTREAM_UNAVAILABLE stock"),
        (new_grpc("INTERNAL"), "", "B UPSTREAM_ERROR stock"),
        (query("postgresql", "53300"), "", "B TOO_MANY_CONNECTIONS postgresql"),
        (query("postgresql", "28P01"), "", "A AUTH_FAILED postgresql"),
        (query("redis", "WRONGPASS"), "", "A AUTH_FAILED redis"),
        (
            query("elasticsearch", "503"),
            "",
            "B UPSTREAM_UNAVAILABLE elasticsearch",
        ),
        (llm("RateLimitError"), spent, "A QUOTA_EXHAUSTED openai"),
        (llm("insufficient_quota"), "", "A QUOTA_EXHAUSTED openai"),
        (llm("RateLimitError"), "", "B RATE_LIMITED openai"),
    ];
    let found = cases.each_ref().map(|(attributes, message, _)| {
        let status = json!({"code": 2, "message": message});
        let span = json!({"kind": 3, "attributes": pairs(attributes.clone()), "status": status});
        verdict(&traces(json!([span])).plain[0])
    });
    assert_eq!(found, cases.map(|(.., expected)| expected));
}

#[test]
fn an_error_status_counts_only_on_a_call() {
    let found = |kind: u8, code: u8| traces(json!([{"kind": kind, "status": {"code": code}}])).plain.len();
    assert_eq!([1, 2, 3, 4, 5].map(|kind| found(kind, 2)), [0, 0, 1, 1, 0]);
    assert_eq!([0, 1].map(|code| found(3, code)), [0, 0]);
}

#[test]
fn a_servers_own_status_on_a_log_record_is_its_answer_to_the_bug() {
    for (kind, context, expected) in [
        ("KeyError", json!({}), 0),
        ("CartError", json!({}), 0),
        ("CartError", json!({"http.route": "/cart", "server.address": "shop"}), 0),
        ("HTTPException", json!({"url.path": "/cart"}), 0),
        (
            "CartError",
            json!({"http.target": "/cart", "http.url": "http://shop/cart"}),
            0,
        ),
        ("CartError", json!({"url.full": "https://pay.test/v1"}), 401),
        ("HTTPError", json!({}), 401),
    ] {
        let mut attributes = context.clone();
        attributes["exception.type"] = json!(kind);
        attributes["http.response.status_code"] = json!(401);
        let found = logs(json!([{"severityNumber": 17, "attributes": pairs(attributes)}]));
        let failure = failure(&found.plain[0]);
        assert_eq!(failure.http_status, expected, "{kind} {context}");
        assert!(!failure.dependency.contains("shop"), "{kind} {context}");
    }
}

#[test]
fn a_level_in_words_alone_is_read() {
    let severity = |text: &str| {
        let found = logs(json!([{"severityText": text}]));
        found.plain.first().map(|record| failure(record).severity())
    };
    for text in ["err", "Error", "ERROR2", " severe ", "[error]", "dpanic"] {
        assert_eq!(severity(text), Some(Severity::Unspecified), "{text}");
    }
    for text in ["CRIT", "critical", "alert", "emerg", "Emergency", "panic", "FATAL4"] {
        assert_eq!(severity(text), Some(Severity::Critical), "{text}");
    }
    for text in ["warn", "notice", "info", "no error", ""] {
        assert_eq!(severity(text), None, "{text}");
    }
}
