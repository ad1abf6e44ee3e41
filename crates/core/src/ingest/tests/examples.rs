use faultgate_proto::{Named, Timestamp, v1::Action};

use super::*;
use crate::ingest::{self, Item, PAYLOAD_BYTES_MAX, RECORD_BYTES_MAX, RECORDS_MAX, TooLarge, wire};

fn canonical(failure: &str) -> Vec<Record> {
    vec![record(serde_json::from_str(failure).unwrap())]
}

#[test]
fn unusable_input_is_one_readable_failure() {
    let cases: [(&[u8], Flaw); 12] = [
        (b"", Flaw::Empty),
        (b"null", Flaw::Empty),
        (b" {}\n", Flaw::Empty),
        (b"[]", Flaw::Empty),
        (br#"{"records":[]}"#, Flaw::Empty),
        (b"[object Object]", Flaw::Placeholder),
        (br#""[object Object]""#, Flaw::Placeholder),
        (br#"{"message":"[object Object]"}"#, Flaw::Placeholder),
        (b"\x93\x00\xfe\x11\x80", Flaw::Malformed),
        (br#"{"message":"cut"#, Flaw::Malformed),
        (br#"{"hello":1}"#, Flaw::Unrecognized),
        (br#"{"outcome":{"kind":"fine"}}"#, Flaw::Unrecognized),
    ];
    for (payload, flaw) in cases {
        for content_type in [None, JSON] {
            let records = ingest::records(payload, content_type).unwrap();
            let failure = only_failure(&records);
            assert_eq!(flaws(&records), [flaw], "{}", payload.escape_ascii());
            assert_eq!((&*failure.code, failure.retryable), ("UNKNOWN_INBOUND", Some(false)));
            assert_eq!(failure.fingerprint, flaw.name());
            assert!(failure.message.starts_with("A producer"));
        }
    }
}

#[test]
fn an_unusable_record_keeps_its_origin() {
    for json in [
        r#"{"service":"s","scope":"a"}"#,
        r#"{"service":"s","records":[{"outcome":{"scope":"a"}}]}"#,
    ] {
        let records = sniffed(json);
        assert_eq!(
            (&*only_failure(&records).service, &*only_failure(&records).scope),
            ("s", "a")
        );
    }
}

#[test]
fn lenient_values_equal_the_clean_form() {
    let time = r#""occurredAt":"2023-11-14T22:13:20.123Z""#;
    let cases = [
        (
            r#""Category":" Net Work ","severity":3"#,
            r#""category":"CATEGORY_NETWORK","severity":"SEVERITY_HIGH""#,
        ),
        (
            r#""http_status":"503","retryable":"False""#,
            r#""httpStatus":503,"retryable":false"#,
        ),
        (r#""occurred_at":1700000000.123"#, time),
        (r#""occurred_at":"1700000000123""#, time),
        (r#""occurred_at":"2023-11-15 00:13:20.123+02:00""#, time),
        (
            r#""retry":{"after":"500ms","max_attempts":3.0}"#,
            r#""retry":{"after":"0.5s","maxAttempts":3}"#,
        ),
        (r#""retry":"{\"after\":\"1m 30s\"}""#, r#""retry":{"after":"90s"}"#),
        (
            r#""sessionId":7,"title":null,"severity":"","quota":[1e999]"#,
            r#""scope":"7""#,
        ),
        (r#""scope":"a","sessionId":"b""#, r#""scope":"a""#),
        (
            r#""attributes":{"n":1,"o":{"a":[]},"x":null}"#,
            r#""attributes":{"n":"1","o":"{\"a\":[]}"}"#,
        ),
        (
            r#""actions":["retry"],"log":["a","b"]"#,
            r#""actions":[{"kind":"ACTION_KIND_RETRY"}],"log":"a\nb""#,
        ),
        (
            r#""status":429,"type":"error","error":{"type":"busy"}"#,
            r#""httpStatus":429,"errorType":"busy""#,
        ),
        (r#""message":"cut \ud83d""#, r#""message":"cut \ufffd\ufffd\ufffd""#),
    ];
    for (lenient, clean) in cases {
        assert_eq!(
            sniffed(format!(r#"{{"code":"X",{lenient}}}"#)),
            canonical(&format!(r#"{{"code":"X",{clean}}}"#))
        );
    }
}

#[test]
fn every_shape_gives_the_same_failure() {
    for payload in [
        "boom\r\n",
        r#""boom""#,
        r#"["boom"]"#,
        r#"{"error":"boom"}"#,
        r#"{"error":{"message":"boom"}}"#,
        r#"{"failure":"boom"}"#,
        r#""{\"message\":\"boom\"}""#,
        r#"{"records":[{"failure":{"message":"boom"}}]}"#,
    ] {
        assert_eq!(sniffed(payload), [saying("boom")], "{payload}");
    }
}

#[test]
fn text_that_starts_like_json_or_protobuf_is_text() {
    for text in [
        "[ERROR] boom",
        "[2030-01-01] boom",
        r#""x" is not defined"#,
        "{'a': 1}",
        "50000",
        "hi",
        "\nboom",
    ] {
        assert_eq!(sniffed(text), [saying(text.trim())]);
    }
    assert_eq!(
        ingest::records(br#"{"code":"X"}"#, TEXT).unwrap(),
        [saying(r#"{"code":"X"}"#)]
    );
}

#[test]
fn a_batch_that_starts_like_json_is_protobuf() {
    let records = [saying(&"x".repeat(119))];
    assert!(encoded(&records).starts_with(b"\n{"));
    assert_eq!(sniffed(encoded(&records)), records);
    for length in 90..130 {
        let message = "x".repeat(length);
        assert_eq!(
            sniffed(format!("\n{{\n  \"message\": \"{message}\"\n}}")),
            [saying(&message)]
        );
    }
}

#[test]
fn a_bad_record_does_not_cost_its_neighbours() {
    let clean = Flaw::Unspecified;
    assert_eq!(
        flaws(&sniffed("{\"code\":\"A\"}\n{\"code\":\n{\"code\":\"B\"}")),
        [clean, Flaw::Malformed, clean]
    );
    assert_eq!(
        flaws(&sniffed(r#"[{"code":"A"},null,7]"#)),
        [clean, Flaw::Empty, Flaw::Unrecognized]
    );
    let batch = encoded(&[Record::default(), saying("one"), saying("two")]);
    assert_eq!(
        flaws(&sniffed(&batch[..batch.len() - 1])),
        [Flaw::Empty, clean, Flaw::Malformed]
    );
}

#[test]
fn a_wrong_json_value_costs_only_its_field() {
    for wrong in [
        r#""severity":"odd""#,
        r#""httpStatus":-1"#,
        r#""title":{}"#,
        r#""occurredAt":1e999"#,
        r#""retry":3"#,
    ] {
        let records = sniffed(format!(r#"{{"message":"boom",{wrong}}}"#));
        assert_eq!(
            records,
            [Record {
                flaw: Flaw::InvalidField.into(),
                ..saying("boom")
            }],
            "{wrong}"
        );
    }
}

#[test]
fn a_wrong_protobuf_field_costs_only_itself() {
    let mut raw = Failure {
        category: 99,
        occurred_at: Some(Timestamp {
            seconds: i64::MAX,
            nanos: 0,
        }),
        actions: vec![Action {
            kind: 99,
            label: "Go".into(),
            ..Action::default()
        }],
        ..Failure::default()
    }
    .encode_to_vec();
    wire::put_bytes(&mut raw, 8, b"caf\xe9");
    wire::put_varint(&mut raw, 4, 1);
    let (mut inner, mut batch) = (Vec::new(), Vec::new());
    wire::put_bytes(&mut inner, 1, &raw);
    wire::put_bytes(&mut batch, 1, &inner);
    let records = sniffed(batch);
    assert_eq!(flaws(&records), [Flaw::InvalidField]);
    assert_eq!(
        only_failure(&records),
        only_failure(&canonical(r#"{"message":"caf\ufffd","actions":[{"label":"Go"}]}"#))
    );
    assert_eq!(only_failure(&records), &ingest::failure(&raw));
}

#[test]
fn a_payload_over_a_limit_is_refused_whole() {
    let long = "x".repeat(RECORD_BYTES_MAX);
    let cases = [
        (vec![b'x'; PAYLOAD_BYTES_MAX + 1], TooLarge::Payload),
        (encoded(&vec![saying("x"); RECORDS_MAX + 1]), TooLarge::Records),
        ("{}\n".repeat(RECORDS_MAX + 1).into(), TooLarge::Records),
        (encoded(&[saying("x"), saying(&long)]), TooLarge::Record),
        (format!(r#"{{"message":"{long}"}}"#).into(), TooLarge::Record),
        ("[".repeat(100_000).into(), TooLarge::Nesting),
        (
            format!(r#"{{"code":"X","a":{}{}}}"#, "[".repeat(64), "]".repeat(64)).into(),
            TooLarge::Nesting,
        ),
    ];
    for (payload, limit) in cases {
        assert_eq!(ingest::records(&payload, None), Err(limit));
        let mut seen = Vec::new();
        ingest::scan(&payload, None, |item, flaw| {
            seen.push((matches!(item, Item::Failure(_)), flaw))
        });
        assert_eq!(seen, [(true, Flaw::TooLarge)]);
    }
    assert_eq!(sniffed("{}\n".repeat(RECORDS_MAX)).len(), RECORDS_MAX);
}
