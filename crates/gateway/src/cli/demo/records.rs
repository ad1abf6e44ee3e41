//! The failures and outcomes that the demo's made-up services report.

use std::time::Duration;

use faultgate_proto::v1::{
    Category::{self, Auth, Context, Generation, Model, Network, Usage},
    Failure, Fallback, Outcome, OutcomeKind, Record, Retry,
    Severity::{self, Critical, High, Low, Medium},
    record::Kind,
};

/// A kind of failure: code, category, severity, whether it is retryable, and title.
#[derive(Clone, Copy)]
pub(super) struct Fault(pub(super) &'static str, Category, Severity, bool, &'static str);

pub(super) const TIMEOUT: Fault = Fault("UPSTREAM_TIMEOUT", Network, High, true, "Upstream timed out");
pub(super) const REFUSED: Fault = Fault("CONNECTION_REFUSED", Network, High, true, "Connection refused");
pub(super) const RATE_LIMITED: Fault = Fault("RATE_LIMITED", Network, Medium, true, "Rate limited");
pub(super) const QUOTA: Fault = Fault("QUOTA_EXHAUSTED", Usage, Critical, false, "Quota exhausted");
pub(super) const BAD_KEY: Fault = Fault("AUTH_FAILED", Auth, Critical, false, "Credentials rejected");
pub(super) const NO_MODEL: Fault = Fault("MODEL_UNAVAILABLE", Model, Medium, true, "Model unavailable");
pub(super) const CUT_SHORT: Fault = Fault("OUTPUT_MALFORMED", Generation, Medium, true, "Answer cut short");
pub(super) const CANCELLED: Fault = Fault("CANCELLED", Generation, Low, false, "Cancelled");
pub(super) const INVALID: Fault = Fault("INVALID_REQUEST", Context, Medium, false, "Invalid request");

const ATTEMPTS_MAX: u32 = 3;

impl Fault {
    pub(super) fn failure(self, scope: &str) -> Failure {
        let Self(code, category, severity, retryable, title) = self;
        Failure {
            scope: scope.into(),
            code: code.into(),
            category: category.into(),
            severity: severity.into(),
            retryable: Some(retryable),
            title: title.into(),
            ..Failure::default()
        }
    }

    pub(super) fn at(self, scope: &str) -> Record {
        record(self.failure(scope))
    }

    /// One failed attempt of the operation `id`. The third is its last, and so a give-up.
    pub(super) fn attempt(self, scope: &str, id: &str, attempt: u32) -> Record {
        let after = (attempt < ATTEMPTS_MAX).then(|| Duration::from_secs(attempt.into()).into());
        let retry = Retry {
            attempt,
            max_attempts: ATTEMPTS_MAX,
            after,
            reset_at: None,
        };
        record(Failure {
            correlation_id: id.into(),
            retry: Some(retry),
            ..self.failure(scope)
        })
    }

    pub(super) fn fallback(self, scope: &str, component: &str, name: &str) -> Record {
        let fallback = Fallback {
            component: component.into(),
            name: name.into(),
        };
        record(Failure {
            fallback: Some(fallback),
            ..self.failure(scope)
        })
    }
}

pub(super) fn record(failure: Failure) -> Record {
    Record {
        kind: Some(Kind::Failure(failure)),
        ..Record::default()
    }
}

/// An outcome of the operations `ids`, or with none of the whole scope.
pub(super) fn outcome(kind: OutcomeKind, scope: &str, ids: &[&str]) -> Record {
    let correlation_ids = ids.iter().map(|&id| id.into()).collect();
    let outcome = Outcome {
        kind: kind.into(),
        scope: scope.into(),
        correlation_ids,
        ..Outcome::default()
    };
    Record {
        kind: Some(Kind::Outcome(outcome)),
        ..Record::default()
    }
}
