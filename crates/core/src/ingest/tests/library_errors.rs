//! `library_errors.jsonl` has errors of real client libraries that were made to fail against a loopback server, whose
//! sentences are ours. Each is in the forms in which programs pass it on. The codes are model-labelled.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::*;
use crate::triage::{Evidence, Triage};

static TRIAGE: LazyLock<Triage> = LazyLock::new(seal::triage);

fn code_of(body: &Value) -> String {
    let records = sniffed(body.to_string());
    assert_eq!(flaws(&records), [Flaw::Unspecified], "{body}");
    let evidence = Evidence::of(only_failure(&records));
    TRIAGE.judge("shop", &evidence).code.to_string()
}

#[test]
fn errors_of_client_libraries_get_the_code_of_the_catalog() {
    let mut wrong = Vec::new();
    for line in include_str!("library_errors.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let code = code_of(&case["body"]);
        if code != case["code"] {
            wrong.push(format!("{code} for {line}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_code_of_a_library_is_enough_without_its_message() {
    for (code, expected) in [
        ("insufficient_quota", "QUOTA_EXHAUSTED"),
        ("invalid_api_key", "PROVIDER_AUTH_FAILED"),
        ("rate_limit_exceeded", "RATE_LIMITED"),
        ("context_length_exceeded", "CONTEXT_TOO_LONG"),
        ("model_not_found", "MODEL_UNAVAILABLE"),
        ("billing_hard_limit_reached", "PAYMENT_REQUIRED"),
        ("ENOTFOUND", "DNS_FAILURE"),
        ("ETIMEDOUT", "UPSTREAM_TIMEOUT"),
        ("ERR_NETWORK", "NETWORK_ERROR"),
        ("ERR_BAD_RESPONSE", "UPSTREAM_ERROR"),
        ("ABORT_ERR", "CANCELLED"),
        ("CERT_HAS_EXPIRED", "TLS_FAILURE"),
        ("DEPTH_ZERO_SELF_SIGNED_CERT", "TLS_FAILURE"),
        ("UND_ERR_CONNECT_TIMEOUT", "UPSTREAM_TIMEOUT"),
        ("UND_ERR_HEADERS_TIMEOUT", "UPSTREAM_TIMEOUT"),
        ("UND_ERR_BODY_TIMEOUT", "UPSTREAM_TIMEOUT"),
        ("UND_ERR_SOCKET", "CONNECTION_RESET"),
        ("UND_ERR_ABORTED", "CANCELLED"),
    ] {
        assert_eq!(code_of(&json!({"error": {"code": code}})), expected, "{code}");
    }
    let timeout = json!({"error": {"code": "ECONNABORTED", "message": "timeout exceeded"}});
    assert_eq!(code_of(&timeout), "UPSTREAM_TIMEOUT");
    let full = json!({"errno": -28, "code": "ENOSPC", "syscall": "write"});
    assert_eq!(code_of(&full), "DISK_FULL");
}

#[test]
fn the_code_that_a_producer_sets_stays() {
    let body = json!({"message": "no", "type": "insufficient_quota", "param": null, "code": "insufficient_quota"});
    for (given, expected) in [
        (json!({"code": "insufficient_quota"}), "INSUFFICIENT_QUOTA"),
        (
            json!({"code": "ECONNABORTED", "message": "timeout exceeded"}),
            "ECONNABORTED",
        ),
        (
            json!({"error": {"code": "card_declined", "message": "no"}}),
            "CARD_DECLINED",
        ),
        (
            json!({"error": {"code": "ETIMEDOUT", "category": "network"}}),
            "ETIMEDOUT",
        ),
        (
            json!({"error": {"name": "AxiosError", "config": {}, "code": "NO_BANK"}}),
            "NO_BANK",
        ),
        (
            json!({"error": {"type": "x", "param": null, "code": "NO_BANK"}}),
            "NO_BANK",
        ),
        (
            json!({"error": {"type": "card_error", "param": "", "doc_url": "x", "code": "expired_card"}}),
            "EXPIRED_CARD",
        ),
        (
            json!({"error": {"cause": {"code": "EPIPE"}, "code": "NO_BANK"}}),
            "NO_BANK",
        ),
        (json!({"code": "NO_ANSWER", "error": body}), "NO_ANSWER"),
        (
            json!({"code": "no_answer", "status": 429, "headers": {}, "type": "x", "param": null, "error": body}),
            "NO_ANSWER",
        ),
    ] {
        assert_eq!(code_of(&given), expected, "{given}");
    }
}
