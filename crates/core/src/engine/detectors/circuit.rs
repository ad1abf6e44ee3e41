//! Raises `CIRCUIT_OPEN` when a service's calls to a dependency mostly fail, and its instances agree on that.
//!
//! The recent calls are not in the journal. An open circuit is a condition, and so survives its owner. For one that
//! has yet to open, the next owner has calls enough within seconds.
//!
//! The calls take up to a thirty-second of `limits.state_bytes` besides the state, and beyond that the busiest
//! dependencies lose their oldest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use faultgate_proto::{
    journal::{ConditionKind, Timing, TrackerKey},
    v1::{Category, Failure, Tier},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    circuit_reports::{Report, Summary, VOTE_LASTS, WAIT, by_scope},
    context::Context,
    finding::{Alarm, AlarmClass, Finding, Memory},
    watched::key_of,
};
use crate::{
    Millis,
    engine::{
        conditions::{Key, OTHER_DEPENDENCY, calls::Calls},
        timers::Timers,
    },
    model::{names::Code, scope, settings::Rules},
};

/// A review reads all of a dependency's reports, so new ones bring it on no more often than this.
const REVIEW_EVERY: Millis = 250;
const CIRCUIT: AlarmClass = AlarmClass {
    category: Category::Network,
    code: Code::stored("CIRCUIT_OPEN"),
    tier: Tier::B,
    kind: ConditionKind::Circuit,
    silent: false,
};

#[derive(Debug)]
pub(crate) struct Circuits {
    /// By a hash of service, environment and dependency.
    watches: foldhash::HashMap<u64, Watch>,
    reviews: Timers<u64>,
    bytes: usize,
    salt: u64,
}

/// The recent calls of one service and environment to one dependency.
#[derive(Debug, Default)]
struct Watch {
    service: String,
    environment: String,
    dependency: String,
    /// Oldest first.
    reports: VecDeque<Report>,
    /// The scopes that had enough failures at the last review, and since when they have.
    suspects: BTreeMap<String, Millis>,
    reviewed_at: Millis,
}

impl Circuits {
    pub(super) fn new(salt: u64) -> Self {
        Self {
            watches: Default::default(),
            reviews: Timers::default(),
            bytes: 0,
            salt,
        }
    }

    /// Takes calls that are no sample. `is_held` says that a circuit is open at or above their scope.
    pub(crate) fn note_calls(&mut self, calls: &Calls<'_>, instance: &str, is_held: bool, context: &Context<'_>) {
        let Context { now, rules, .. } = *context;
        if rules.circuit_after == 0 || calls.dependency == OTHER_DEPENDENCY {
            return;
        }
        let id = key_of([calls.service, calls.environment, calls.dependency, ""], self.salt);
        let watch = self.watches.entry(id).or_insert_with(|| {
            let watch = Watch {
                service: calls.service.into(),
                environment: calls.environment.into(),
                dependency: calls.dependency.into(),
                ..Watch::default()
            };
            self.bytes += watch.bytes();
            watch
        });
        self.bytes -= watch.forget_the_past(now, rules);

        let suspicions = scope::at_and_above(calls.scope.as_str()).filter_map(|scope| watch.suspects.get(scope));
        let suspected_for = suspicions.min().map(|&since| now.saturating_sub(since));
        let report = Report {
            at: now,
            scope: calls.scope.as_str().into(),
            instance: xxh3_64_with_seed(instance.as_bytes(), self.salt),
            counts: calls.counts,
            suspected_for: if is_held { Some(Millis::MAX) } else { suspected_for },
        };
        self.bytes += report.bytes();
        watch.reports.push_back(report);
        if !is_held && (calls.counts.failed > 0 || suspected_for.is_some()) {
            self.reviews
                .set_no_later_than(id, now.max(watch.reviewed_at + REVIEW_EVERY));
        }
        if self.bytes > context.room.watched {
            self.make_room();
        }
    }

    /// Whether the calls work for half of the instances within an open circuit, so that the rest are just sick.
    pub(crate) fn is_disputed(&self, circuit: &Key<'_>, context: &Context<'_>) -> bool {
        let Some(watch) = self.watches.get(&self.id_of(circuit)) else {
            return false;
        };
        let summaries = by_scope(watch.reports.iter(), context.now, context.rules);
        let summary = summaries.get(circuit.scope.as_str());
        summary.is_some_and(|summary| summary.has_a_success() && !summary.instances_agree())
    }

