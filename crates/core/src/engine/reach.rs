//! What an outcome is about.

use std::collections::BTreeMap;

use faultgate_proto::v1::{Outcome, OutcomeKind};

use super::lookup::{Labels, ScopePath};
use crate::model::names::Code;

/// An outcome's scope and narrowing, tidied as those of failures are.
#[derive(Debug)]
pub(super) struct Reach<'a> {
    pub service: &'a str,
    pub kind: OutcomeKind,
    pub scope: ScopePath,
    pub code: Option<Code<&'a str>>,
    pub stage: Option<&'a str>,
    /// All that narrows it but its ids, as that is indexed.
    pub labels: Labels,
    /// Its correlation ids, by the hashes that operations are stored under.
    pub ids: BTreeMap<u64, &'a str>,
    /// The outcome as it was sent, for what it says of a fix.
    pub outcome: &'a Outcome,
}

impl Reach<'_> {
    pub(super) fn names_operations(&self) -> bool {
        !self.ids.is_empty()
    }

    /// Whether it is narrowed to a fingerprint, an environment or a dependency.
    pub(super) fn names_a_source(&self) -> bool {
        self.labels.source() != Labels::default()
    }

    /// Whether it is about every operation of the conditions in its scope that it matches.
    pub(super) fn covers_whole_conditions(&self) -> bool {
        !self.names_operations() && self.stage.is_none()
    }
}
