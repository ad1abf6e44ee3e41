//! What triage is given.

use faultgate_proto::v1::{Category, Failure, Severity};

use super::kind::Kind;

/// What a producer said that bears on the kind of failure. Empty or unspecified means unsaid.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the fields are those of `Failure`")]
pub struct Evidence<'a> {
    pub code: &'a str,
    pub category: Category,
    pub severity: Severity,
    pub retryable: Option<bool>,
    pub message: &'a str,
    pub detail: &'a str,
    pub log: &'a str,
    pub error_type: &'a str,
    pub http_status: u32,
    pub fingerprint: &'a str,
    pub dependency: &'a str,
    /// It is a warning or names a fallback.
    pub warning: bool,
}

impl<'a> Evidence<'a> {
    /// The evidence in a decoded failure.
    pub fn of(failure: &'a Failure) -> Self {
        Self {
            code: &failure.code,
            category: failure.category(),
            severity: failure.severity(),
            retryable: failure.retryable,
            message: &failure.message,
            detail: &failure.detail,
            log: &failure.log,
            error_type: &failure.error_type,
            http_status: failure.http_status,
            fingerprint: &failure.fingerprint,
            dependency: &failure.dependency,
            warning: failure.warning || failure.fallback.is_some(),
        }
    }

    pub(super) fn kind(&self) -> Kind {
        Kind {
            category: Some(self.category).filter(|&category| category != Category::Unspecified),
            severity: Some(self.severity).filter(|&severity| severity != Severity::Unspecified),
            retryable: self.retryable,
        }
    }
}
