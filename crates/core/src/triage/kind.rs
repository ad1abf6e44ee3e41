//! The kind of a failure while it is being put together.

use faultgate_proto::v1::{Category, Severity};

/// The three fields that decide a tier, as far as one source knows them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Kind {
    pub(super) category: Option<Category>,
    pub(super) severity: Option<Severity>,
    pub(super) retryable: Option<bool>,
}

impl Kind {
    pub(super) fn is_whole(self) -> bool {
        self.category.is_some() && self.severity.is_some() && self.retryable.is_some()
    }

    /// Fills the gaps from a lesser source.
    pub(super) fn or(self, other: Option<Self>) -> Self {
        let other = other.unwrap_or_default();
        Self {
            category: self.category.or(other.category),
            severity: self.severity.or(other.severity),
            retryable: self.retryable.or(other.retryable),
        }
    }
}
