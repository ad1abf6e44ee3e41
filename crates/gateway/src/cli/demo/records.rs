//! The failures, outcomes and calls that the demo's made-up services report.

use std::time::Duration;

use faultgate_proto::v1::{
    Calls,
    Category::{self, Auth, Context, Generation, Model, Network, Usage},
    Failure, Fallback, Outcome, OutcomeKind, Record, Retry,
    Severity::{self, Critical, High, Low, Medium},
    record::Kind,
};

/// A kind of failure.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    pub(super) code: &'static str,
    category: Category,
    severity: Severity,
    retryable: bool,
    title: &'static str,
    /// Empty if the service was calling nothing.
    dependency: &'static str,
}

pub(super) const TIMEOUT: Fault = Fault {
    code: "UPSTREAM_TIMEOUT",
    category: Network,
    severity: High,
    retryable: true,
    title: "Upstream timed out",
    dependency: "payments-api",
};
pub(super) const REFUSED: Fault = Fault {
    code: "CONNECTION_REFUSED",
    category: Network,
    severity: High,
    retryable: true,
    title: "Connection refused",
    dependency: "chat-db:5432",
};
pub(super) const RATE_LIMITED: Fault = Fault {
    code: "RATE_LIMITED",
    category: Network,
    severity: Medium,
    retryable: true,
    title: "Rate limited",
    dependency: "mail-api",
};
pub(super) const QUOTA: Fault = Fault {
    code: "QUOTA_EXHAUSTED",
    category: Usage,
    severity: Critical,
    retryable: false,
    title: "Quota exhausted",
    dependency: "model-api",
};
pub(super) const BAD_KEY: Fault = Fault {
    code: "AUTH_FAILED",
    category: Auth,
    severity: Critical,
    retryable: false,
    title: "Credentials rejected",
    dependency: "crm-api",
};
pub(super) const NO_MODEL: Fault = Fault {
    code: "MODEL_UNAVAILABLE",
    category: Model,
    severity: Medium,
    retryable: true,
    title: "Model unavailable",
    dependency: "ranking-api",
};
pub(super) const CUT_SHORT: Fault = Fault {
    code: "OUTPUT_MALFORMED",
    category: Generation,
    severity: Medium,
    retryable: true,
    title: "Answer cut short",
    dependency: "",
};
pub(super) const CANCELLED: Fault = Fault {
    code: "CANCELLED",
    category: Generation,
    severity: Low,
    retryable: false,
    title: "Cancelled",
    dependency: "",
};
pub(super) const INVALID: Fault = Fault {
    code: "INVALID_REQUEST",
    category: Context,
    severity: Medium,
    retryable: false,
    title: "Invalid request",
    dependency: "",
};

const ATTEMPTS_MAX: u32 = 3;

impl Fault {
    pub(super) fn failure(self, scope: &str) -> Failure {
        Failure {
            scope: scope.into(),
            code: self.code.into(),
            category: self.category.into(),
            severity: self.severity.into(),
            retryable: Some(self.retryable),
            title: self.title.into(),
            dependency: self.dependency.into(),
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

    /// A request that the fallback served, which is what a last attempt that names one says.
    pub(super) fn fallback(self, scope: &str, component: &str, name: &str) -> Record {
        let fallback = Fallback {
            component: component.into(),
            name: name.into(),
        };
        let only_attempt = Retry {
            attempt: 1,
            max_attempts: 1,
            ..Retry::default()
        };
        record(Failure {
            fallback: Some(fallback),
            retry: Some(only_attempt),
            ..self.failure(scope)
        })
    }

    /// A count of the calls to this fault's dependency.
    pub(super) fn calls(self, scope: &str, ok: u32, failed: u32) -> Record {
        let calls = Calls {
            scope: scope.into(),
            dependency: self.dependency.into(),
            instance: "demo".into(),
            ok,
            failed,
            // The made-up traffic has no guard, so nobody would probe a circuit and end it.
            sampled: true,
            ..Calls::default()
        };
        Record {
            kind: Some(Kind::Calls(calls)),
            ..Record::default()
        }
    }
}

/// What a guard reports of its calls. `probe_of` names the condition for which one was let through, if any.
pub(super) fn guarded_calls(dependency: &str, ok: u32, failed: u32, probe_of: &str) -> Record {
    let calls = Calls {
        dependency: dependency.into(),
        instance: "pod-1".into(),
        ok,
        failed,
        condition_id: probe_of.into(),
        ..Calls::default()
    };
    Record {
        kind: Some(Kind::Calls(calls)),
        ..Record::default()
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
