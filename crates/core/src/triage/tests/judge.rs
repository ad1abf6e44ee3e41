use std::borrow::Cow;

use faultgate_proto::v1::{Category, Severity};

use super::{configured, said, tier};
use crate::triage::Evidence;

#[test]
fn texts_get_their_codes() {
    let triage = configured("");
    for (text, code) in [
        ("HTTP 402", "PAYMENT_REQUIRED"),
        (
            r#"429 "{\"body\":\"{\\\"code\\\":\\\"insufficient_quota\\\"}\"}""#,
            "QUOTA_EXHAUSTED",
        ),
        ("status 401", "AUTH_FAILED"),
        ("ProviderAuthError", "PROVIDER_AUTH_FAILED"),
        ("openai.AuthenticationError: Error code: 401", "PROVIDER_AUTH_FAILED"),
        ("429 Too Many Requests", "RATE_LIMITED"),
        ("Quota exceeded. Please retry in 20s", "RATE_LIMITED"),
        (
            "429: quota of requests per day exceeded, retry in 20s",
            "QUOTA_EXHAUSTED",
        ),
        ("fetch failed: ECONNREFUSED", "CONNECTION_REFUSED"),
        ("HTTP 529", "OVERLOADED"),
        ("HTTP 505", "UPSTREAM_ERROR"),
        ("MessageAbortedError", "CANCELLED"),
        ("timeout after 5000ms", "UPSTREAM_TIMEOUT"),
        ("prompt is too long: 140231 tokens", "CONTEXT_TOO_LONG"),
        ("see /docs/unauthorized and TimeoutPolicy, line 401", "UNKNOWN_INBOUND"),
        ("", "UNKNOWN_INBOUND"),
    ] {
        assert_eq!(triage.judge("", &said(text)).code, code, "{text}");
    }
}

#[test]
fn each_field_is_the_producer_s_then_the_catalog_s_then_the_classifier_s() {
    let triage = configured("");
    let listed = triage.judge(
        "",
        &Evidence {
            code: "upstream timeout",
            severity: Severity::Low,
            ..said("HTTP 401")
        },
    );
    assert_eq!(
        (&*listed.code, listed.category, listed.severity),
        ("UPSTREAM_TIMEOUT", Category::Network, Severity::Low)
    );
    let unlisted = triage.judge(
        "",
        &Evidence {
            code: "SYNC_FAILED",
            http_status: 401,
            ..said("no")
        },
    );
    assert_eq!((&*unlisted.code, tier(&unlisted)), ("SYNC_FAILED", "A"));
    assert_eq!(
        tier(&triage.judge(
            "",
            &Evidence {
                code: "ECONNRESET",
                ..said("")
            }
        )),
        "B"
    );
    assert_eq!(
        tier(&triage.judge(
            "",
            &Evidence {
                category: Category::Network,
                ..said("odd")
            }
        )),
        "B"
    );
    assert_eq!(
        triage
            .judge(
                "",
                &Evidence {
                    code: "ODD",
                    ..said("odd")
                }
            )
            .category,
        Category::Application
    );
}

#[test]
fn a_typed_failure_is_judged_from_borrowed_fields() {
    let triage = configured("");
    let (verdict, reason) = triage.explain(
        "",
        &Evidence {
            code: "UPSTREAM_TIMEOUT",
            ..said("HTTP 401")
        },
    );
    assert!(matches!(
        (verdict.code, verdict.fingerprint),
        (Cow::Borrowed(_), Cow::Borrowed(""))
    ));
    assert_eq!(reason, "the catalog has the code UPSTREAM_TIMEOUT");
}

#[test]
fn an_explanation_names_the_words_and_the_rule() {
    let (_, reason) = configured("").explain("", &said("dial tcp: Connection refused"));
    assert_eq!(
        reason,
        "\"connection refused\" means CONNECTION_REFUSED, by the rule `$conn|connect refused` of rank 72"
    );
}

#[test]
fn warnings_never_block_and_some_things_are_silent() {
    let triage = configured("");
    assert_eq!(
        tier(&triage.judge(
            "",
            &Evidence {
                warning: true,
                ..said("HTTP 402")
            }
        )),
        "C"
    );
    assert!(triage.judge("", &said("cancelled by the user")).silent);
    assert!(!triage.judge("", &said("prompt is too long")).silent);
    assert!(
        triage
            .judge(
                "",
                &Evidence {
                    warning: true,
                    ..said("prompt is too long")
                }
            )
            .silent
    );
}

#[test]
fn only_a_root_cause_in_a_log_blocks() {
    let triage = configured("");
    let logged = |log| {
        tier(&triage.judge(
            "",
            &Evidence {
                log,
                ..said("the step failed")
            },
        ))
    };
    assert_eq!(
        (logged("GET /ping 401\ndone"), logged("write: no space left on device")),
        ("C", "A")
    );
}

#[test]
fn the_wait_is_read_from_the_text() {
    let triage = configured("");
    for (text, wait) in [
        ("Please try again in 402ms.", Some(402)),
        ("try again in 1m30.5s", Some(90_500)),
        ("Retry-After: 20", Some(20_000)),
        (r#"{\"retryDelay\": \"7s\"}"#, Some(7000)),
        ("retry_after_ms=250", Some(250)),
        ("resets in 2 hours", Some(7_200_000)),
        ("retry 3 of 5", None),
    ] {
        let verdict = triage.judge(
            "",
            &Evidence {
                code: "RATE_LIMITED",
                ..said(text)
            },
        );
        assert_eq!((verdict.throttled, verdict.wait), (true, wait), "{text}");
    }
}

#[test]
fn the_user_s_matches_win_and_a_service_s_come_first() {
    let triage = configured(
        "[[matches]]\ncontains = 'Seat (limit)'\ncode = 'CONFLICT'\n\
         [[matches]]\nservice = 'crm'\npattern = 'seat'\ncode = 'no_seats'\ncategory = 'usage'",
    );
    let evidence = said("HTTP 401: seat (LIMIT)");
    assert_eq!(triage.judge("mail", &evidence).code, "CONFLICT");
    let (verdict, reason) = triage.explain("crm", &evidence);
    assert_eq!((&*verdict.code, verdict.category), ("NO_SEATS", Category::Usage));
    assert!(reason.starts_with("entry 2 of [[matches]]"));
}

#[test]
fn repetitive_text_takes_linear_time() {
    let triage = configured("");
    for unit in [
        "a.",
        "key=",
        "token: ",
        "a:",
        "x://",
        "'a",
        "\\",
        "4111 ",
        "eyJaaaaaaaa",
        "not ",
        "cookie: ",
        "token=…",
        "cookie=bearer a1b2c3 ",
        "key=\"",
        "\n",
    ] {
        let text = unit.repeat(32 * 1024 / unit.len());
        let started = std::time::Instant::now();
        triage.judge("", &said(&text));
        // Quadratic work takes seconds at this size.
        assert!(started.elapsed().as_millis() < 1500, "{unit:?}");
    }
}
