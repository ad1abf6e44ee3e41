//! Which failures in a trace wait, and what they gain by it.
//!
//! A plain bug, such as a `KeyError`, does not wait. A call with only a 400, 403, 404 or 429 waits for the exception
//! that explains it, which tells a spent quota from a throttle. A gateway that stops stores what waits, and one that
//! is killed loses it.

use faultgate_proto::v1::{Record, Severity, record::Kind};

use super::sighting::{Signs, failure_of};
use crate::{Millis, model::names::Scope};

/// When a failure that does not wait is due.
pub(super) const AT_ONCE: Millis = 0;

/// A failure that is not yet on its way to the input stream.
pub(super) struct Unsent {
    pub record: Record,
    /// It is a call of which only a status is known.
    pub is_bare: bool,
    pub due: Millis,
}

impl Unsent {
    /// Fills in what another sighting of the same failure knows.
    pub(super) fn learn_from(&mut self, other: &Self) {
        let (Some(Kind::Failure(own)), Some(told)) = (&mut self.record.kind, failure_of(&other.record)) else {
            return;
        };
        if self.is_bare && !other.is_bare {
            own.message.clone_from(&told.message);
            own.error_type.clone_from(&told.error_type);
            own.detail.clone_from(&told.detail);
            // It was no expected answer after all.
            if own.severity() == Severity::Low {
                own.severity = told.severity;
            }
            self.is_bare = false;
            self.due = AT_ONCE;
        }
        // A service mostly sets these on the span of its request, and not on those of its calls.
        if Scope::stored(&own.scope).contains(Scope::stored(&told.scope)) {
            own.scope.clone_from(&told.scope);
        }
        for (own, told) in [
            (&mut own.code, &told.code),
            (&mut own.fingerprint, &told.fingerprint),
            (&mut own.correlation_id, &told.correlation_id),
            (&mut own.title, &told.title),
            (&mut own.user_message, &told.user_message),
        ] {
            if own.is_empty() {
                own.clone_from(told);
            }
        }
        own.notify = own.notify.or(told.notify);
    }
}

pub(super) fn can_gain_by_waiting(signs: &Signs) -> bool {
    if signs.is_call() {
        // Only the exception that is raised for a 429 tells a spent quota from a throttle, and so on.
        let is_ambiguous = matches!(signs.http_status, 400 | 403 | 404 | 429);
        return signs.is_bare && is_ambiguous && signs.place.parent_id != 0;
    }
    !signs.knows_dependency() && !signs.is_a_bug
}
