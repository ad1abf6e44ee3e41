//! What chains, templates, fingerprints and crash reports become.

use serde_json::{Value, json};

use super::{TRIAGE, failure};
use crate::triage::Evidence;

/// The code and the fingerprint.
fn group(event: Value) -> (String, String) {
    let failure = failure(event);
    let verdict = TRIAGE.judge("shop", &Evidence::of(&failure));
    (verdict.code.into(), verdict.fingerprint.into())
}

/// Takes each exception's type and value, the outermost last.
fn raised(chain: &[(&str, &str)]) -> Value {
    let values = chain.iter().map(|(kind, value)| json!({"type": kind, "value": value}));
    json!({"exception": {"values": values.collect::<Vec<_>>()}})
}

#[test]
fn causes_under_one_wrapper_are_kept_apart_but_one_outage_is_not_split() {
    let wrapped = |cause| group(raised(&[cause, ("RuntimeError", "sync stopped")]));
    assert_ne!(wrapped(("KeyError", "'sku'")), wrapped(("IndexError", "no row")));
    assert_eq!(wrapped(("IndexError", "no row 1")), wrapped(("IndexError", "no row 2")));
    assert_eq!(
        wrapped(("OSError", "Connection refused")),
        ("CONNECTION_REFUSED".into(), String::new())
    );
}

#[test]
fn a_group_is_known_by_its_members_in_any_order_and_number() {
    let (key, index) = (("KeyError", "'sku'"), ("IndexError", "no row"));
    let of = |members: &[(&str, &str)], said| raised(&[members, &[("ExceptionGroup", said)]].concat());
    let one = group(of(&[key], "1 sub-exception"));
    assert_eq!(one, group(of(&[key, key], "2 sub-exceptions")));
    assert_ne!(one, group(of(&[index], "1 sub-exception")));
    assert_ne!(one, group(of(&[key, index], "")));
    assert_eq!(group(of(&[key, index], "")), group(of(&[index, key, key], "")));
    let crowd = [&[key; 30][..], &[index]].concat();
    assert!(failure(of(&crowd, "")).detail.contains("IndexError: no row"));
}

#[test]
fn two_checks_that_refuse_a_request_are_two_groups() {
    let of = |function| {
        let stack = json!({"frames": [{"function": function}]});
        group(json!({"exception": [{"type": "ValidationError", "value": "no good", "stacktrace": stack}]}))
    };
    assert_eq!(of("check_age").0, "INVALID_REQUEST");
    assert_ne!(of("check_age"), of("check_name"));
}

#[test]
fn an_exception_that_says_nothing_takes_the_words_of_its_cause() {
    let chain = [("IOException", "no such shelf"), ("Wrapper", ""), ("Outer", " ")];
    let failure = failure(raised(&chain));
    assert_eq!([failure.error_type, failure.message], ["Outer", "no such shelf"]);
}

