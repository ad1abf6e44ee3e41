//! The rules of `docs/rules.md` and `docs/guard.md` with their default figures, written plainly.
//!
//! It uses no code of the engine, and nothing in it has an index, a limit or a batch.
//! Each file is one subject. Where the manual leaves a detail open, a comment here states the choice.

mod calls;
mod circuits;
mod clock;
mod conditions;
mod failures;
mod flapping;
mod guard;
mod heartbeats;
mod holds;
mod operations;
mod outages;
mod outcomes;
mod quotas;
mod scopes;
mod surges;

use std::collections::BTreeSet;

use faultgate_proto::v1::{EndReason, Record, Totals, record};

pub(super) use self::conditions::{Condition, Kind};

/// Milliseconds: a span, or a time since the Unix epoch.
type Time = u64;

const SECOND: Time = 1000;
const MINUTE: Time = 60 * SECOND;
const HOUR: Time = 60 * MINUTE;
const DAY: Time = 24 * HOUR;

const NOTIFY_AFTER: Time = 2 * MINUTE;
const SUCCESS_QUIET: Time = 10 * SECOND;
const TIER_B_QUIET: Time = 5 * MINUTE;
const LONGEST_WAIT: Time = 31 * DAY;

/// All that a lane knows.
#[derive(Default)]
pub(super) struct Model {
    now: Time,
    /// Oldest first.
    pub conditions: Vec<Condition>,
    /// Every condition that has ended, as it was then.
    pub ended: Vec<(Condition, EndReason)>,
    pub totals: Totals,
    /// The names of the rules that have applied. They show what a history has tested.
    pub applied: BTreeSet<&'static str>,
    outages: Vec<outages::Outage>,
    watches: Vec<circuits::Watch>,
    rates: Vec<surges::Rate>,
    guards: Vec<guard::Guard>,
    comebacks: Vec<flapping::Comebacks>,
    quotas: Vec<quotas::Allowance>,
    components: Vec<heartbeats::Component>,
}

impl Model {
    pub(super) fn starting_at(now: Time) -> Self {
        Self { now, ..Self::default() }
    }

    pub(super) fn receive(&mut self, service: &str, record: &Record) {
        match record.kind.as_ref().unwrap() {
            record::Kind::Failure(failure) => self.receive_failure(service, failure),
            record::Kind::Outcome(outcome) => self.receive_outcome(service, outcome),
            record::Kind::Calls(calls) => self.receive_calls(service, calls),
            record::Kind::Quota(quota) => self.receive_quota(service, quota),
            record::Kind::Heartbeat(beat) => self.receive_heartbeat(service, beat),
        }
        // A record can make something due at once.
        self.wait(0);
    }

    fn note(&mut self, rule: &'static str) {
        self.applied.insert(rule);
    }
}
