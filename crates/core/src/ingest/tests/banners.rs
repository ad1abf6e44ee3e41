//! JSON as programs really print it: among other text, and with Python's numbers.

use super::*;
use crate::ingest;

const RECORD: &str = r#"{"scope":"acme","message":"You exceeded your current quota"}"#;

#[test]
fn records_after_a_banner_are_read_and_the_banner_is_one_flaw() {
    let lines = format!("{RECORD}\n").repeat(100);
    let array = format!("[\n  {}\n]\n", [RECORD; 100].join(",\n  "));
    let surroundings = [
        ("\n> shop@1.0.0 start\n> node server.js\n\n", ""),
        ("# exported today\n", ""),
        ("// errors\r\n", ""),
        ("```json\n", "```\n"),
        ("Here are the records:\n\n```\n", "```"),
        ("[nodemon] 3.0.1\n[nodemon] starting\nListening on 3000\n", ""),
    ];
    for (before, after) in surroundings {
        for body in [&lines, &array] {
            for content_type in [None, JSON, Some("application/x-www-form-urlencoded")] {
                let records = ingest::records(format!("{before}{body}{after}").as_bytes(), content_type).unwrap();
                assert_eq!(records[1..], sniffed(&lines), "{before}");
                assert_eq!(records[0].flaw(), Flaw::Malformed);
                assert_eq!(only_failure(&records[..1]).code, "UNKNOWN_INBOUND");
                assert_eq!(only_failure(&records[..1]).detail, before.trim());
            }
        }
    }
    assert_eq!(
        flaws(&sniffed(format!("```json\n{RECORD}\n```"))),
        [Flaw::Malformed, Flaw::Unspecified]
    );
}

#[test]
fn a_broken_line_after_a_banner_costs_only_itself() {
    let records = sniffed(format!("```\n{RECORD}\n{{\"code\":\n{RECORD}\n{RECORD}\n{RECORD}\n```"));
    let [bad, good] = [Flaw::Malformed, Flaw::Unspecified];
    assert_eq!(flaws(&records), [bad, good, bad, good, good, good]);
}

#[test]
fn an_error_that_quotes_json_stays_one_failure() {
    for text in [
        "Error: 429 from the provider\n{\"error\":{\"message\":\"slow down\"}}",
        "Request failed:\n{\n  \"code\": \"X\"\n}\n    at call (/app/a.js:1:2)",
        "HTTP 400\n[{\"message\":\"one\"},{\"message\":\"two\"}]",
        "Sent:\n{\"message\":\"hi\"}\nGot:\n{\"error\":\"no\"}",
    ] {
        assert_eq!(sniffed(text), [saying(text)]);
    }
    let declared = format!("# banner\n{RECORD}\n{RECORD}");
    assert_eq!(ingest::records(declared.as_bytes(), TEXT).unwrap(), [saying(&declared)]);
}

#[test]
fn a_number_that_is_not_finite_costs_only_its_field() {
    for word in ["NaN", "Infinity", "-Infinity"] {
        let wrong = format!(r#"{{"message": "a \": {word}, b", "http_status": {word}, "wasted": {{"usd": {word}}}}}"#);
        let kept = Record {
            flaw: Flaw::InvalidField.into(),
            ..saying(&format!("a \": {word}, b"))
        };
        for payload in [
            format!(r#"[{wrong}, {{"message": "next"}}]"#),
            format!("{wrong}\n{{\"message\": \"next\"}}"),
        ] {
            assert_eq!(sniffed(payload), [kept.clone(), saying("next")]);
        }
        let records = sniffed(format!(
            r#"{{"code": "X", "attributes": {{"loss": {word}, "all": [1, {word}]}}}}"#
        ));
        let attributes = &only_failure(&records).attributes;
        assert_eq!(
            [&attributes["loss"], &attributes["all"]],
            [word, &format!("[1, {word}]")]
        );
    }
}

#[test]
fn the_lane_of_such_a_batch_can_still_be_read() {
    let batch = r#"{"lane": "eu", "records": [{"code": "X", "http_status": NaN}]}"#;
    for payload in [batch.to_owned(), format!("```json\n{batch}\n```\n")] {
        let text = ingest::json_text(payload.as_bytes(), None).unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap()["lane"], "eu");
    }
}
