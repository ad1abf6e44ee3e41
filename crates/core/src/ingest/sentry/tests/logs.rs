//! Error logs, alone and beside an event for the same line.

use faultgate_proto::v1::{Failure, Severity, record::Kind};
use serde_json::{Value, json};

use super::{TRIAGE, envelope};
use crate::ingest::sentry::{Envelope, Twins, read};

fn batch(lines: Value) -> Envelope {
    let body = format!("{{}}\n{{\"type\":\"log\"}}\n{}", json!({"items": lines}));
    read(body.as_bytes(), &TRIAGE).unwrap()
}

fn failures(envelope: Envelope) -> Vec<Failure> {
    let failure = |kind| match kind {
        Some(Kind::Failure(failure)) => failure,
        other => panic!("{other:?}"),
    };
    envelope.logs.into_iter().map(|log| failure(log.kind)).collect()
}

#[test]
fn errors_are_taken_grouped_by_template_and_their_own_host_is_no_dependency() {
    let text = |value| json!({"value": value, "type": "string"});
    let attributes = json!({
        "sentry.message.template": text("shelf {name} is odd"),
        "sentry.environment": text("staging"),
        "server.address": text("web-1"),
        "faultgate.scope": text("acme"),
    });
    let line = |level, body| json!({"level": level, "body": body, "attributes": attributes});
    let envelope = batch(json!([
        line("warn", "shelf ash is odd"),
        line("error", "shelf oak is odd"),
        line("fatal", "shelf elm is odd"),
    ]));
    assert_eq!(envelope.ignored, 1);
    let [error, fatal] = failures(envelope).try_into().unwrap();
    assert_eq!(
        [error.message, error.environment, error.scope, error.dependency],
        ["shelf oak is odd", "staging", "acme", ""]
    );
    assert_eq!(error.attributes, [("server_name".into(), "web-1".into())].into());
    assert_eq!(fatal.severity(), Severity::Critical);
    assert!(!error.fingerprint.is_empty() && error.fingerprint == fatal.fingerprint);
}

#[test]
fn an_event_and_a_log_of_one_line_count_once_in_either_order() {
    let event = || {
        envelope(&json!({
            "timestamp": 100.9, "contexts": {"trace": {"trace_id": "ab"}}, "logentry": {"message": "sync failed"},
            "exception": [{"type": "KeyError", "value": "'sku'"}],
        }))
    };
    let line = |body, trace, time| json!({"level": "error", "body": body, "trace_id": trace, "timestamp": time});
    let same = line("sync failed", "ab", 101);

    let mut twins = Twins::default();
    assert_eq!(twins.remove_from(&mut event(), "shop", 0), 0);
    assert_eq!(twins.remove_from(&mut event(), "shop", 0), 0);
    let others = json!([
        line("other words", "ab", 101),
        line("sync failed", "cd", 101),
        line("sync failed", "ab", 120),
    ]);
    assert_eq!(twins.remove_from(&mut batch(others), "shop", 1), 0);
    assert_eq!(twins.remove_from(&mut batch(json!([same])), "bank", 1), 0);
    let mut thrice = batch(json!([same, same, same]));
    assert_eq!(
        (twins.remove_from(&mut thrice, "shop", 5000), thrice.logs.len()),
        (2, 1)
    );

    let mut late = event();
    assert_eq!((twins.remove_from(&mut late, "shop", 5001), late.record), (1, None));
    assert_eq!(twins.remove_from(&mut event(), "bank", 31_000), 0);
    let as_json = line(r#"oops {"message":"'sku'","name":"KeyError"}"#, "ab", 101);
    assert_eq!(twins.remove_from(&mut batch(json!([as_json])), "bank", 31_000), 1);
}
