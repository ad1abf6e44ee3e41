//! Why calls to a dependency are of interest, and from when they count.

use faultgate_proto::v1::Calls;

use crate::Millis;

/// A dependency of one service in one environment, named as conditions name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are those of `Calls`")]
pub struct Target {
    pub service: String,
    pub environment: String,
    pub dependency: String,
}

/// A condition that stands on a target. Its times are those at which failures arrived, which is later than they happened.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are those of `Condition`")]
pub struct Standing<'a> {
    pub scope: &'a str,
    pub code: &'a str,
    pub is_tier_b: bool,
    pub first_seen: Millis,
    pub last_seen: Millis,
}

/// The failures of a target that bear on the calls of one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// Successes from before this say nothing.
    pub(super) first_failed: Millis,
    /// Only a success after this shows that the dependency works.
    pub(super) last_failed: Millis,
    /// All of it is tier B that has stood for a while, so the share of calls that fail is what matters.
    pub(super) is_lasting: bool,
    /// The host's name was not found. Such an error gives no port.
    pub(super) is_lookup: bool,
}

impl Target {
    pub(super) fn no_calls(&self, scope: &str) -> Calls {
        Calls {
            service: self.service.clone(),
            scope: scope.into(),
            environment: self.environment.clone(),
            dependency: self.dependency.clone(),
            sampled: true,
            ..Calls::default()
        }
    }
}

impl Trouble {
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            first_failed: self.first_failed.min(other.first_failed),
            last_failed: self.last_failed.max(other.last_failed),
            is_lasting: self.is_lasting && other.is_lasting,
            is_lookup: self.is_lookup || other.is_lookup,
        }
    }
}
