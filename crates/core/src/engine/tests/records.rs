//! Short ways to write records. Failures are fully typed, so that no test depends on the catalog.

use super::*;

fn typed(code: &str, category: Category, severity: Severity, retryable: bool, scope: &str) -> Failure {
    let (category, severity, retryable) = (category.into(), severity.into(), Some(retryable));
    Failure {
        code: code.into(),
        category,
        severity,
        retryable,
        scope: scope.into(),
        ..Failure::default()
    }
}

/// Tier A.
pub(super) fn block(scope: &str) -> Failure {
    typed("UNPAID", Category::Usage, Severity::Critical, false, scope)
}

/// Tier B.
pub(super) fn outage(scope: &str) -> Failure {
    typed("DOWN", Category::Network, Severity::Medium, true, scope)
}

/// Tier C.
pub(super) fn mistake(scope: &str) -> Failure {
    typed("TYPO", Category::Context, Severity::Medium, false, scope)
}

/// Tier C that is the service's fault.
pub(super) fn bug(scope: &str) -> Failure {
    typed("BUG", Category::Application, Severity::Medium, false, scope)
}

pub(super) fn fallback(scope: &str, component: &str) -> Failure {
    let fallback = Some(Fallback {
        component: component.into(),
        name: "cache".into(),
    });
    Failure {
        fallback,
        ..typed("STALE", Category::Model, Severity::Medium, false, scope)
    }
}

pub(super) fn outcome(kind: OutcomeKind, scope: &str) -> Outcome {
    Outcome {
        kind: kind.into(),
        scope: scope.into(),
        ..Outcome::default()
    }
}

/// A reading of an allowance of 100 tokens that resets after an hour.
pub(super) fn quota(used: f64) -> Quota {
    Quota {
        scope: "acme".into(),
        name: "tokens".into(),
        used,
        limit: 100.0,
        reset_at: time(HOUR),
        ..Quota::default()
    }
}

/// A beat that promises the next in a second.
pub(super) fn beat() -> Heartbeat {
    Heartbeat {
        component: "worker".into(),
        interval: Some(Duration::from_millis(SECOND)),
        ..Heartbeat::default()
    }
}

pub(super) trait Narrow {
    /// Names the operation.
    fn op(self, id: impl ToString) -> Self;
    fn coded(self, code: impl ToString) -> Self;
}

impl Narrow for Failure {
    fn op(self, id: impl ToString) -> Self {
        Self {
            correlation_id: id.to_string(),
            ..self
        }
    }

    fn coded(self, code: impl ToString) -> Self {
        Self {
            code: code.to_string(),
            ..self
        }
    }
}

impl Narrow for Outcome {
    fn op(self, id: impl ToString) -> Self {
        Self {
            correlation_ids: vec![id.to_string()],
            ..self
        }
    }

    fn coded(self, code: impl ToString) -> Self {
        Self {
            code: code.to_string(),
            ..self
        }
    }
}

pub(super) trait Depending {
    fn on(self, dependency: &str) -> Self;
}

impl Depending for Failure {
    fn on(self, dependency: &str) -> Self {
        Self {
            dependency: dependency.into(),
            ..self
        }
    }
}

pub(super) trait Timed {
    fn attempt(self, attempt: u32, max_attempts: u32) -> Self;
    fn retry_in(self, wait: Millis) -> Self;
    fn resets(self, at: Option<Timestamp>) -> Self;
}

impl Timed for Failure {
    fn attempt(self, attempt: u32, max_attempts: u32) -> Self {
        Self {
            retry: Some(Retry {
                attempt,
                max_attempts,
                ..self.retry.unwrap_or_default()
            }),
            ..self
        }
    }

    fn retry_in(self, wait: Millis) -> Self {
        let after = Some(Duration::from_millis(wait));
        Self {
            retry: Some(Retry {
                after,
                ..self.retry.unwrap_or_default()
            }),
            ..self
        }
    }

    fn resets(self, reset_at: Option<Timestamp>) -> Self {
        Self {
            retry: Some(Retry {
                reset_at,
                ..self.retry.unwrap_or_default()
            }),
            ..self
        }
    }
}

pub(super) trait IntoRecord {
    fn into_record(self) -> Record;
}

impl IntoRecord for Record {
    fn into_record(self) -> Record {
        self
    }
}

macro_rules! into_record {
    ($($kind:ident),*) => {$(
        impl IntoRecord for $kind {
            fn into_record(self) -> Record {
                Record { kind: Some(record::Kind::$kind(self)), ..Record::default() }
            }
        }
    )*};
}

into_record!(Failure, Outcome, Quota, Heartbeat, Calls);
