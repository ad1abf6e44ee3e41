//! What a detector may look at.

use std::borrow::Cow;

use faultgate_proto::journal::Summary;

use crate::{
    Millis,
    engine::{
        admission::{Budget, TrackerRoom},
        conditions::Conditions,
    },
    model::{settings::Rules, text},
    triage::{Policy, Triage},
};

/// The rest of the engine, to read only. A detector changes it by returning findings.
pub(crate) struct Context<'a> {
    pub now: Millis,
    pub rules: &'a Rules,
    pub triage: &'a Triage,
    pub conditions: &'a Conditions,
    pub room: TrackerRoom,
    pub salt: u64,
}

impl<'a> Context<'a> {
    pub(crate) fn new(summary: &Summary, policy: &'a Policy, conditions: &'a Conditions, budget: Budget) -> Self {
        Self {
            now: summary.time,
            rules: &policy.rules,
            triage: &policy.triage,
            conditions,
            room: budget.room_for_trackers(),
            salt: summary.salt,
        }
    }

    /// A producer's name for a quota or a component, without secrets. One that had a secret ends in a
    /// hash of the original, so that two that look alike when masked stay apart.
    pub(super) fn distinct_name<'name>(&self, name: &'name str) -> Cow<'name, str> {
        let masked = self.triage.safe_name(name, text::name);
        if masked == text::name(name) {
            return masked;
        }
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), self.salt);
        format!("{}~{:08x}", text::prefix(&masked, 112), hash >> 32).into()
    }
}
