//! Failures that look like a block of the whole service, and are not.

use faultgate_proto::v1::{Category, Severity, Tier};

use super::{configured, said};
use crate::{
    model::settings::Rules,
    triage::{Evidence, tier},
};

/// The tier by default, and with `rules.high_blocks`.
fn tiers_with(config: &str, evidence: Evidence<'_>) -> [Tier; 2] {
    let triage = configured(config);
    let verdict = triage.judge("", &evidence);
    [false, true].map(|high_blocks| {
        tier::derive(
            &verdict,
            false,
            &Rules {
                high_blocks,
                ..Rules::default()
            },
        )
    })
}

fn tiers(evidence: Evidence<'_>) -> [Tier; 2] {
    tiers_with("", evidence)
}

fn coded<'a>(code: &'a str, message: &'a str) -> Evidence<'a> {
    Evidence { code, ..said(message) }
}

fn fatal(message: &str) -> Evidence<'_> {
    Evidence {
        severity: Severity::Critical,
        ..said(message)
    }
}

fn assert_tiers(wanted: [Tier; 2], texts: &[&str]) {
    let wrong: Vec<_> = texts.iter().filter(|text| tiers(said(text)) != wanted).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_bare_403_keeps_its_code_and_blocks_only_if_high_does() {
    let triage = configured("");
    for evidence in [
        said("403 Client Error: Forbidden for url: https://example.com/account/token"),
        said("Request failed with status code 403"),
        said("HTTP 403: You don't have permission to access /private on this server."),
        said("403 Forbidden: You are not authorized to view this page"),
        said("403 Forbidden: CSRF token missing"),
        said("rpc error: code = PermissionDenied desc = no"),
        fatal("HTTP Error 403: Forbidden"),
        Evidence {
            http_status: 403,
            ..said("could not fetch the page")
        },
        coded("PERMISSION_DENIED", ""),
        coded("PERMISSION_DENIED", "this page is closed"),
    ] {
        let verdict = triage.judge("", &evidence);
        assert_eq!(
            (&*verdict.code, verdict.severity),
            ("PERMISSION_DENIED", Severity::High),
            "{evidence:?}"
        );
        assert_eq!(tiers(evidence), [Tier::C, Tier::A], "{evidence:?}");
    }
    for code in ["403", "HTTP_403", "FORBIDDEN"] {
        assert_eq!(triage.judge("", &coded(code, "")).code, code);
        assert_eq!(tiers(coded(code, "")), [Tier::C, Tier::A], "{code}");
    }
}

#[test]
fn a_403_that_speaks_of_credentials_quota_or_account_blocks() {
    assert_tiers(
        [Tier::A; 2],
        &[
            "403 Forbidden: this API key may not be used here",
            "status 403: the token has no access to the project",
            "HTTP 403: your account is under review",
            "403 Forbidden: daily quota exceeded",
            "403 Forbidden: check your credentials",
            "AccessDenied: the role cannot be assumed",
            "ERROR: permission denied for table orders",
        ],
    );
    let scoped = coded("PERMISSION_DENIED", "the token lacks a scope");
    assert_eq!(tiers(scoped), [Tier::A; 2]);
    assert!(
        configured("").judge("", &scoped).read_text,
        "so no engine may remember it by its code"
    );
}

#[test]
fn the_producer_and_the_config_have_the_last_word_on_a_403() {
    let stated = Evidence {
        category: Category::Auth,
        retryable: Some(false),
        ..fatal("403 Forbidden")
    };
    assert_eq!(tiers(stated), [Tier::A; 2]);
    assert_eq!(
        tiers(Evidence {
            code: "PERMISSION_DENIED",
            ..stated
        }),
        [Tier::A; 2]
    );
    let severity = |name| format!("codes = [{{ code = 'PERMISSION_DENIED', severity = '{name}' }}]");
    assert_eq!(tiers_with(&severity("critical"), said("403 Forbidden")), [Tier::A; 2]);
    assert_eq!(
        tiers_with(&severity("high"), said("403 Forbidden: the account is closed")),
        [Tier::C, Tier::A]
    );
    let matched = "matches = [{ contains = 'no entry', code = 'PERMISSION_DENIED' }]";
    assert_eq!(tiers_with(matched, said("no entry")), [Tier::A; 2]);
}

#[test]
fn an_end_user_s_wrong_password_blocks_nobody() {
    assert_tiers(
        [Tier::C; 2],
        &[
            "wrong password for user ada",
            "401 Unauthorized: Incorrect email or password",
            "Login failed for user ada: invalid password",
            "AuthApiError: Invalid login credentials",
            "FirebaseError: The password is invalid or the user does not have a password.",
            r#"403 {"error":"invalid_grant","error_description":"Wrong email or password."}"#,
            "org.springframework.security.authentication.BadCredentialsException: Bad credentials",
            "authentication failed: the password does not match",
            "The password you entered is incorrect",
        ],
    );
    assert_eq!(
        tiers(Evidence {
            http_status: 401,
            ..coded("WRONG_PASSWORD", "")
        }),
        [Tier::C; 2]
    );
}

#[test]
fn the_service_s_own_refused_password_or_key_blocks() {
    assert_tiers(
        [Tier::A; 2],
        &[
            r#"asyncpg.exceptions.InvalidPasswordError: password authentication failed for user "app""#,
            "Access denied for user 'app'@'10.0.1.4' (using password: YES)",
            "Login failed for user 'sa'. Reason: Password did not match that for the login provided.",
            "redis.exceptions.AuthenticationError: invalid password",
            "WRONGPASS invalid username-password pair or user is disabled.",
            "ORA-01017: invalid username/password; logon denied",
            "SaslAuthenticationException: Authentication failed: Invalid username or password",
            "535 5.7.8 Incorrect username or password",
            "cannot connect to the database: wrong password",
            "Incorrect API key provided",
            "401 Bad credentials",
        ],
    );
}

#[test]
fn a_fatal_event_blocks_only_for_a_cause_that_is_known() {
    for evidence in [
        fatal("the ledger does not add up"),
        fatal(""),
        Evidence {
            error_type: "EXC_BREAKPOINT",
            ..fatal("main.swift")
        },
        Evidence {
            code: "UNKNOWN_INBOUND",
            ..fatal("giving up")
        },
    ] {
        assert_eq!(tiers(evidence), [Tier::C; 2], "{evidence:?}");
    }
    assert_eq!(tiers(fatal("No space left on device")), [Tier::A; 2]);
    let stated = Evidence {
        category: Category::System,
        retryable: Some(false),
        ..fatal("the ledger does not add up")
    };
    assert_eq!(tiers(stated), [Tier::A; 2]);
}

#[test]
fn a_phone_or_browser_that_is_out_of_memory_or_storage_blocks_nobody() {
    let texts = [
        "java.lang.OutOfMemoryError: Failed to allocate a 48 byte allocation with 16 free bytes and 16B until OOM",
        "android.database.sqlite.SQLiteFullException: database or disk is full (code 13 SQLITE_FULL)",
        "Error Domain=NSPOSIXErrorDomain Code=28 \"No space left on device\"",
        "QuotaExceededError: Failed to execute 'setItem' on 'Storage': Setting the value exceeded the quota.",
    ];
    assert_tiers([Tier::C; 2], &texts);
    assert_eq!(texts.map(|text| tiers(fatal(text))), [[Tier::C; 2]; 4]);
    assert_tiers(
        [Tier::A; 2],
        &[
            "java.lang.OutOfMemoryError: Java heap space",
            "database or disk is full",
        ],
    );
    let stated = Evidence {
        category: Category::System,
        retryable: Some(false),
        ..fatal(texts[0])
    };
    assert_eq!(tiers(stated), [Tier::A; 2]);
}
