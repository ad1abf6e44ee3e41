mod grouping;
mod logs;

use std::sync::LazyLock;

use fastrand::Rng;
use faultgate_proto::v1::{Failure, Flaw, Severity, record::Kind};
use serde_json::{Value, json};

use super::*;
use crate::triage::{Evidence, TriageSettings};

static TRIAGE: LazyLock<Triage> = LazyLock::new(|| Triage::new(&TriageSettings::default()).unwrap());
const ID: &str = "9ec79c33ec9942ab8353589fcb2e04dc";

fn envelope(event: &Value) -> Envelope {
    read(format!("{{}}\n{{\"type\":\"event\"}}\n{event}").as_bytes(), &TRIAGE).unwrap()
}

fn failure(event: Value) -> Failure {
    let Some(Kind::Failure(failure)) = envelope(&event).record.unwrap().kind else {
        panic!("no failure")
    };
    failure
}

#[test]
fn a_device_that_is_out_of_memory_or_storage_is_not_critical() {
    let severity = |mut event: Value, kind: &str, value: &str| {
        event["level"] = "fatal".into();
        event["exception"] = json!([{"type": kind, "value": value}]);
        TRIAGE.judge("", &Evidence::of(&failure(event))).severity
    };
    for device in [
        json!({"platform": "cocoa"}),
        json!({"platform": "javascript", "sdk": {"name": "sentry.javascript.react"}}),
        json!({"platform": "java", "sdk": {"name": "sentry.java.android"}}),
        json!({"platform": "native", "contexts": {"os": {"name": "Android"}}}),
    ] {
        assert_eq!(severity(device.clone(), "OutOfMemoryError", ""), Severity::Medium);
        assert_eq!(
            severity(device.clone(), "IOException", "No space left on device"),
            Severity::Medium
        );
        assert_eq!(
            severity(device, "QuotaExceededError", "The quota has been exceeded."),
            Severity::Medium
        );
    }
    for server in [
        json!({"platform": "java", "contexts": {"os": {"name": "Linux"}}}),
        json!({"platform": "javascript", "sdk": {"name": "sentry.javascript.cloudflare"}}),
    ] {
        assert_eq!(severity(server, "OutOfMemoryError", ""), Severity::Critical);
    }
}

fn chained() -> Value {
    let frames = json!({"frames": [
        {"function": "main", "filename": "app.py", "lineno": 3},
        {"function": "charge", "abs_path": "/srv/bank.py", "lineno": 9},
    ]});
    json!({
        "event_id": ID,
        "timestamp": 1.5,
        "release": "shop@1.2",
        "contexts": {"trace": {"trace_id": "ab12"}},
        "logentry": {"message": "order %s failed", "formatted": "order 7 failed"},
        "tags": {"region": "eu", "faultgate.scope": "acme/chat7"},
        "fingerprint": ["{{ default }}"],
        "exception": {"values": [
            {"type": "ConnectionRefusedError", "value": "[Errno 111] Connection refused"},
            {"type": "CheckoutError", "value": "no luck", "stacktrace": frames},
        ]},
    })
}

#[test]
fn the_outermost_exception_names_the_failure_and_its_root_cause_decides_the_code() {
    let failure = failure(chained());
    let attributes = [("event_id", ID), ("region", "eu"), ("release", "shop@1.2")];
    let expected = Failure {
        scope: "acme/chat7".into(),
        error_type: "CheckoutError".into(),
        message: "no luck".into(),
        log: "order 7 failed".into(),
        detail: "CheckoutError: no luck\n    at charge (/srv/bank.py:9)\n    at main (app.py:3)\n\
            Caused by: ConnectionRefusedError: [Errno 111] Connection refused"
            .into(),
        trace_id: "ab12".into(),
        occurred_at: Some(faultgate_proto::Timestamp::from_millis(1500)),
        attributes: attributes.map(|(name, value)| (name.into(), value.into())).into(),
        ..Failure::default()
    };
    assert_eq!(failure, expected);
    assert_eq!(TRIAGE.judge("shop", &Evidence::of(&failure)).code, "CONNECTION_REFUSED");
}

