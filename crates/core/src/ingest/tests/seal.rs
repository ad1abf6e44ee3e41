//! Records that the first release would misread are hidden from it, and read as they are by this one.

use faultgate_proto::v1::{Outcome, OutcomeKind};
use serde_json::json;

use super::*;
use crate::{
    ingest::{self, RECORD_BYTES_MAX, ServiceFrom, TooLarge, schema::RECORD_SEALED, wire},
    triage::{Triage, TriageSettings},
};

pub(super) fn triage() -> Triage {
    Triage::new(&TriageSettings::default()).unwrap()
}

fn read(encoded: &[u8]) -> Vec<Record> {
    ingest::records_among(&[encoded], ServiceFrom::Sender).unwrap()
}

/// What a reader sees that does not know of seals.
fn visible(encoded: &[u8]) -> Record {
    Record::decode(encoded).unwrap()
}

#[test]
fn only_what_the_first_release_would_misread_is_sealed() {
    let triage = triage();
    for payload in [
        r#"{"outcome":{"kind":"recovered","dependency":"db"}}"#,
        r#"{"outcome":{"kind":"closed","environment":"staging"}}"#,
        r#"{"outcome":{"kind":"gave_up","scope":"acme","fingerprint":"f"}}"#,
        r#"{"outcome":{"kind":"fell_back"}}"#,
        r#"{"calls":{"dependency":"db","ok":1,"failed":0,"instance":[]}}"#,
    ] {
        let records = sniffed(payload);
        let sealed = ingest::prepare(records[0].clone(), &triage).unwrap();
        assert_eq!(read(&sealed), records, "{payload}");

        let cover = visible(&sealed);
        let Some(Kind::Outcome(outcome)) = &cover.kind else {
            panic!("{payload} is not sealed")
        };
        assert_eq!(
            (outcome.kind(), cover.flaw()),
            (OutcomeKind::Reconnected, Flaw::Unspecified)
        );
        assert_eq!(outcome.correlation_ids.len(), 1);
    }
    for payload in [
        r#"{"outcome":{"kind":"recovered","code":"DOWN"}}"#,
        r#"{"code":"DOWN","dependency":"db","environment":"staging"}"#,
    ] {
        let record = sniffed(payload).remove(0);
        assert_eq!(
            ingest::prepare(record.clone(), &triage).unwrap(),
            record.encode_to_vec()
        );
    }
}

#[test]
fn only_one_seal_is_opened_and_what_is_in_it_is_checked() {
    let around = |inner: &[u8]| {
        let mut outer = saying("cover").encode_to_vec();
        wire::put_bytes(&mut outer, RECORD_SEALED, inner);
        outer
    };
    let once = around(&saying("real").encode_to_vec());
    assert_eq!(read(&once), [saying("real")]);
    assert_eq!(read(&around(&once)), [saying("cover")]);
    assert_eq!(flaws(&read(&around(b"\x0a\x7f"))), [Flaw::Malformed]);
    assert_eq!(flaws(&read(&around(b""))), [Flaw::Unrecognized]);
}

#[test]
fn a_seal_never_takes_a_record_over_the_limit() {
    let triage = triage();
    let with_note = |bytes: usize| Record {
        kind: Some(Kind::Outcome(Outcome {
            kind: OutcomeKind::FellBack.into(),
            note: ".".repeat(bytes),
            ..Outcome::default()
        })),
        flaw: 0,
    };
    let at_the_limit = with_note(RECORD_BYTES_MAX - 10);
    assert_eq!(at_the_limit.encoded_len(), RECORD_BYTES_MAX);
    assert_eq!(ingest::prepare(at_the_limit, &triage), Err(TooLarge::Record));
    let fitting = with_note(RECORD_BYTES_MAX - 100);
    assert_eq!(read(&ingest::prepare(fitting.clone(), &triage).unwrap()), [fitting]);
}

#[test]
fn no_secret_in_a_dependency_or_its_neighbours_reaches_the_input_stream() {
    let triage = triage();
    let url = "postgres://app:Kd83hF02mQp7@db:5432/shop";
    for payload in [
        json!({"code": "DOWN", "dependency": url, "environment": url}),
        json!({"code": "DOWN", "attributes": {"url.full": url, "deployment.environment": url}}),
        json!({"outcome": {"kind": "recovered", "dependency": url, "environment": url, "fingerprint": url}}),
        json!({"calls": {"dependency": url, "environment": url, "instance": url, "ok": 1}}),
    ] {
        let prepared = ingest::prepare(sniffed(payload.to_string()).remove(0), &triage).unwrap();
        let stored = json!(read(&prepared)).to_string().to_lowercase();
        assert!(!stored.contains("kd83hf02mqp7"), "{stored}");
        assert!(stored.contains(r#""dependency":"db:5432""#), "{stored}");
    }
}
