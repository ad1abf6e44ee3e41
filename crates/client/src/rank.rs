//! What a full queue gives up first. Only the gateway derives tiers, so this goes by what a
//! failure's own fields rule out.

use faultgate_proto::v1::{Category, Failure, Severity, record::Kind};

/// From the first to be dropped to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A one-off warning, or a failure that cannot be tier A or B.
    Passing,
    /// It stands, but its producer repeats it.
    Fallback,
    /// The catalog or the classifier may yet make it A or B.
    Untyped,
    /// Tier B by its own fields.
    Outage,
    /// Tier A by its own fields, and all that is no failure. The oldest of a rank goes first, so
    /// an outcome is never dropped from behind a failure that it ends.
    Vital,
}

impl Rank {
    pub(crate) fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Failure(failure) => Self::of_failure(failure),
            _ => Self::Vital,
        }
    }

    fn of_failure(failure: &Failure) -> Self {
        use Category::{Auth, Network, System, Unspecified, Usage};
        if failure.fallback.is_some() {
            return Self::Fallback;
        }
        let category = failure.category();
        let severity = failure.severity();
        let may_block = failure.retryable != Some(true)
            && match severity {
                Severity::Unspecified | Severity::Critical => matches!(category, Unspecified | Usage | Auth | System),
                // A gateway can be set to let these block.
                Severity::High => matches!(category, Unspecified | Usage | Auth),
                _ => false,
            };
        // A later last attempt is tier C too, but it ends the tier B of those before it.
        let only_attempt = failure
            .retry
            .is_some_and(|retry| retry.attempt == 1 && retry.max_attempts == 1);
        let may_be_outage =
            failure.retryable != Some(false) && matches!(category, Unspecified | Network | System) && !only_attempt;

        if failure.warning || !(may_block || may_be_outage) {
            return Self::Passing;
        }
        if category == Unspecified {
            return Self::Untyped;
        }
        match failure.retryable {
            Some(false) if severity != Severity::Unspecified => Self::Vital,
            Some(true) => Self::Outage,
            _ => Self::Untyped,
        }
    }
}
