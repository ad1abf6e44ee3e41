//! What the recent calls to one dependency show: in which scopes enough have failed, and who says otherwise.
//!
//! An instance is failing in a scope if its latest report there has no success, or if `circuit_percent` of its calls
//! there failed. A success from before there were enough failures counts for only 2 s, so that it delays nothing.
//! One from the first second after that counts for its instance, but speaks for its scope for only 2 s.
//!
//! No circuit opens on the failures of a single instance that fails in other scopes too and works in none, while
//! calls work for another instance.

use std::collections::BTreeMap;

use faultgate_proto::journal::CallCounts;

use crate::{
    Millis,
    engine::conditions::calls,
    model::{scope, settings::Rules},
};

/// The share of failed calls is taken over this long.
const WINDOW: Millis = 10_000;
/// A share needs this many times the calls that a run of failures does.
const CALLS_FOR_A_SHARE: u64 = 4;
/// Healthy instances report only once they see a condition, so a circuit waits this long for them.
pub(super) const WAIT: Millis = 2000;
/// How long an instance's latest report speaks for it.
pub(super) const VOTE_LASTS: Millis = 30_000;
/// Clients gather their counts for this long, so a success may be that much older than its report.
const REPORTING_DELAY: Millis = 1000;

/// One `Calls` record.
#[derive(Debug)]
pub(super) struct Report {
    pub at: Millis,
    pub scope: Box<str>,
    /// A hash of its name.
    pub instance: u64,
    pub counts: CallCounts,
    /// For how long its scope had been suspected of being down, if it was.
    pub suspected_for: Option<Millis>,
}

impl Report {
    pub(super) fn bytes(&self) -> usize {
        96 + self.scope.len()
    }
}

/// What one instance says of one scope.
#[derive(Clone, Copy, Debug)]
struct Vote<'a> {
    scope: &'a str,
    instance: u64,
    is_failing: bool,
    /// It is a success that may be from before the failures, and its scope has said nothing since.
    is_doubtful: bool,
}

/// The calls of one scope and those below it.
#[derive(Debug, Default)]
pub(super) struct Summary<'a> {
    in_window: CallCounts,
    failed_in_a_row: u64,
    votes: Vec<Vote<'a>>,
}

/// Sums up `reports`, which are oldest first, for each scope that has any at or below it.
pub(super) fn by_scope<'a>(
    reports: impl Iterator<Item = &'a Report>,
    now: Millis,
    rules: &Rules,
) -> BTreeMap<&'a str, Summary<'a>> {
    let mut summaries: BTreeMap<&str, Summary<'_>> = BTreeMap::new();
    let mut callers: BTreeMap<(&str, u64), (&Report, CallCounts)> = BTreeMap::new();
    for report in reports {
        let is_in_window = now < report.at + WINDOW;
        let recent = if is_in_window {
            report.counts
        } else {
            CallCounts::default()
        };
        for scope in scope::at_and_above(&report.scope) {
            let summary = summaries.entry(scope).or_default();
            summary.in_window = calls::add(Some(summary.in_window), recent);
            summary.failed_in_a_row = match report.counts.ok {
                0 => summary.failed_in_a_row + report.counts.failed,
                _ => 0,
            };
        }
        let caller = (&*report.scope, report.instance);
        let earlier = callers.get(&caller).map(|&(_, in_window)| in_window);
        callers.insert(caller, (report, calls::add(earlier, recent)));
    }
    for (latest, in_window) in callers.into_values() {
        let Some(vote) = vote(latest, in_window, now, rules) else {
            continue;
        };
        for scope in scope::at_and_above(vote.scope) {
            summaries.entry(scope).or_default().votes.push(vote);
        }
    }
    summaries
}

/// `None` if the instance's latest report is too old to count.
fn vote<'a>(latest: &'a Report, in_window: CallCounts, now: Millis, rules: &Rules) -> Option<Vote<'a>> {
    let age = now.saturating_sub(latest.at);
    let is_failing = latest.counts.ok == 0 || mostly_fail(in_window, rules);
    // A success from before the suspicion must not outlast the wait.
    let lasts = if is_failing || latest.suspected_for.is_some() {
        VOTE_LASTS
    } else {
        WAIT
    };
    (age <= lasts).then_some(Vote {
        scope: &latest.scope,
        instance: latest.instance,
        is_failing,
        is_doubtful: !is_failing && age > WAIT && latest.suspected_for < Some(REPORTING_DELAY),
    })
}

fn mostly_fail(CallCounts { ok, failed }: CallCounts, rules: &Rules) -> bool {
    failed > 0 && failed * 100 >= (ok + failed) * u64::from(rules.circuit_percent)
}

impl<'a> Summary<'a> {
    pub(super) fn has_enough_failures(&self, rules: &Rules) -> bool {
        let run = u64::from(rules.circuit_after);
        let has_enough_calls = self.in_window.ok + self.in_window.failed >= run * CALLS_FOR_A_SHARE;
        self.failed_in_a_row >= run || (has_enough_calls && mostly_fail(self.in_window, rules))
    }

    /// Whether more than half of the instances that report are failing.
    pub(super) fn instances_agree(&self) -> bool {
        let instances = leads(self.votes.iter().map(|vote| (vote.instance, vote.is_failing)));
        let failing = instances.values().filter(|&&lead| lead > 0).count();
        2 * failing > instances.len()
    }

    /// Whether a circuit here would hold a scope whose calls work.
    pub(super) fn has_a_working_scope(&self) -> bool {
        let certain = self.votes.iter().filter(|vote| !vote.is_doubtful);
        let scopes = leads(certain.map(|vote| (vote.scope, vote.is_failing)));
        scopes.values().any(|&lead| lead <= 0)
    }

    pub(super) fn has_a_success(&self) -> bool {
        self.votes.iter().any(|vote| !vote.is_failing)
    }

    /// The instances for which nothing works while it does for others, each with the closest scope of all its calls.
    pub(super) fn cut_off_instances(&self) -> BTreeMap<u64, &'a str> {
        let mut cut_off = BTreeMap::new();
        if self.has_a_success() {
            for vote in &self.votes {
                let shared = cut_off.entry(vote.instance).or_insert(vote.scope);
                *shared = scope::shared(shared, vote.scope);
            }
            for working in self.votes.iter().filter(|vote| !vote.is_failing) {
                cut_off.remove(&working.instance);
            }
        }
        cut_off
    }

    /// The instance that all the failing calls come from, if there is only one.
    pub(super) fn only_witness(&self) -> Option<u64> {
        let mut failing = self.votes.iter().filter(|vote| vote.is_failing);
        let first = failing.next()?.instance;
        failing.all(|vote| vote.instance == first).then_some(first)
    }

    /// The closest scope that the failing calls share.
    pub(super) fn failing_scope(&self) -> Option<&'a str> {
        let failing = self.votes.iter().filter(|vote| vote.is_failing);
        failing
            .map(|vote| vote.scope)
            .reduce(|shared, other| scope::shared(shared, other))
    }
}

/// For each group, by how many its failing votes outnumber its others.
fn leads<Group: Ord>(votes: impl Iterator<Item = (Group, bool)>) -> BTreeMap<Group, i64> {
    let mut leads = BTreeMap::new();
    for (group, is_failing) in votes {
        *leads.entry(group).or_default() += if is_failing { 1 } else { -1 };
    }
    leads
}
