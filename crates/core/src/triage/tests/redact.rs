use faultgate_proto::v1::{Action, Calls, Failure, Fallback, Outcome, Parts, Record, Work, record};
use prost::Message;

use super::{configured, said};
use crate::triage::Evidence;

/// Each text has its secret between `«` and `»`, which also keeps secret scanners off this file.
const SECRETS: &[(&str, &str)] = &[
    ("bearer", "Authorization: Bearer «abc123.def-456» was sent"),
    ("bearer", r#"{"authorization":"Bearer «abc123def»"}"#),
    ("basic", "Authorization: Basic «dXNlcjpwYXNz»"),
    ("key_value", "Authorization: Token «9944b09199c62bcf»"),
    ("jwt", "got «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln»."),
    ("api_key", "key:\\n«sk-proj-0000aaaa1111bbbb» refused"),
    ("api_key", "id «AKIAAAAAAAAAAAAAAAA1»"),
    ("url_password", "postgres://app:«p@ss/w0rd»@db.example.com:5432/app"),
    ("url_password", "redis://:«hunter2»@cache"),
    ("url_password", "app:«hunter2»@tcp(db:3306)/app"),
    ("key_value", "Server=db;Password=«hunter2»;Timeout=3"),
    ("key_value", "GET /a?access_token=«abc»&page=2"),
    ("key_value", r#"{\"client_secret\": \"«two words»\", \"a\": 1}"#),
    ("key_value", r#"{"password": "«a\"b»", "a": 1}"#),
    ("key_value", "password: «swordfish»"),
    ("key_value", "run --password «hunter2» now"),
    ("key_value", "Cookie: «a=1; b=2»\nHost: x"),
    (
        "private_key",
        "a «-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----» b",
    ),
    ("private_key", "«-----BEGIN PRIVATE KEY-----\nAAAA»"),
    ("email", "no user <«josé.o+x@mail.example.com»>."),
    ("card", "card «4111 1111 1111 1111» 12/30"),
    ("card", "card=«378282246310005»"),
];

const HARMLESS: &[&str] = &[
    "max_tokens=4096, tokens: 140231, password_length=8",
    "Unexpected token: while; invalid token: expired",
    "Bearer token is missing; Basic authentication failed",
    "Access denied for user 'app'@'db' (using password: YES)",
    "open /etc/passwd: permission denied",
    "at 1735689600000 order 4111111111111112 id 550e8400-e29b-41d4-a716-446655440000",
    "http://host:8080/@scope/pkg needs react@18.2.0 and git@example.com:a/b",
    "task-0000aaaa1111bbbb uses sk-learn-compatible-api, key=user_id",
];

#[test]
fn only_the_secret_is_masked_and_the_rule_is_named() {
    let triage = configured("");
    for (rule, text) in SECRETS {
        let (before, after) = (text.split_once('«').unwrap().0, text.split_once('»').unwrap().1);
        assert_eq!(
            triage.sanitize_text(&text.replace(['«', '»'], ""), 999),
            format!("{before}[redacted:{rule}]{after}")
        );
    }
    for text in HARMLESS {
        assert_eq!(triage.sanitize_text(text, 999), *text);
    }
}

#[test]
fn rules_can_be_added_and_switched_off() {
    let triage =
        configured("[redaction]\ndisable = ['email']\nrules = [{ name = 'pin', pattern = 'PIN (?<secret>\\w+)' }]");
    assert_eq!(
        triage.sanitize_text("a@example.com PIN 12", 99),
        "a@example.com PIN [redacted:pin]"
    );
    assert_eq!(
        configured("redaction.enabled = false").sanitize_text("\x1b[1mpassword=x", 99),
        "password=x"
    );
}

#[test]
fn terminal_codes_go_and_cuts_show() {
    let triage = configured("");
    assert_eq!(
        triage.sanitize_text("\x1b]0;title\x07a\x1b[31mb\0\u{202e}\r\nc", 99),
        "ab\nc"
    );
    assert_eq!(
        triage.sanitize_text("pass\x1b[0mword=x", 99),
        "password=[redacted:key_value]"
    );
    assert_eq!(triage.sanitize_text("ééééé", 8), "éé…");
}

#[test]
fn a_code_or_fingerprint_carries_no_secret() {
    let triage = configured("");
    let verdict = triage.judge(
        "",
        &Evidence {
            code: "sk-0000aaaa1111bbbb",
            fingerprint: "a@example.com",
            ..said("")
        },
    );
    assert_eq!(
        (&*verdict.code, &*verdict.fingerprint),
        ("[REDACTED:API_KEY]", "[redacted:email]")
    );
}

#[test]
fn a_log_keeps_ten_lines_around_its_error() {
    let line = |n| {
        if n == 20 {
            "error: connection refused".into()
        } else {
            format!("step {n}")
        }
    };
    let mut sample = Failure {
        log: (0..50).map(line).collect::<Vec<_>>().join("\n"),
        ..Failure::default()
    };
    configured("").sanitize(&mut sample);
    let lines: Vec<_> = sample.log.lines().collect();
    assert_eq!(
        (lines.len(), lines[0], lines[5], lines[9]),
        (10, "… step 15", &*line(20), "step 24 …")
    );
}

fn filled(mut text: impl FnMut() -> String) -> Failure {
    let action = |text: String| Action {
        url: format!("https://example.com/{}", crate::model::text::prefix(&text, 200)),
        label: text.clone(),
        id: text.clone(),
        shortcut: text,
        ..Action::default()
    };
    Failure {
        title: text(),
        message: text(),
        user_message: text(),
        detail: text(),
        log: (0..12).map(|_| text() + "\n").collect(),
        error_type: text(),
        fingerprint: text(),
        trace_id: text(),
        dependency: text(),
        environment: text(),
        correlation_id: text(),
        attributes: (0..34).map(|n| (format!("{n} {}", text()), text())).collect(),
        actions: (0..9).map(|_| action(text())).collect(),
        wasted: (0..9).map(|n| (format!("{n} {}", text()), 1.0)).collect(),
        parts: Some(Parts {
            names: (0..6).map(|_| text()).collect(),
            ..Parts::default()
        }),
        work: Some(Work {
            stage: text(),
            goal: text(),
            issue: text(),
            iteration: 1,
        }),
        fallback: Some(Fallback {
            component: text(),
            name: text(),
        }),
        ..Failure::default()
    }
}

#[test]
fn a_sample_is_bounded_and_has_no_secret_in_any_field() {
    let triage = configured("");
    let mut sample = filled(|| "x".repeat(5000));
    triage.sanitize(&mut sample);
    assert!(sample.encoded_len() <= 12 * 1024 + 512, "{}", sample.encoded_len());
    assert_eq!(
        (sample.attributes.len(), sample.actions.len(), sample.wasted.len()),
        (32, 8, 8)
    );

    let mut sample = filled(|| "password=hunter2".into());
    sample.attributes = [
        ("X-Api-Key".into(), "hunter2".into()),
        ("a".into(), "pwd=hunter2".into()),
    ]
    .into();
    sample.actions[0].url = "javascript:alert(1)".into();
    triage.sanitize(&mut sample);
    assert!(!format!("{sample:?}").contains("hunter2") && sample.actions[0].url.is_empty());
}

#[test]
fn the_place_of_a_failure_an_outcome_or_calls_carries_no_secret() {
    let triage = configured("");
    let dependency = || "amqps://hunter2@mq.example.com/orders?key=hunter2".to_owned();
    let secret = || "password=hunter2".to_owned();
    for kind in [
        record::Kind::Failure(Failure {
            dependency: dependency(),
            environment: secret(),
            ..Failure::default()
        }),
        record::Kind::Outcome(Outcome {
            dependency: dependency(),
            environment: secret(),
            fingerprint: secret(),
            ..Outcome::default()
        }),
        record::Kind::Calls(Calls {
            dependency: dependency(),
            environment: secret(),
            instance: secret(),
            ..Calls::default()
        }),
    ] {
        let mut record = Record {
            kind: Some(kind),
            ..Record::default()
        };
        triage.redact_record(&mut record);
        let shown = format!("{record:?}");
        assert!(
            !shown.contains("hunter2") && shown.contains("\"mq.example.com:5671\""),
            "{shown}"
        );
    }
}

#[test]
fn sanitizing_twice_changes_nothing_and_redacting_first_changes_no_verdict() {
    let triage = configured("");
    let texts = SECRETS.iter().map(|(_, text)| *text).chain(HARMLESS.iter().copied());
    let mut pieces: Vec<_> = texts.flat_map(|text| text.split_inclusive([' ', '«', '»'])).collect();
    pieces.extend([
        "\n",
        "\r",
        "\x1b[",
        "\\",
        "é",
        "'",
        "\"",
        "[",
        "“",
        "…",
        "HTTP 401 ",
        "timed out",
        "\\u00e9",
        ".",
        "/",
    ]);
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text = || {
            let length = if rng.u8(..12) == 0 { 300 } else { 12 };
            (0..rng.usize(..length))
                .map(|_| pieces[rng.usize(..pieces.len())].replace(['«', '»'], ""))
                .collect()
        };
        let raw = filled(&mut text);
        let mut record = Record {
            kind: Some(record::Kind::Failure(raw.clone())),
            ..Record::default()
        };
        triage.redact_record(&mut record);
        let Some(record::Kind::Failure(mut sample)) = record.kind else {
            unreachable!()
        };
        assert_eq!(sample.correlation_id, raw.correlation_id);
        assert_eq!(
            triage.judge("", &Evidence::of(&sample)).code,
            triage.judge("", &Evidence::of(&raw)).code,
            "seed {seed}"
        );
        assert_eq!(
            triage.fingerprint(&Evidence::of(&sample)),
            triage.fingerprint(&Evidence::of(&raw)),
            "seed {seed}"
        );

        triage.sanitize(&mut sample);
        let once = format!("{sample:#?}");
        triage.sanitize(&mut sample);
        for (first, second) in once.lines().zip(format!("{sample:#?}").lines()) {
            assert_eq!(first, second, "seed {seed}");
        }
    }
}