    /// A circuit has ended, and the failures from before must not open the next.
    pub(crate) fn note_end(&mut self, circuit: &Key<'_>) {
        let is_within = |scope: &str| scope::contains(circuit.scope.as_str(), scope);
        if let Some(watch) = self.watches.get_mut(&self.id_of(circuit)) {
            self.bytes -= watch.bytes();
            watch
                .reports
                .retain(|report| report.counts.failed == 0 || !is_within(&report.scope));
            watch
                .suspects
                .retain(|suspect, _| !is_within(suspect) && !scope::contains(suspect, circuit.scope.as_str()));
            self.bytes += watch.bytes();
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.reviews.next()
    }

    pub(super) fn on_due(&mut self, context: &Context<'_>) -> Vec<Finding> {
        let Some(id) = self.reviews.pop(context.now) else {
            return Vec::new();
        };
        let Some(watch) = self.watches.get_mut(&id).filter(|_| context.rules.circuit_after > 0) else {
            return Vec::new();
        };
        let down = watch.review(context);
        let ends_of_waits = watch.suspects.values().map(|since| since + WAIT);
        if let Some(next) = ends_of_waits.filter(|&end| end > context.now).min() {
            self.reviews.set(id, next);
        }
        let alarms = down.iter().map(|scope| watch.alarm(scope));
        alarms
            .filter(|alarm| context.conditions.has_room_for_dependency(&alarm.key()))
            .map(|alarm| Finding::Raise(Box::new(alarm)))
            .collect()
    }

    /// The larger watches lose the older half of their reports, so a flood of calls evicts itself.
    fn make_room(&mut self) {
        let half_of_average = self.bytes / self.watches.len().max(1) / 2;
        self.watches.retain(|id, watch| {
            if watch.bytes() >= half_of_average {
                watch.reports.drain(..watch.reports.len().div_ceil(2));
                watch.reports.shrink_to_fit();
            }
            if watch.reports.is_empty() {
                self.reviews.cancel(id);
            }
            !watch.reports.is_empty()
        });
        self.bytes = self.watches.values().map(Watch::bytes).sum();
    }

    fn id_of(&self, key: &Key<'_>) -> u64 {
        key_of([key.service, key.environment, key.dependency, ""], self.salt)
    }
}

impl Watch {
    fn bytes(&self) -> usize {
        let names = self.service.len() + self.environment.len() + self.dependency.len();
        256 + names + self.reports.iter().map(Report::bytes).sum::<usize>()
    }

    /// Forgets what is too old to matter, and returns the bytes that this frees.
    fn forget_the_past(&mut self, now: Millis, rules: &Rules) -> usize {
        let has_no_vote = |report: &Report| now > report.at + VOTE_LASTS;
        if self.reports.back().is_none_or(has_no_vote) {
            self.suspects.clear();
        }
        // Where traffic is thin, older failures may still be part of a run.
        let is_spent =
            |report: &&Report| has_no_vote(report) && (report.counts.ok > 0 || now >= report.at + rules.tier_b_quiet.0);
        let old = self.reports.iter().take_while(is_spent).count();
        self.reports.drain(..old).map(|report| report.bytes()).sum()
    }

    /// Brings the suspects up to date, and returns the scopes whose circuits are to open.
    fn review(&mut self, context: &Context<'_>) -> Vec<String> {
        let Context { now, rules, .. } = *context;
        let whole_service = self.alarm("");
        let open = context.conditions.circuits_of(&whole_service.key());
        let held: BTreeSet<&str> = open.map(|circuit| circuit.description.scope.as_str()).collect();
        // A tenant that has its circuit is no evidence against the others.
        let is_free = |report: &&Report| !scope::at_and_above(&report.scope).any(|scope| held.contains(scope));
        let summaries = by_scope(self.reports.iter().filter(is_free), now, rules);

        let failing = summaries
            .iter()
            .filter(|(_, summary)| summary.has_enough_failures(rules));
        let since = |scope: &str| self.suspects.get(scope).copied().unwrap_or(now);
        let suspects: BTreeMap<_, _> = failing
            .clone()
            .map(|(&scope, _)| (scope.to_owned(), since(scope)))
            .collect();
        // A pod with a broken network fails for every tenant, also for those that no other pod has called for lately.
        let cut_off = summaries.get("").map(Summary::cut_off_instances).unwrap_or_default();
        let is_one_pods_fault = |scope: &str, summary: &Summary<'_>| {
            let fails_in = summary.only_witness().and_then(|instance| cut_off.get(&instance));
            fails_in.is_some_and(|fails_in| !scope::contains(scope, fails_in))
        };
        let agreed = failing.filter(|(scope, summary)| {
            summary.instances_agree() && !summary.has_a_working_scope() && !is_one_pods_fault(scope, summary)
        });
        let mut down = closest_scopes(&agreed.map(|(&scope, summary)| (scope, summary)).collect());
        down.retain(|scope| now >= since(scope) + WAIT);

        self.suspects = suspects;
        self.reviewed_at = now;
        down
    }

    fn alarm(&self, scope: &str) -> Alarm {
        Alarm {
            about: TrackerKey {
                service: self.service.clone(),
                scope: scope.into(),
                ..TrackerKey::default()
            },
            environment: self.environment.clone(),
            dependency: self.dependency.clone(),
            class: CIRCUIT,
            sample: Failure {
                message: format!("Calls to {} keep failing, so guards hold them back.", self.dependency),
                ..Failure::default()
            },
            timing: Timing::default(),
            replaces: None,
            memory: Memory::Nothing,
        }
    }
}

/// For each of the widest scopes that are `down`, the narrowest one that has all of its failing calls.
fn closest_scopes(down: &BTreeMap<&str, &Summary<'_>>) -> Vec<String> {
    let is_down = |scope: &&str| down.contains_key(*scope);
    let widest = down
        .iter()
        .filter(|(scope, _)| !scope::at_and_above(scope).skip(1).any(|above| is_down(&above)));
    widest
        .filter_map(|(_, summary)| scope::at_and_above(summary.failing_scope()?).find(is_down))
        .map(String::from)
        .collect()
}