#[test]
fn the_level_sets_the_severity_and_chatter_is_ignored() {
    let of = |level: &str| {
        let failure = failure(json!({"level": level, "exception": [{"type": "Oops"}]}));
        (failure.severity(), failure.warning)
    };
    let expected = [
        (Severity::Critical, false),
        (Severity::Unspecified, false),
        (Severity::Unspecified, true),
    ];
    assert_eq!(["fatal", "error", "warning"].map(of), expected);
    assert_eq!(of("info"), (Severity::Low, true));
    let synthetic = json!({"level": "info", "message": "hello", "exception": {"values": [{"value": "hello"}]}});
    assert_eq!(
        envelope(&synthetic),
        Envelope {
            ignored: 1,
            ..Envelope::default()
        }
    );
    assert_eq!(failure(json!({"message": "disk full"})).message, "disk full");
}

#[test]
fn a_fingerprint_groups_as_it_would_in_sentry() {
    let of = |message: &str, parts: Value| failure(json!({"message": message, "fingerprint": parts})).fingerprint;
    assert_eq!(of("one thing", json!(["bank", 7])), "bank/7");
    let refined = || json!(["{{default}}", "bank"]);
    assert_eq!(of("order 1 failed", refined()), of("order 2 failed", refined()));
    assert_ne!(of("order 1 failed", refined()), of("no such table", refined()));
    let long = "x".repeat(125);
    assert_ne!(
        text_of(of("", json!([long, "left1"]))),
        text_of(of("", json!([long, "left2"])))
    );

    fn text_of(fingerprint: String) -> String {
        crate::model::text::name(&fingerprint).into()
    }
}

