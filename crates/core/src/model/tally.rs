//! What a frame adds to the metrics. It travels beside the frame, and counts once that is stored.

use std::collections::BTreeMap;

use faultgate_proto::v1::{Category, Flaw, GapReason, NoticeKind, Tier};

/// The counts of one frame.
#[derive(Debug, Default)]
pub struct Tally {
    /// How much each counter grows.
    pub counts: BTreeMap<Counter, f64>,
    /// The milliseconds that each operation took to recover, by service and category.
    pub recoveries: BTreeMap<(String, Category), Vec<u64>>,
}

/// By how much the conditions of each service and tier have grown or shrunk.
pub type StandingChanges = BTreeMap<(String, Tier), Standing>;

/// A number of conditions, or a change in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// Those that stand.
    pub conditions: i64,
    /// Those that stand at `notify`.
    pub notifying: i64,
}

impl Standing {
    /// Applies a change.
    pub fn add(&mut self, change: Self) {
        self.conditions += change.conditions;
        self.notifying += change.notifying;
    }
}

/// A counter and its labels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are label values")]
pub enum Counter {
    /// Failures read, whatever became of them.
    Failures {
        service: String,
        category: Category,
        code: String,
        tier: Tier,
    },
    /// Failures that the rate limit kept out of notices.
    Suppressed {
        service: String,
        category: Category,
        code: String,
    },
    /// Failures that have a dependency.
    DependencyFailures { service: String, dependency: String },
    /// Calls that producers reported.
    DependencyCalls {
        service: String,
        dependency: String,
        ok: bool,
    },
    /// Operations that ended.
    Outcomes {
        service: String,
        category: Category,
        tier: Tier,
        outcome: Ending,
    },
    /// Failures that named a fallback.
    Fallbacks {
        service: String,
        component: String,
        fallback: String,
    },
    /// Records that could not be fully read.
    Flawed { service: String, flaw: Flaw },
    /// What failures cost.
    Wasted { service: String, unit: String },
    /// Suggestions that took a step.
    Suggestions { service: String, step: Step },
    /// Notices written to the feed.
    Notices { kind: NoticeKind },
    /// Conditions ended for want of room.
    Evictions { tier: Tier },
    /// Operations that had no room to be tracked one by one.
    Untracked,
    /// Those of them that have entered the recovery rate.
    Estimated,
    /// Input messages that were skipped, since their sender and sequence had been read.
    Duplicates,
    /// Input messages that were never read.
    InputLost { reason: GapReason },
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The numerator of the recovery rate.
    Recovered,
    /// A fallback did the work. Counts as recovered in the rate.
    FellBack,
    /// Counts against the rate.
    GaveUp,
    /// It was being retried and was never heard of again. Counts against the rate.
    Abandoned,
    /// Not in the rate.
    Interrupted,
    /// Not in the rate.
    Reconnected,
    /// Not in the rate.
    Closed,
}

/// A step in the life of a suggestion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// It was shown for a reported failure.
    Suggested,
    /// An outcome named it, or gave a note.
    Applied,
    /// Its failure recovered.
    Resolved,
}

impl Tally {
    pub(crate) fn add(&mut self, counter: Counter, amount: f64) {
        *self.counts.entry(counter).or_default() += amount;
    }
}
