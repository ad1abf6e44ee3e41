//! Why a guarded call gave no value.

use std::{error::Error, fmt, time::Instant};

use faultgate_proto::v1::Action;

/// The error of a [guarded](crate::Reporter::guard) call.
#[derive(Debug)]
pub enum GuardError<E> {
    /// The call was not made.
    Held(Box<Held>),
    /// The call was made and failed with this error, which has been reported.
    Failed(E),
}

/// Why calls to a dependency are not being made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("calls to {dependency} are held: {code}")]
#[non_exhaustive]
pub struct Held {
    /// The code of the condition, such as `QUOTA_EXHAUSTED`, `RATE_LIMITED` or `CIRCUIT_OPEN`.
    pub code: String,
    /// When the hold ends, if that is known.
    pub until: Option<Instant>,
    /// What to offer the user, the primary action first.
    pub actions: Vec<Action>,
    /// The dependency, as the reporter names it.
    pub dependency: String,
    /// What to tell the user. It may be empty.
    pub user_message: String,
    /// The condition that holds the call. It is `None` if the client's own breaker does.
    pub condition_id: Option<String>,
}

impl<E: fmt::Display> fmt::Display for GuardError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held(held) => held.fmt(f),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl<E: Error> Error for GuardError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            // As a source it can be found by its type, whatever other errors are wrapped around this one.
            Self::Held(held) => Some(&**held),
            Self::Failed(error) => error.source(),
        }
    }
}
