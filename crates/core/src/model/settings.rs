//! Every duration, rate and cap of the rules.

use std::num::NonZeroU32;

use faultgate_proto::v1::Category;
use serde::{Deserialize, Serialize};

use crate::model::{
    by_name::ByName,
    text,
    units::{Size, Span},
};

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// When things are said, and how long they stand.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Lets `high` severity block too, for usage and auth.
    pub high_blocks: bool,
    /// An update leaves this long after the first record that needs one.
    pub batch_window: Span,
    /// Repeats of a condition gather for this long.
    pub repeat_window: Span,
    /// Tier A ends after this much quiet.
    pub tier_a_quiet: Span,
    /// Tier B ends after this much quiet once its next retry was due.
    pub tier_b_quiet: Span,
    /// Tier C and warnings are kept for this long.
    pub tier_c_quiet: Span,
    /// A folded condition needs this much quiet to end, and a flapping one at least this much.
    pub storm_quiet: Span,
    /// An outage or a surge that lasts this long becomes `notify`.
    pub notify_after: Span,
    /// The failures, well apart, that make an outage of requests that fail one after another.
    /// Zero turns that off, so that only an operation that is still retrying pages.
    pub notify_failures: u32,
    /// The failures of one error through `notify_after` that can make a surge. Zero turns surges off.
    pub surge_failures: u32,
    /// Once calls to a dependency work, what stands on it ends after this long without a failure.
    pub success_quiet: Span,
    /// Failed calls in a row that open a circuit. Zero turns circuits off.
    pub circuit_after: u32,
    /// The share of failed calls within 10 s that opens one too, if there were four times `circuit_after` calls.
    pub circuit_percent: u8,
    /// Give-ups in a row that pause a scope. Zero turns the guard off.
    pub pause_after: u32,
    /// The first pause. Each further one is twice as long.
    pub pause_first: Span,
    /// The longest pause.
    pub pause_max: Span,
    /// Reopenings within `flap_window` that mark a condition as flapping. Zero turns that off.
    pub flap_after: u8,
    /// See `flap_after`.
    pub flap_window: Span,
    /// The most quiet that a flapping condition can need to end.
    pub flap_quiet_max: Span,
    /// An incident ends when none of its conditions has stood for this long.
    pub incident_quiet: Span,
    /// An incident is kept for this long after its last condition.
    pub incident_retention: Span,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            high_blocks: false,
            batch_window: Span(100),
            repeat_window: Span(SECOND),
            tier_a_quiet: Span(30 * DAY),
            tier_b_quiet: Span(5 * MINUTE),
            tier_c_quiet: Span(DAY),
            storm_quiet: Span(30 * SECOND),
            notify_after: Span(2 * MINUTE),
            notify_failures: 3,
            surge_failures: 100,
            success_quiet: Span(10 * SECOND),
            circuit_after: 5,
            circuit_percent: 80,
            pause_after: 3,
            pause_first: Span(5 * MINUTE),
            pause_max: Span(8 * HOUR),
            flap_after: 3,
            flap_window: Span(5 * MINUTE),
            flap_quiet_max: Span(15 * MINUTE),
            incident_quiet: Span(2 * MINUTE),
            incident_retention: Span(7 * DAY),
        }
    }
}

/// How much is said, and how much is kept.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Notices a second for each service, category and code. The rest is suppressed or folded.
    pub rate: NonZeroU32,
    /// How many of them may come at once.
    pub burst: NonZeroU32,
    /// New codes a second for each service, and new fingerprints for each code, in bursts of ten
    /// times as many. The rest is counted under `_OTHER`.
    pub new_key_rate: NonZeroU32,
    /// Notices a second, in all, for subscribers of exactly the scope of a suppressed tier C failure.
    pub own_scope_rate: NonZeroU32,
    /// Tier A conditions for each service and code. An overflow condition counts the rest.
    pub tier_a_conditions: NonZeroU32,
    /// A lane's conditions and operations. When it is full, tier C goes first, then tier B.
    pub state_bytes: Size,
    /// A lane's history. When it is full, the stalest entries go first, and those with a working fix last.
    pub history_bytes: Size,
    /// A lane's incidents. When it is full, detail goes before totals, and old incidents before open ones.
    pub incident_bytes: Size,
    /// Other rates for some failures. The first entry that matches applies.
    pub overrides: Vec<Override>,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            rate: count(10),
            burst: count(50),
            new_key_rate: count(20),
            own_scope_rate: count(1000),
            tier_a_conditions: count(10_000),
            state_bytes: Size(16 << 20),
            history_bytes: Size(2 << 20),
            incident_bytes: Size(4 << 20),
            overrides: Vec::new(),
        }
    }
}

impl Limits {
    /// The rate and burst of one key.
    pub(crate) fn allowance(&self, service: &str, category: Category, code: &str) -> (NonZeroU32, NonZeroU32) {
        let found = self.overrides.iter().find(|entry| {
            entry.service.as_ref().is_none_or(|wanted| wanted == service)
                && entry.category.is_none_or(|wanted| wanted.0 == category)
                && entry.code.as_ref().is_none_or(|wanted| text::code(wanted) == code)
        });
        found.map_or((self.rate, self.burst), |entry| {
            (entry.rate, entry.burst.unwrap_or(self.burst))
        })
    }
}

/// A rate for the failures that match every field given.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Override {
    service: Option<String>,
    category: Option<ByName<Category>>,
    code: Option<String>,
    rate: NonZeroU32,
    burst: Option<NonZeroU32>,
}
