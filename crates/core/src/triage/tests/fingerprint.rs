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
        "Traceback (most recent call last):\n  File \"/c/n.py\", line 8, in b\n    y[k]\nKeyError: 'p'",
    ],
    &["Traceback (most recent call last):\n  File \"/c/n.py\", line 8, in b\n    y[k]\nKeyError: 'q'"],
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
    &["bounced (isAnOwnerOfIt)"],
    &["bounced (getXMLHttpRequestID)"],
    &["bounced (toISOString)"],
    &["bounced (facade)"],
    &["bounced (over-https)"],
    &["lost 7", "lost worker-xkqzp", "lost fcadbe", "lost cus_NffrFeUfNVHibq"],
    &["KeyError: 17", "KeyError: 'user-4711'", "KeyError: 'ann@example.com'"],
    &["table \"visits_20260101\" is odd", "table \"visits_20260102\" is odd"],
    &["ORA-00001: unique constraint (HR.SYS_C0012345) violated"],
    &["ORA-00001: unique constraint (HR.SYS_C0012346) violated"],
    &["(1213, 'Deadlock found')"],
    &["(1205, 'Lock wait timeout exceeded')"],
    &["ValidationError: ['Enter a valid date.']"],
    &["ValidationError: ['This field is required.']"],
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

fn notations() -> impl Iterator<Item = String> {
    let lines = include_str!("notations.txt").lines().skip(1);
    lines.map(|line| line.replace("\\n", "\n"))
}

#[test]
fn a_name_is_part_of_the_shape_and_a_value_is_not() {
    let triage = configured("");
    let is_wrong = |notation: &String| {
        let of = |name, value| triage.fingerprint(&said(&notation.replace("<N>", name).replace("<V>", value)));
        let names = ["email", "price", "createdAt", "order_ref"].map(|name| of(name, "alice"));
        let merges = (1..names.len()).any(|at| names[..at].contains(&names[at]));
        merges
            || ["bob", "Big Team", "17"]
                .iter()
                .any(|value| of("email", value) != names[0])
    };
    assert_eq!(notations().filter(is_wrong).collect::<Vec<_>>(), [""; 0]);

    let of_key = |message| {
        triage.fingerprint(&Evidence {
            error_type: "KeyError",
            ..said(message)
        })
    };
    assert_ne!(of_key("'price'"), of_key("'email'"));
    assert_eq!(of_key("'order-17'"), of_key("'order-2041'"));
}

#[test]
fn random_ids_seldom_split_an_error() {
    const BASE_62: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let triage = configured("");
    let of = |id: &str| triage.fingerprint(&said(&format!("bounced ({id})")));
    let mut rng = fastrand::Rng::with_seed(1);
    for (prefix, alphabet, length, strays_max) in [
        ("", &*format!("{BASE_62}-_"), 21, 1),
        ("", BASE_62, 16, 1),
        ("cus_", BASE_62, 14, 3),
        ("", BASE_62, 8, 40),
        ("", &BASE_62[..36], 20, 2),
        ("worker-", "bcdfghjklmnpqrstvwxz2456789", 5, 0),
        ("", "abcdef", 7, 0),
    ] {
        let mut id = || -> String {
            (0..length)
                .filter_map(|_| rng.choice(alphabet.bytes()).map(char::from))
                .collect()
        };
        let usual = of("1");
        let strays = (0..1000).filter(|_| of(&format!("{prefix}{}", id())) != usual).count();
        assert!(strays <= strays_max, "{strays} of 1,000 with {length} of {alphabet}");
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
    let triage = configured("[[codes]]\ncode = 'CONFLICT'\nfingerprint = false");
    let may_split = |code| triage.judge("", &Evidence { code, ..said("odd") }).may_split;
    assert!(may_split("NOT_FOUND") && may_split("MINE") && !may_split("CONFLICT"));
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
