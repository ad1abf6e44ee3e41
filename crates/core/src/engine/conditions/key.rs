//! What makes failures one condition.

use faultgate_proto::{
    journal::{ConditionKind, Description},
    v1::{Category, Loudness, Tier},
};

use crate::model::names::{Code, Scope};

/// Failures with equal keys are counted in the same condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key<'a> {
    pub service: &'a str,
    /// Not part of a folded condition's identity, since it widens.
    pub scope: Scope<&'a str>,
    pub category: Category,
    pub code: Code<&'a str>,
    pub fingerprint: &'a str,
    pub tier: Tier,
    pub kind: ConditionKind,
    pub silent: bool,
    pub folded: bool,
}

impl<'a> Key<'a> {
    pub(crate) fn of(description: &'a Description) -> Self {
        Self {
            service: &description.service,
            scope: Scope::stored(&description.scope),
            category: description.category(),
            code: Code::stored(&description.code),
            fingerprint: &description.fingerprint,
            tier: description.tier(),
            kind: description.kind(),
            silent: description.loudness() == Loudness::Silent,
            folded: description.folded,
        }
    }

    /// The key that the same failure has while it is still being retried.
    pub(crate) fn as_outage(self) -> Self {
        Self {
            tier: Tier::B,
            kind: ConditionKind::Outage,
            ..self
        }
    }

    /// A tier B key, for tests to vary.
    #[cfg(test)]
    pub(crate) fn example(scope: &'a str) -> Self {
        Self {
            service: "api",
            scope: Scope::stored(scope),
            category: Category::Network,
            code: Code::stored("DOWN"),
            fingerprint: "",
            tier: Tier::B,
            kind: ConditionKind::Outage,
            silent: false,
            folded: false,
        }
    }
}