#[test]
fn params_are_filled_in_in_every_style() {
    for (template, params, line) in [
        ("%s: %r after %d", json!(["sync", "gone", 3]), "sync: gone after 3"),
        ("%.1f%% of %-5s", json!([99.44, null]), "99.4% of null"),
        ("%(who)s lost %(n)03d", json!({"n": 200, "who": "bo"}), "bo lost 200"),
        ("%2$s before %1$s", json!(["a", "b"]), "b before a"),
        ("got %s", json!({"a": 1}), r#"got {"a":1}"#),
        ("{} is 100% down: {}", json!(["db", [1]]), "db is 100% down: [1]"),
        ("{1} {{and}} {0:N2}", json!([1, 2]), "2 {and} 1"),
        ("{User} lost {@Cart}", json!(["bo", 7]), "bo lost 7"),
        ("{who} and {other}", json!({"who": "bo"}), "bo and {other}"),
        ("%s and %s", json!(["%s"]), "%s and %s"),
        ("{} at %s", json!(["noon"]), "{} at noon"),
        ("50%% of {}", json!([]), "50%% of {}"),
    ] {
        let event = json!({"logentry": {"message": template, "params": params}});
        assert_eq!(failure(event).message, line);
    }
    let echo = json!({"logentry": {"message": "{0}".repeat(10_000), "params": ["x".repeat(10_000)]}});
    assert!(failure(echo).message.len() < 2 << 20);
}

#[test]
fn one_template_is_one_group_unless_it_has_no_words() {
    let of = |template, value| group(json!({"logentry": {"message": template, "params": [value]}}));
    assert_eq!(of("shelf %s is odd", "oak"), of("shelf %s is odd", "elm"));
    assert_ne!(of("shelf %s is odd", "oak"), of("crate %s is odd", "oak"));
    assert_ne!(of("%s!", "oak"), of("%s!", "elm"));
    assert_eq!(
        of("shelf: %s", "No space left on device"),
        ("DISK_FULL".into(), String::new())
    );
}

#[test]
fn every_variable_of_a_fingerprint_has_its_value() {
    let frames = json!([
        {"function": "pay", "module": "shop.cart", "filename": "cart.py", "abs_path": "/srv/cart.py",
         "package": "/lib/shop.so", "in_app": true},
        {"function": "send", "in_app": false},
    ]);
    let mut event = json!({
        "exception": [{"type": "Oops", "value": "odd", "stacktrace": {"frames": frames}}],
        "message": "said", "logger": "audit", "transaction": "checkout", "release": "r1", "tags": [["Shop", "north"]],
    });
    for (names, value) in [
        ("type error.type", "Oops"),
        ("value error.value", "odd"),
        ("message", "said"),
        ("level", "error"),
        ("logger", "audit"),
        ("transaction", "checkout"),
        ("function stack.function", "pay"),
        ("module stack.module", "shop.cart"),
        ("package stack.package", "shop.so"),
        ("path stack.abs_path", "/srv/cart.py"),
        ("stack.filename", "cart.py"),
        ("tags.Shop", "north"),
        ("tags.release", "r1"),
        ("tags.absent", "none"),
        ("odd", "{{ odd }}"),
    ] {
        for name in names.split(' ') {
            event["fingerprint"] = json!([format!("{{{{ {name} }}}}")]);
            assert_eq!(failure(event.clone()).fingerprint, value, "{name}");
        }
    }
}

#[test]
fn a_frozen_app_is_a_bug_and_a_bad_access_is_a_crash() {
    for frozen in [
        (
            "ApplicationNotResponding",
            "Application Not Responding for at least 5000 ms.",
        ),
        ("ApplicationNotResponding", "Background ANR"),
        ("io.sentry.android.core.ApplicationNotResponding", "not responding"),
        ("ANR", "Input dispatching timed out (the window is not responding)"),
        ("App Hanging", "App hanging for at least 2000 ms."),
        (
            "Fatal App Hang Fully Blocked",
            "The user or the OS watchdog ended the app",
        ),
    ] {
        assert_eq!(group(raised(&[frozen])).0, "APPLICATION_ERROR", "{frozen:?}");
    }
    for crash in [
        ("EXC_BAD_ACCESS", "Exception 1, Code 1, Subcode 8"),
        ("EXC_BAD_ACCESS", "timeout > Attempted to dereference null pointer."),
        ("EXC_BAD_ACCESS / KERN_PROTECTION_FAILURE", "Fatal Error"),
        ("EXC_BAD_INSTRUCTION / EXC_I386_INVOP", "Fatal Error"),
        ("EXC_BREAKPOINT", "Exception 6, Code 1"),
        ("SIGSEGV / SEGV_MAPERR", "null pointer dereference"),
        ("SIGSEGV", "Segfault"),
        ("SIGBUS", "BUS_ADRALN"),
        ("SIGTRAP", "Trap"),
        ("EXCEPTION_ACCESS_VIOLATION_WRITE / 0x10", "Fatal Error"),
        ("EXCEPTION_STACK_OVERFLOW", "Fatal Error"),
        ("System.AccessViolationException", "memory is corrupt"),
        ("OSError", "exception: access violation reading 0x00000000"),
    ] {
        assert_eq!(group(raised(&[crash])).0, "CRASHED", "{crash:?}");
    }
    let signalled = json!({"type": "Fault", "mechanism": {"meta": {"signal": {"name": "SIGBUS"}}}});
    assert_eq!(group(json!({"exception": [signalled]})).0, "CRASHED");
    let sql = (
        "PDOException",
        "SQLSTATE[42000]: Syntax error or access violation: 1064",
    );
    assert_eq!(group(raised(&[sql])).0, "SYNTAX_ERROR");
    assert_eq!(
        group(raised(&[("Error", "the server is not responding")])).0,
        "CONNECTION_REFUSED"
    );
}

#[test]
fn a_group_whose_members_are_alike_is_named_after_one() {
    let raised = |kind: &str, id: u32, parent: Option<u32>| json!({"type": kind, "value": format!("about {kind}"), "mechanism": {"exception_id": id, "parent_id": parent}});
    let named = |members: &[Value]| {
        let values = [members, &[raised("ExceptionGroup", 0, None)]].concat();
        let failure = failure(json!({"exception": {"values": values}}));
        [failure.error_type, failure.message]
    };
    let key_error = raised("KeyError", 1, Some(0));
    for others in [
        vec![],
        vec![raised("KeyError", 2, Some(0))],
        vec![raised("OSError", 2, Some(1))],
    ] {
        let members = [others, vec![key_error.clone()]].concat();
        assert_eq!(named(&members), ["KeyError", "about KeyError"]);
    }
    let nested = [raised("KeyError", 2, Some(1)), raised("ExceptionGroup", 1, Some(0))];
    assert_eq!(named(&nested)[0], "KeyError");
    assert_eq!(named(&[raised("OSError", 2, Some(0)), key_error])[0], "ExceptionGroup");
}

#[test]
fn two_refused_credentials_stay_apart_unless_a_dependency_tells_them_apart() {
    let fingerprint = |kind: &str, value: &str, tags: Value| {
        failure(json!({"exception": [{"type": kind, "value": value}], "tags": tags})).fingerprint
    };
    let of_key = fingerprint("AuthenticationError", "Invalid API key: k1", json!({}));
    let of_database = fingerprint("OperationalError", "password authentication failed", json!({}));
    assert_ne!(of_key, of_database);
    assert_eq!(
        fingerprint("AuthenticationError", "Incorrect API key", json!({})),
        of_key
    );
    let named = json!({"faultgate.dependency": "stripe"});
    assert_eq!(fingerprint("AuthenticationError", "Invalid API key: k1", named), "");
}
