//! What a detector asks the engine to do.

use faultgate_proto::{
    journal::{ConditionKind, Timing, Tracker, TrackerKey},
    v1::{Category, EndReason, Failure, Tier},
};

use crate::{
    engine::conditions::Key,
    model::names::{Code, ConditionNumber, Scope},
};

#[derive(Debug, PartialEq)]
pub(crate) enum Finding {
    /// Open a condition, or renew it if it is open, as far as the limits allow.
    Raise(Box<Alarm>),
    /// Keep a condition from expiring, and give it this timing.
    Renew(ConditionNumber, Timing),
    End(ConditionNumber, EndReason),
    /// End a condition as recovered, or have it wait for quiet if it is flapping.
    Recovered(ConditionNumber),
    /// The outage that paged with this condition is over, so it ends unless an operation still fails in it.
    OutageOver(ConditionNumber),
    /// A quota or a component cannot be watched, because the state is full.
    NoRoom,
}

/// A condition of the gateway's own making. It counts no failures.
#[derive(Debug, PartialEq)]
pub(crate) struct Alarm {
    /// Its service and scope, and in `name` its fingerprint.
    pub about: TrackerKey,
    pub environment: String,
    pub dependency: String,
    pub class: AlarmClass,
    /// What subscribers are shown.
    pub sample: Failure,
    pub timing: Timing,
    /// A milder condition that ends as escalated when this one opens.
    pub replaces: Option<ConditionNumber>,
    /// What its detector is to remember if it is raised.
    pub memory: Memory,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Memory {
    /// This tracker, which is to name the condition.
    Tracker(Tracker),
    /// That the error rate with this key has a surge.
    ErrorRate(u64),
    /// The condition is all that it needs.
    Nothing,
}

impl Alarm {
    pub(crate) fn key(&self) -> Key<'_> {
        Key {
            environment: &self.environment,
            dependency: &self.dependency,
            ..self.class.key(&self.about)
        }
    }
}

/// What all the alarms of one sort have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AlarmClass {
    pub category: Category,
    pub code: Code<&'static str>,
    pub tier: Tier,
    pub kind: ConditionKind,
    pub silent: bool,
}

impl AlarmClass {
    pub(crate) fn key(self, about: &TrackerKey) -> Key<'_> {
        Key {
            service: &about.service,
            scope: Scope::stored(&about.scope),
            category: self.category,
            code: self.code,
            fingerprint: &about.name,
            environment: "",
            dependency: "",
            tier: self.tier,
            kind: self.kind,
            silent: self.silent,
            folded: false,
        }
    }
}

/// The condition that a tracker raised, which may have ended since.
pub(super) fn raised_by(tracker: &Tracker) -> Option<ConditionNumber> {
    (tracker.condition != 0).then_some(ConditionNumber(tracker.condition))
}