#[test]
fn tags_set_fields_but_never_a_retry_and_a_wrong_one_is_a_flaw() {
    let tags = json!([
        ["faultgate.code", "unpaid"],
        ["faultgate.retryable", "False"],
        ["faultgate.warning", false]
    ]);
    let set = failure(json!({"level": "warning", "message": "m", "tags": tags}));
    assert_eq!(
        (&*set.code, set.retryable, set.warning, set.attributes.len()),
        ("unpaid", Some(false), false, 0)
    );
    for tags in [
        json!({"faultgate.severity": "dire"}),
        json!({"faultgate.retry": r#"{"attempt": 1}"#}),
    ] {
        let record = envelope(&json!({"message": "m", "tags": tags})).record.unwrap();
        let plain = Failure {
            message: "m".into(),
            ..Failure::default()
        };
        assert_eq!(
            (record.flaw(), record.kind),
            (Flaw::InvalidField, Some(Kind::Failure(plain)))
        );
    }
}

#[test]
fn broken_framing_is_refused_with_its_cause() {
    let event = "{\"type\":\"event\"}\n{}\n";
    for (body, cause) in [
        (String::new(), "first line"),
        ("{}\nevent".into(), "item's header"),
        ("{}\n{}\n{}".into(), "no type"),
        ("{}\n{\"type\":\"x\",\"length\":3}\nab".into(), "length"),
        ("{}\n{\"type\":\"x\",\"length\":1}\nab".into(), "length"),
        ("{}\n{\"type\":\"x\",\"length\":-1}\nab".into(), "length"),
        ("{}\n{\"type\":\"event\"}\n[]".into(), "its event"),
        (format!("{{}}\n{event}{event}"), "more than one"),
        (
            format!(
                "{{}}\n{{\"type\":\"event\"}}\n{}",
                json!({"message": "x".repeat(1 << 20)})
            ),
            "1 MiB",
        ),
    ] {
        let error = read(body.as_bytes(), &TRIAGE).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
    assert_eq!(read(b"{}", &TRIAGE), Ok(Envelope::default()));
}

/// A valid envelope with the event among other items, each framed in either way, and what it holds.
fn generate(rng: &mut Rng) -> (Vec<u8>, Envelope) {
    let mut expected = envelope(&chained());
    let mut items = vec![("event", chained().to_string().into_bytes())];
    for _ in 0..rng.usize(..5) {
        let quantity = rng.u32(..);
        let entries = ["error", "span"].map(|category| json!({"category": category, "quantity": quantity}));
        if rng.bool() {
            expected.unsent += u64::from(quantity);
            items.push((
                "client_report",
                json!({"discarded_events": entries}).to_string().into_bytes(),
            ));
        } else {
            expected.ignored += 1;
            let pieces: [&[u8]; 4] = [b"\n", b"{\"type\":\"event\"}", b"\xff\0", b"{}"];
            items.push((
                "attachment",
                (0..rng.usize(..6))
                    .flat_map(|_| pieces[rng.usize(..4)])
                    .copied()
                    .collect(),
            ));
        }
    }
    rng.shuffle(&mut items);
    let mut body = if rng.bool() {
        json!({"event_id": ID.to_uppercase()})
    } else {
        json!({})
    }
    .to_string()
    .into_bytes();
    for (kind, payload) in items {
        let length = (payload.contains(&b'\n') || rng.bool()).then_some(payload.len());
        body.extend(
            format!("\n{}\n", json!({"type": kind, "length": length}))
                .bytes()
                .chain(payload),
        );
    }
    body.extend(rng.bool().then_some(b'\n'));
    (body, expected)
}

#[test]
fn any_framing_of_any_items_reads_the_same() {
    for seed in 0..500 {
        let (body, expected) = generate(&mut Rng::with_seed(seed));
        assert_eq!(read(&body, &TRIAGE), Ok(expected), "seed {seed}");
    }
}

#[test]
fn a_damaged_envelope_is_refused_or_gives_a_record_that_the_engine_reads() {
    let (mut refused, mut records) = (0, 0);
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let (mut body, _) = generate(&mut rng);
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..body.len());
            match rng.u8(..8) {
                0 => body.truncate(at + 1),
                1 => body.insert(at, rng.u8(..)),
                _ => body[at] = *rng.choice(b"\n\"\\{}[]:,-09ex\xf0").unwrap(),
            }
        }
        match read(&body, &TRIAGE).map(|envelope| envelope.record) {
            Ok(Some(record)) => {
                let batch = faultgate_proto::v1::RecordBatch { records: vec![record] };
                let stored =
                    crate::ingest::records(&prost::Message::encode_to_vec(&batch), Some("application/protobuf"));
                let stored = stored.unwrap();
                // An event that has lost all its words is flawed like any empty failure.
                assert!(
                    stored == batch.records || stored[0].flaw() == Flaw::Empty,
                    "seed {seed}: {stored:?}"
                );
                records += 1;
            }
            Ok(None) => {}
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100 && records > 100, "{refused} refused, {records} read");
}

#[test]
fn the_event_names_the_environment_and_its_tags_the_dependency() {
    let target = |tags: Value| {
        let failure = failure(json!({"message": "boom", "environment": "production", "tags": tags}));
        [failure.dependency, failure.environment]
    };
    assert_eq!(
        target(json!({"server.address": "db", "server.port": 5432})),
        ["db:5432", "production"]
    );
    let own = json!({"faultgate.dependency": "stripe", "faultgate.environment": "canary", "peer.service": "pay"});
    assert_eq!(target(own), ["stripe", "canary"]);
    assert_eq!(target(json!({"faultgate.dependency": ["stripe"]})), ["", "production"]);
}

#[test]
fn trimming_changes_nothing_that_is_read_or_refused() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (mut body, _) = generate(&mut rng);
        if rng.bool() {
            body.remove(rng.usize(..body.len()));
        }
        let trimmed = trim(&body[..], usize::MAX).unwrap();
        assert_eq!(read(&trimmed, &TRIAGE), read(&body, &TRIAGE), "seed {seed}");
    }
}
