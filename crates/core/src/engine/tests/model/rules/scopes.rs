//! Scopes, and the status of each.

use faultgate_proto::v1::StatusLevel;

use super::Model;

/// Whether `scope` is `outer` or lies below it.
pub(super) fn is_within(scope: &str, outer: &str) -> bool {
    segments(scope).starts_with(&segments(outer))
}

/// Whether one of the two is within the other.
pub(super) fn overlap(one: &str, other: &str) -> bool {
    is_within(one, other) || is_within(other, one)
}

/// The closest scope that both are within.
pub(super) fn shared(one: &str, other: &str) -> String {
    let mut shared = segments(one);
    while !segments(other).starts_with(&shared) {
        shared.pop();
    }
    shared.join("/")
}

fn segments(scope: &str) -> Vec<&str> {
    scope.split('/').filter(|segment| !segment.is_empty()).collect()
}

impl Model {
    /// A scope's status is the worst that stands at or above it.
    pub(crate) fn status(&self, scope: &str) -> StatusLevel {
        use StatusLevel::{Blocked, Degraded, Ok, Paused, Recovering, Throttled};
        let above = self
            .conditions
            .iter()
            .filter(|condition| is_within(scope, &condition.key.scope));
        let levels: Vec<_> = above.map(|condition| condition.status()).collect();
        let worst_first = [Blocked, Paused, Throttled, Recovering, Degraded];
        worst_first
            .into_iter()
            .find(|level| levels.contains(level))
            .unwrap_or(Ok)
    }
}
