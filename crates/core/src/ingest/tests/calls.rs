//! Calls end conditions, so they count only if they can be read whole.

use faultgate_proto::v1::Calls;

use super::{
    reach::{assert_flaw_names, from_protobuf, protobuf},
    *,
};
use crate::ingest::wire;

fn to_the_database(ok: u32, failed: u32) -> Calls {
    Calls {
        dependency: "db".into(),
        ok,
        failed,
        ..Calls::default()
    }
}

#[test]
fn calls_are_read_in_every_shape() {
    let calls = Calls {
        scope: "acme".into(),
        environment: "staging".into(),
        ..to_the_database(10_000_000, 0)
    };
    let expected = [Record {
        kind: Some(Kind::Calls(calls)),
        flaw: 0,
    }];
    for payload in [
        r#"{"calls":{"scope":"acme","environment":"staging","dependency":"db","ok":10000000}}"#,
        r#"{"Calls":{"scope":"acme","environment":"staging","dependency":"db","OK":"1e7","failed":0.0,"zone":"a"}}"#,
        r#"{"scope":"acme","environment":"staging","dependency":"db","calls":{"ok":10000000},"level":"info"}"#,
        r#"{"scope":"acme","records":[{"failure":null,"calls":{"environment":"staging","dependency":"db","ok":1e7}}]}"#,
    ] {
        assert_eq!(sniffed(payload), expected, "{payload}");
    }
}

#[test]
fn a_count_that_cannot_be_believed_is_a_flaw_that_names_it() {
    for (field, other) in [("ok", "failed"), ("failed", "ok")] {
        for count in [
            "10000001",
            "1e30",
            "-1",
            "0.5",
            "NaN",
            "true",
            "null",
            "[1]",
            r#""many""#,
            r#""""#,
        ] {
            let payload = format!(r#"{{"calls":{{"dependency":"db","{other}":3,"{field}":{count}}}}}"#);
            assert_flaw_names(&sniffed(payload), &format!("`{field}`"));
        }
    }
    for (number, name) in [(6, "`ok`"), (7, "`failed`")] {
        for count in [10_000_001, 1 << 32, u64::MAX] {
            let batch = protobuf(5, &to_the_database(1, 1), |body| wire::put_varint(body, number, count));
            assert_flaw_names(&from_protobuf(batch), name);
        }
    }
    assert_flaw_names(
        &sniffed(r#"{"calls":{"dependency":"db","ok":3,"errors":90}}"#),
        "`errors`",
    );
}

#[test]
fn calls_that_do_not_say_readably_what_they_are_for_are_a_flaw() {
    let cases = [
        (r#""scope":"acme""#, "`dependency`"),
        (r#""dependency":"""#, "`dependency`"),
        (r#""dependency":" ""#, "`dependency`"),
        (r#""dependency":{"host":"db"}"#, "`dependency`"),
        (r#""dependency":"db","scope":["acme"]"#, "`scope`"),
        (r#""dependency":"db","environment":{}"#, "`environment`"),
    ];
    for (members, words) in cases {
        assert_flaw_names(
            &sniffed(format!(r#"{{"calls":{{"ok":1,"failed":0,{members}}}}}"#)),
            words,
        );
    }
    for (number, name) in [(2, "`scope`"), (3, "`environment`"), (4, "`dependency`")] {
        let batch = protobuf(5, &to_the_database(1, 0), |body| {
            wire::put_bytes(body, number, b"caf\xe9")
        });
        assert_flaw_names(&from_protobuf(batch), name);
    }
}

#[test]
fn a_failure_with_a_field_named_calls_stays_the_same_failure() {
    for account in [
        r#""message":"boom""#,
        r#""msg":"boom""#,
        r#""title":"Boom""#,
        r#""statusCode":503"#,
    ] {
        let alone = sniffed(format!("{{{account}}}"));
        assert_eq!(flaws(&alone), [Flaw::Unspecified]);
        for calls in ["3", r#"{"dependency":"db","ok":1}"#, r#"[{"scope":"read"}]"#] {
            assert_eq!(
                sniffed(format!(r#"{{{account},"calls":{calls}}}"#)),
                alone,
                "{account} {calls}"
            );
        }
    }
}
