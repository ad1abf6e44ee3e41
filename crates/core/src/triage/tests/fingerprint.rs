use super::{configured, said};
use crate::triage::Evidence;

/// The texts of a group are one error, and no two groups are.
const GROUPS: &[&[&str]] = &[
    &[
        "order 17 of 2026-01-02T03:04:05Z took 5 ms",
        "order a81f-22 of Mon Jan 5 10:00:00 UTC 2026 took 1.2 seconds",
    ],
    &[
        "cannot sync /var/a.txt to 10.0.0.1:80",
        "cannot sync C:\\new\\b.txt to db.example.com:5432",
    ],
    &["cannot send /var/a.txt to 10.0.0.1:80"],
    &[
        "no plan named 'gold' for user alice",
        "no plan named \"Big Team Plan\" for user bob@example.com",
    ],
    &["skipped shards 1, 2, 3 mode=fast", "skipped shards 9 mode=slow"],
    &["user alice is locked"],
    &["user alice is unknown"],
    &["child ended with signal 9"],
    &["child ended with signal 11"],
    &[
        r#"{"msg":"ledger is off","who":"ann","n":1}"#,
        r#"{"msg":"ledger is off","who":"bo","n":22}"#,
    ],
    &[r#"{"msg":"ledger is closed","who":"ann","n":1}"#],
    &[
        "TypeError: bad 1\n    at load (/a/app.js:1:2)\n    at main (/a/app.js:9:1)",
        "TypeError: bad 2\n    at load (/b/app.js:7:5)\n    at other (/b/x.js:3:1)",
    ],
    &["TypeError: bad 1\n    at save (/a/app.js:1:2)"],
    &["RangeError: bad 1\n    at load (/a/app.js:1:2)"],
    &[
        "Traceback (most recent call last):\n  File \"/a/m.py\", line 1, in a\n    b()\n  File \"/a/n.py\", line 2, in b\n    x[k]\nKeyError: 'p'",
        "Traceback (most recent call last):\n  File \"/c/n.py\", line 8, in b\n    y[k]\nKeyError: 'q'",
    ],
    &["Traceback (most recent call last):\n  File \"/c/n.py\", line 8, in c\n    y[k]\nKeyError: 'q'"],
    &[
        "thread 'a' panicked at src/x.rs:1:2:\nboom",
        "thread 'b' panicked at src/x.rs:8:9:\nboom",
    ],
    &["thread 'a' panicked at src/y.rs:1:2:\nboom"],
    &[
        "panic: boom\n\ngoroutine 1 [running]:\nmain.run(0xc01)\n\t/a/m.go:3 +0x1",
        "panic: boom\n\ngoroutine 7 [running]:\nmain.run(0xd)\n\t/b/m.go:9 +0x2",
    ],
    &[
        "/a/t.rb:1:in `load': boom (RuntimeError)",
        "/b/t.rb:5:in `load': boom (RuntimeError)",
    ],
    &["/a/t.rb:1:in `save': boom (RuntimeError)"],
    &["bounced (kWqZrTTbnXaLpd)", "bounced (HHsoVbeKQmzuRAyc)"],
    &["bounced (MailboxIsOverQuota)"],
    &["bounced (XMLHttpRequest)"],
];

#[test]
fn values_do_not_split_and_errors_do_not_merge() {
    let triage = configured("");
    let mut seen = std::collections::HashSet::new();
    for group in GROUPS {
        let first = triage.fingerprint(&said(group[0]));
        for text in *group {
            assert_eq!(triage.fingerprint(&said(text)), first, "{text}");
        }
        assert!(seen.insert(first), "{}", group[0]);
    }
}

#[test]
fn fingerprints_are_the_same_in_every_release() {
    let triage = configured("");
    let pinned = [GROUPS[0][0], GROUPS[11][0]].map(|text| triage.fingerprint(&said(text)));
    assert_eq!(pinned, ["d63764e8dc29d235", "f53d6b996e9d22aa"]);
}

#[test]
fn an_accent_is_the_same_however_it_is_encoded() {
    let triage = configured("");
    let of = |evidence: Evidence<'_>| triage.judge("", &evidence).fingerprint.into_owned();
    let composed = of(said("op\u{e9}ration \u{d55c} annul\u{e9}e"));
    assert_eq!(
        of(said("ope\u{301}ration \u{1112}\u{1161}\u{11ab} annule\u{301}e")),
        composed
    );
    assert_eq!(of(said(r"ope\u0301ration \ud55c annule\u0301e")), composed);
    assert_ne!(of(said("operation \u{d55c} annulee")), composed);

    let typed = |error_type| {
        of(Evidence {
            error_type,
            ..said("odd")
        })
    };
    assert_eq!(typed("E\u{301}chec"), typed("\u{c9}chec"));
    assert_eq!(
        of(Evidence {
            fingerprint: "cafe\u{301}",
            ..said("odd")
        }),
        "caf\u{e9}"
    );
}

#[test]
fn only_a_code_that_says_little_gets_one() {
    let triage = configured("");
    let has_one = |text| !triage.judge("", &said(text)).fingerprint.is_empty();
    assert!(has_one("odd") && has_one("TypeError: x is not a function") && !has_one("ECONNRESET"));
    assert_eq!(
        triage
            .judge(
                "",
                &Evidence {
                    fingerprint: "mine",
                    ..said("odd")
                }
            )
            .fingerprint,
        "mine"
    );
}
