//! Names what a service was calling.

use std::borrow::Cow;

use super::{compiled::Triage, evidence::Evidence, verdict::Verdict};
use crate::model::text;

impl Triage {
    /// A producer's name for a dependency, tidied.
    pub fn dependency_name<'a>(&'a self, name: &'a str) -> Cow<'a, str> {
        if name.is_empty() {
            name.into()
        } else {
            self.safe_name(name, text::environment)
        }
    }

    /// What a failure was calling, or an empty name if that is not known.
    pub fn dependency_of<'a>(&'a self, evidence: &Evidence<'a>, _verdict: &Verdict<'_>) -> Cow<'a, str> {
        self.dependency_name(evidence.dependency)
    }
}
