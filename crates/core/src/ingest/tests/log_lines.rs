use super::*;
use crate::{ingest, triage::Evidence};

fn lines() -> impl Iterator<Item = &'static str> {
    let cases = include_str!("log_lines.txt").lines().skip(1);
    cases.map(|case| case.split_once(' ').unwrap().1)
}

/// The line as a payload, as plain text, and as the message of a typed failure.
fn by_every_route(line: &str) -> [Failure; 3] {
    let routes = [
        sniffed(line),
        ingest::records(line.as_bytes(), TEXT).unwrap(),
        sniffed(encoded(&[saying(line)])),
    ];
    routes.map(|records| {
        assert_eq!(flaws(&records), [Flaw::Unspecified], "{line}");
        only_failure(&records).clone()
    })
}

#[test]
fn every_logger_keeps_its_error_by_every_route() {
    let triage = seal::triage();
    for line in lines() {
        for failure in by_every_route(line) {
            assert!(failure.message.starts_with("query failed: "), "{line}\n{failure:?}");
            assert!(failure.message.contains("10.0.0.7:5432"), "{line}\n{failure:?}");
            let verdict = triage.judge("shop", &Evidence::of(&failure));
            assert_eq!(verdict.code, "CONNECTION_REFUSED", "{line}");
            // The owner reads again what the API has stored.
            assert_eq!(only_failure(&sniffed(encoded(&[record(failure.clone())]))), &failure);
        }
    }
}

#[test]
fn an_error_object_keeps_its_type_code_status_and_stack() {
    let line = r#"{"level":50,"name":"shop","req":"r1","msg":"save failed",
        "err":{"type":"ApiError","message":"no","code":"E_NO","statusCode":409,"stack":"ApiError: no\n    at f (a.js:1:2)"}}"#;
    for failure in by_every_route(line) {
        assert_eq!(failure.message, "save failed: no: code E_NO");
        assert_eq!((&*failure.error_type, failure.http_status), ("ApiError", 409));
        assert_eq!(failure.detail, "ApiError: no\n    at f (a.js:1:2)");
        assert_eq!(failure.attributes["req"], "r1");
    }
}

#[test]
fn lines_are_grouped_by_their_error_and_not_by_their_times_and_ids() {
    let triage = seal::triage();
    let fingerprints = |time: &str, id: &str, error: &str| {
        let json = format!(r#"{{"ts":"{time}","id":"{id}","msg":"job failed","error":"{error}"}}"#);
        let logfmt = format!(r#"ts={time} id={id} msg="job failed" err="{error}""#);
        let failures = [by_every_route(&json), by_every_route(&logfmt)].concat();
        let mut found: Vec<_> = failures.iter().map(|f| triage.fingerprint(&Evidence::of(f))).collect();
        found.dedup();
        assert_eq!(found.len(), 1);
        found
    };
    let first = fingerprints("10:00", "walnut", "cart is locked");
    assert_eq!(first, fingerprints("11:30", "maple", "cart is locked"));
    assert_ne!(first, fingerprints("10:00", "walnut", "tax table is stale"));
}

#[test]
fn failures_error_bodies_and_sentences_are_no_log_lines() {
    for (payload, message) in [
        (r#"{"code":"X","message":"boom","error":"other"}"#, "boom"),
        (r#"{"scope":"a","message":"boom","error":"other"}"#, "boom"),
        (r#"{"statusCode":404,"message":"boom","error":"Not Found"}"#, "boom"),
        (r#"{"message":"outer","error":{"message":"inner"}}"#, "inner"),
        (r#"{"message":"boom","stack":"TypeError: other\n at f"}"#, "boom"),
        (r#"{"level":"error","msg":"boom","err":null}"#, "boom"),
    ] {
        assert_eq!(only_failure(&sniffed(payload)).message, message, "{payload}");
    }
    for text in [
        "the child ended with error=3",
        "the call gave an error with err=busy",
        r#"Bearer realm="api", error="invalid_token", scope="a""#,
        "level=error msg=boom err=<nil>",
        r#"level=error err="cut \"#,
        "err=one\nerr=two",
        r#"{"error":{"type":"overloaded_error","message":"Overloaded"}}"#,
    ] {
        assert_eq!(sniffed(encoded(&[saying(text)])), [saying(text)]);
    }
}

#[test]
fn a_line_that_is_cut_anywhere_is_still_one_failure() {
    for line in lines().chain(["é=ü err=\"é\\é\" ü='é' err=é=é"]) {
        for (end, _) in line.char_indices().skip(1) {
            let records = ingest::records(&line.as_bytes()[..end], TEXT).unwrap();
            assert!(!only_failure(&records).message.is_empty(), "{}", &line[..end]);
        }
    }
}
