//! What makes failures one condition.

use faultgate_proto::{
    journal::{Head, Nature},
    v1::{Category, Loudness, Tier},
};

use crate::names::{Code, Scope};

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
    pub kind: Nature,
    pub silent: bool,
    pub folded: bool,
}

impl<'a> Key<'a> {
    pub(crate) fn of(head: &'a Head) -> Self {
        Self {
            service: &head.service,
            scope: Scope::stored(&head.scope),
            category: head.category(),
            code: Code::stored(&head.code),
            fingerprint: &head.fingerprint,
            tier: head.tier(),
            kind: head.nature(),
            silent: head.loudness() == Loudness::Silent,
            folded: head.folded,
        }
    }

    /// The key that the same failure has while it is still being retried.
    pub(crate) fn as_outage(self) -> Self {
        Self { tier: Tier::B, kind: Nature::Outage, ..self }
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
            kind: Nature::Outage,
            silent: false,
            folded: false,
        }
    }
}
