//! What goes into the table of operations, and what comes out when one is settled.

use super::identity::Identity;
use crate::{
    Millis,
    engine::{conditions::UntrackedOperation, lookup::ScopePath},
    model::names::{ConditionNumber, Scope},
};

/// One failure of an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempt<'a> {
    pub identity: Identity,
    pub scope: Scope<&'a str>,
    pub stage: u64,
    pub has_correlation_id: bool,
    pub is_first: bool,
    pub is_last: bool,
    /// The producer numbers its attempts or names a wait, so an outcome is expected.
    pub retrying: bool,
    /// When it failed, or when the next attempt is due if that is later.
    pub active_until: Millis,
}

impl Attempt<'_> {
    pub(crate) fn untracked(&self) -> UntrackedOperation {
        UntrackedOperation {
            id: self.identity.id,
            is_new: self.has_correlation_id && self.is_first,
            retrying: self.retrying,
            active_until: self.active_until,
        }
    }
}

/// An operation's id in one scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Named {
    pub scope: ScopePath,
    pub id: u64,
}

/// A condition, and the scope that an operation failed in. They differ only if the condition is folded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub condition: ConditionNumber,
    pub scope: ScopePath,
}

/// What an outcome did to one operation.
#[derive(Debug, Default)]
pub(crate) struct Settled {
    /// Where it was failing.
    pub places: Vec<Place>,
    /// One of those was an outage.
    pub was_in_outage: bool,
    /// Set unless its outcome was counted before, or it is still failing elsewhere.
    pub ended: Option<Ended>,
}

/// An operation whose outcome is to be counted.
#[derive(Debug)]
pub(crate) struct Ended {
    pub place: Place,
    pub first_failed: Millis,
}
