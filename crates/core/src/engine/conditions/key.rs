//! What makes failures one condition.

use faultgate_proto::{
    journal::{ConditionKind, Description},
    v1::{Category, Loudness, Tier},
};

use crate::model::names::{Code, Scope};

/// Stands for the hosts past the cap on dependencies.
pub(crate) const OTHER_DEPENDENCY: &str = "_other";

/// Failures with equal keys are counted in the same condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key<'a> {
    pub service: &'a str,
    /// Not part of a folded condition's identity, since it widens.
    pub scope: Scope<&'a str>,
    pub category: Category,
    pub code: Code<&'a str>,
    pub fingerprint: &'a str,
    /// Empty if the producer named none, as is `dependency`.
    pub environment: &'a str,
    pub dependency: &'a str,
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
            environment: &description.environment,
            dependency: &description.dependency,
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

    /// The key of all the failures of its service and code, for a flood of whatever splits them further.
    pub(crate) fn unsplit(self) -> Self {
        Self {
            fingerprint: "",
            environment: "",
            dependency: "",
            ..self
        }
    }

    /// Whether it is about what a user asked for, such as a prompt that is too long, and so no fault of the service's.
    pub(crate) fn is_the_users_doing(&self) -> bool {
        matches!(self.category, Category::Context | Category::Generation)
    }

    /// Whether it names one dependency, rather than none or the many past the cap.
    pub(crate) fn names_a_dependency(&self) -> bool {
        !self.dependency.is_empty() && self.dependency != OTHER_DEPENDENCY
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
            environment: "",
            dependency: "",
            tier: Tier::B,
            kind: ConditionKind::Outage,
            silent: false,
            folded: false,
        }
    }
}
