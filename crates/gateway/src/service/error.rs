//! Why a call was refused.

use faultgate_core::{
    feed::{InvalidCursor, InvalidFilter, SearchTooLong, access::AccessError},
    ingest::{TooLarge, otlp, sentry},
};

use super::permits::NoPermit;
use crate::{
    auth::{MissingRight, TokenError},
    bus::BusError,
    ingest::IngestError,
};

/// The error of every call. Its text is sent to the caller.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error(transparent)]
    MissingRight(#[from] MissingRight),
    #[error(transparent)]
    Access(#[from] AccessError),

    #[error("the token is only for the lanes {allowed}")]
    LaneNotGranted { allowed: String },
    // The Rust client knows by these first words that no record is at fault. Keep them.
    #[error("this gateway has several lanes; name one of {choices}")]
    LaneNotNamed { choices: String },
    #[error("this gateway has no lane {name:?}; it has {choices}")]
    NoSuchLane { name: String, choices: String },
    #[error("the counts cover every tenant, so they need a token that is not bound to a scope")]
    CountsOfOtherScopes,
    #[error("{cause}")]
    LaneNotReady { cause: String },

    #[error(transparent)]
    Filter(#[from] InvalidFilter),
    #[error(transparent)]
    Search(#[from] SearchTooLong),
    #[error(transparent)]
    Cursor(#[from] InvalidCursor),
    #[error("page_token is not one that a gateway gave out; leave it out to start over")]
    PageToken,
    #[error("since is how far back to look, such as 24h, and cannot be negative")]
    NegativeSince,
    #[error(transparent)]
    NoPermit(#[from] NoPermit),
    #[error("the gateway is stopping; subscribe again with your last cursor")]
    Stopping,

    // A thin sidecar knows by these first words that its token may publish. Keep them.
    #[error("there is no condition {id:?}; it may have ended")]
    NoSuchCondition { id: String },
    #[error("the condition {id:?} has ended already ({reason})")]
    ConditionEnded { id: String, reason: String },
    #[error("there is no condition {id:?}, or it has ended and is no longer kept; `faultgate incidents` lists what is")]
    ConditionNotKept { id: String },
    #[error("there is no incident {id:?}, or it is no longer kept; `faultgate incidents` lists those that are")]
    NoSuchIncident { id: String },
    #[error("that is the id of a condition that is in no incident; `faultgate explain` has a report on it")]
    ConditionWithoutIncident,
    #[error("that is the id of an incident; `faultgate incidents {id}` has its timeline, and names a condition")]
    IdOfIncident { id: String },
    #[error("what is left of this incident affects others too, so only an operator can dismiss it")]
    IncidentAboveScope,
    #[error("this affects others too, so only an operator can act on it")]
    ConditionAboveScope,
    #[error("a standing condition is dismissed whole; leave out correlation_ids")]
    OperationsOfStandingCondition,
    #[error("action_id {choices}, nor one of the condition's")]
    NoSuchAction { choices: String },
    #[error("a retry cannot lift a hard block; use one of the condition's actions")]
    RetryOfHardBlock,
    #[error("more than {max} correlation_ids; send none to mean all")]
    TooManyCorrelationIds { max: usize },
    #[error("no probe can be granted just now: {0}")]
    ProbeUndecided(BusError),
    #[error("give either a condition's `id` or one `failure` to explain")]
    NothingToExplain,

    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error(transparent)]
    Ingest(#[from] IngestError),
}

/// What a caller can do about an error. Each transport has a status for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The request is wrong.
    Invalid,
    /// The token is missing or not valid.
    Unauthenticated,
    /// The token does not allow it.
    Denied,
    /// The request names something that is not there.
    NotFound,
    /// The request makes no sense for the condition as it is.
    Conflict,
    /// The request is past a limit on size.
    TooLarge,
    /// The replica is at one of its caps.
    AtCapacity,
    /// The same request may work later, or on another replica.
    Unavailable,
}

impl CallError {
    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::LaneNotNamed { .. }
            | Self::Filter(_)
            | Self::Search(_)
            | Self::Cursor(_)
            | Self::PageToken
            | Self::NegativeSince
            | Self::NoSuchAction { .. }
            | Self::TooManyCorrelationIds { .. }
            | Self::NothingToExplain => ErrorKind::Invalid,
            Self::Token(TokenError::KeysUnavailable) => ErrorKind::Unavailable,
            Self::Token(_) => ErrorKind::Unauthenticated,
            Self::MissingRight(_)
            | Self::Access(_)
            | Self::LaneNotGranted { .. }
            | Self::ConditionAboveScope
            | Self::CountsOfOtherScopes
            | Self::IncidentAboveScope => ErrorKind::Denied,
            Self::NoSuchLane { .. }
            | Self::NoSuchCondition { .. }
            | Self::ConditionEnded { .. }
            | Self::ConditionNotKept { .. }
            | Self::ConditionWithoutIncident
            | Self::IdOfIncident { .. }
            | Self::NoSuchIncident { .. } => ErrorKind::NotFound,
            Self::RetryOfHardBlock | Self::OperationsOfStandingCondition => ErrorKind::Conflict,
            Self::TooLarge(_) => ErrorKind::TooLarge,
            Self::NoPermit(_) => ErrorKind::AtCapacity,
            Self::LaneNotReady { .. } | Self::Stopping | Self::ProbeUndecided(_) => ErrorKind::Unavailable,
            Self::Ingest(error) => kind_of_ingest_error(error),
        }
    }
}

fn kind_of_ingest_error(error: &IngestError) -> ErrorKind {
    match error {
        IngestError::Otlp(otlp::Refused::Malformed { .. })
        | IngestError::Sentry(sentry::Refused::Malformed(_))
        | IngestError::BadlyNumbered => ErrorKind::Invalid,
        IngestError::OverLimit(_)
        | IngestError::Otlp(otlp::Refused::TooManyRecords | otlp::Refused::TooManyFailures)
        | IngestError::Sentry(sentry::Refused::TooLarge | sentry::Refused::TooManyLogs)
        | IngestError::TooLargeForBus(_) => ErrorKind::TooLarge,
        IngestError::OutsideGrant(_) | IngestError::RefusedUpstream(_) => ErrorKind::Denied,
        IngestError::NotStored(_) | IngestError::NotSpooled(_) | IngestError::BufferFull | IngestError::NoBuffer => {
            ErrorKind::Unavailable
        }
    }
}
