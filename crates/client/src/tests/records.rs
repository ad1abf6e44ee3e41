//! What goes into a record.

use std::{error::Error, fmt, io};

use super::*;
use crate::{
    SetupError, failure,
    rank::Rank,
    v1::{Category, Severity},
};

#[derive(Debug, thiserror::Error)]
enum Checkout {
    #[error("cannot charge")]
    Quiet(#[source] io::Error),
    #[error("cannot charge: {0}")]
    Wordy(#[source] io::Error),
}

#[test]
fn a_failure_has_each_cause_once() {
    for wrap in [Checkout::Quiet, Checkout::Wordy] {
        let error = wrap(io::Error::other("refused"));
        assert_eq!(failure(&error).message, "cannot charge: refused");
        assert!(failure(&error).error_type.ends_with("::Checkout"));
        let boxed: Box<dyn Error + Send> = Box::new(error);
        assert_eq!(
            failure(&*boxed),
            Failure {
                message: "cannot charge: refused".into(),
                ..Failure::default()
            }
        );
    }
}

#[test]
fn an_error_that_is_its_own_cause_and_cannot_print_is_survived() {
    #[derive(Debug)]
    struct Broken;
    impl fmt::Display for Broken {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("half").and(Err(fmt::Error))
        }
    }
    impl Error for Broken {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&Broken)
        }
    }
    assert_eq!(failure(&Broken).message, "half");
}

#[tokio::test(start_paused = true)]
async fn a_huge_failure_keeps_both_ends_of_its_text() {
    let (reporter, stream) = start();
    reporter.report(Failure {
        message: format!("start{}end", "€".repeat(1 << 20)),
        ..coded("BIG")
    });
    reporter.report(coded(&"X".repeat(1 << 20)));
    assert_eq!(stream.story(&reporter).await, ["BIG", "REPORTS_DROPPED"]);
    let message = &stream.failures()[0].message;
    assert!(message.starts_with("start€") && message.ends_with("€end") && message.len() < 17 << 10);
}

#[tokio::test(start_paused = true)]
async fn scopes_nest_and_helpers_never_end_a_whole_scope() {
    let (reporter, stream) = start();
    let chat = reporter.scoped("acme").scoped("chat7");
    chat.report(Failure {
        scope: "tool".into(),
        ..coded("ONE")
    });
    chat.recovered(" ");
    let operation = chat.operation("");
    operation.gave_up();
    assert_eq!(
        stream.story(&reporter).await,
        ["ONE".into(), format!("GaveUp {}", operation.id())]
    );
    assert_eq!(
        (&*stream.failures()[0].scope, operation.id().len()),
        ("acme/chat7/tool", 24)
    );
    assert!(matches!(&stream.records()[1], Kind::Outcome(outcome) if outcome.scope == "acme/chat7"));
}

#[test]
fn a_rank_goes_by_what_the_fields_rule_out() {
    use {
        Category::*,
        Severity::{Critical, High, Medium},
    };
    let unsaid = Severity::Unspecified;
    for (category, severity, retryable, rank) in [
        (Context, unsaid, None, Rank::Passing),
        (Auth, Medium, None, Rank::Passing),
        (Usage, Critical, Some(true), Rank::Passing),
        (Network, Critical, Some(false), Rank::Passing),
        (System, High, Some(false), Rank::Passing),
        (Unspecified, Medium, Some(false), Rank::Passing),
        (Unspecified, unsaid, None, Rank::Untyped),
        (Network, Medium, None, Rank::Untyped),
        (Auth, unsaid, Some(false), Rank::Untyped),
        (System, unsaid, Some(true), Rank::Outage),
        (Auth, High, Some(false), Rank::Vital),
        (System, Critical, Some(false), Rank::Vital),
    ] {
        let failure = Failure {
            category: category.into(),
            severity: severity.into(),
            retryable,
            ..coded("X")
        };
        assert_eq!(Rank::of(&Kind::Failure(failure.clone())), rank, "{failure:?}");
        assert_eq!(
            Rank::of(&Kind::Failure(Failure {
                warning: true,
                ..failure
            })),
            Rank::Passing
        );
    }
}

#[test]
fn setup_mistakes_are_errors() {
    let start = |service, lane| {
        Reporter::builder(service)
            .lane(lane)
            .start(None, |_| Stream::default())
            .unwrap_err()
    };
    for service in ["", "a b", "a..b", "a.>", "*", "a\r\nb"] {
        assert!(
            matches!(start(service, "default"), SetupError::Service(_)),
            "{service:?}"
        );
    }
    assert!(matches!(start("billing.eu", "a.b"), SetupError::Lane(_)));
    assert!(matches!(start("billing.eu", "default"), SetupError::NoRuntime));
}
