//! What became of a record.

use crate::model::names::ConditionNumber;

/// Every record ends in exactly one of these, so the records that were read equal their sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Disposition {
    /// A failure opened a condition.
    Opened(ConditionNumber),
    /// A failure was counted in a condition that was open already.
    Repeated(ConditionNumber),
    /// A failure was over a limit, and was counted in the one condition that stands for its storm.
    Folded(ConditionNumber),
    /// A failure was over the rate limit, and was counted in a suppressed entry.
    Suppressed,
    /// An outcome was about an operation or a condition that it could change.
    Settled,
    /// An outcome matched nothing that it could change, or a record of calls counted none.
    Unmatched,
    /// A quota reading, a heartbeat or a record of calls went to the detectors.
    Observed,
}

impl Disposition {
    /// Whether the record was a failure.
    pub fn is_failure(self) -> bool {
        self == Self::Suppressed || self.condition().is_some()
    }

    /// The condition that a failure was counted in.
    pub fn condition(self) -> Option<ConditionNumber> {
        match self {
            Self::Opened(number) | Self::Repeated(number) | Self::Folded(number) => Some(number),
            Self::Suppressed | Self::Settled | Self::Unmatched | Self::Observed => None,
        }
    }
}
