//! One piece of work, whose failures and outcome share a correlation id.

use faultgate_proto::v1::{Failure, Outcome, OutcomeKind};

use crate::{names::unique_id, reporter::Reporter};

/// Reports for one operation. Its outcomes name it, so they end nothing else.
#[derive(Clone, Debug)]
pub struct Operation {
    reporter: Reporter,
    id: String,
}

impl Reporter {
    /// The operation with this correlation id, in this scope. An empty id is replaced by a unique one.
    #[must_use]
    pub fn operation(&self, correlation_id: &str) -> Operation {
        let id = if correlation_id.trim().is_empty() {
            unique_id()
        } else {
            correlation_id.into()
        };
        Operation {
            reporter: self.clone(),
            id,
        }
    }
}

impl Operation {
    /// Its correlation id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Reports a failure of this operation.
    pub fn report(&self, failure: Failure) {
        self.reporter.report_as_own(Failure {
            correlation_id: self.id.clone(),
            ..failure
        });
    }

    /// It works again. Raises the recovery rate.
    pub fn recovered(&self) {
        self.end(OutcomeKind::Recovered);
    }

    /// The primary failed, and a fallback did the work. Raises the recovery rate. Not needed after a last attempt
    /// that names a `fallback`, and too late after one that does not.
    pub fn fell_back(&self) {
        self.end(OutcomeKind::FellBack);
    }

    /// The producer stopped trying. Not needed after a failure that says it is the last attempt.
    pub fn gave_up(&self) {
        self.end(OutcomeKind::GaveUp);
    }

    /// Someone cancelled it. Leaves the recovery rate alone.
    pub fn interrupted(&self) {
        self.end(OutcomeKind::Interrupted);
    }

    pub(crate) fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    pub(crate) fn end(&self, kind: OutcomeKind) {
        let correlation_ids = vec![self.id.clone()];
        self.reporter.outcome(Outcome {
            kind: kind.into(),
            correlation_ids,
            ..Outcome::default()
        });
    }
}
