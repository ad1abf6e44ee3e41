//! When failing calls open a circuit, and when that pages.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_proto::v1::{Calls, Category, EndReason, Tier};

use super::{
    Model, NOTIFY_AFTER, SECOND, TIER_B_QUIET, Time,
    conditions::{Key, Kind},
    scopes::{is_within, overlap, shared},
};

const IN_A_ROW: u32 = 5;
const FEWEST_CALLS: u32 = 20;
const PERCENT: u32 = 80;
const WINDOW: Time = 10 * SECOND;
const WAIT: Time = 2 * SECOND;
const VOTE_LASTS: Time = 30 * SECOND;
const REVIEW_EVERY: Time = 250;

#[derive(Clone)]
struct Report {
    at: Time,
    calls: Calls,
    /// For how long a scope at or above its own had had enough failures.
    suspected_for: Option<Time>,
}

/// The calls of one service and environment to one dependency.
#[derive(Default)]
pub(super) struct Watch {
    /// The key of its circuit for the whole service.
    key: Key,
    reports: Vec<Report>,
    suspected_since: BTreeMap<String, Time>,
    reviewed_at: Time,
    pub review_at: Option<Time>,
}

/// The key of the circuit at `scope` for the service, environment and dependency of `key`.
fn circuit(key: &Key, scope: &str) -> Key {
    Key {
        service: key.service.clone(),
        environment: key.environment.clone(),
        dependency: key.dependency.clone(),
        scope: scope.into(),
        category: Category::Network,
        code: "CIRCUIT_OPEN".into(),
        tier: Tier::B,
        kind: Kind::Circuit,
        ..Key::default()
    }
}

fn within(reports: &[Report], scope: &str) -> Vec<Report> {
    let inside = reports.iter().filter(|report| is_within(&report.calls.scope, scope));
    inside.cloned().collect()
}

/// Whether 80% of at least `fewest` calls have failed in the last ten seconds.
fn mostly_fail(reports: &[Report], fewest: u32, now: Time) -> bool {
    let recent = || reports.iter().filter(|report| now - report.at < WINDOW);
    let failed: u32 = recent().map(|report| report.calls.failed).sum();
    let all = failed + recent().map(|report| report.calls.ok).sum::<u32>();
    all >= fewest && 100 * failed >= PERCENT * all
}

fn failed_in_a_row(reports: &[Report]) -> u32 {
    let since_a_success = reports.iter().rev().take_while(|report| report.calls.ok == 0);
    since_a_success.map(|report| report.calls.failed).sum()
}

/// The latest report of each instance in each scope, if it still counts, and whether its calls there fail.
fn votes(reports: &[Report], now: Time) -> Vec<(Report, bool)> {
    let mut by_caller: BTreeMap<_, Vec<Report>> = BTreeMap::new();
    for report in reports {
        let caller = (&report.calls.scope, &report.calls.instance);
        by_caller.entry(caller).or_default().push(report.clone());
    }
    let mut votes = Vec::new();
    for own in by_caller.values() {
        let latest = own.last().unwrap();
        let fails = latest.calls.ok == 0 || mostly_fail(own, 1, now);
        let lasts = if fails || latest.suspected_for.is_some() {
            VOTE_LASTS
        } else {
            WAIT
        };
        if now - latest.at <= lasts {
            votes.push((latest.clone(), fails));
        }
    }
    votes
}

/// For each instance or scope, whether more than half of its votes say that calls fail.
fn verdicts(votes: &[(Report, bool)], group: fn(&Calls) -> &String) -> Vec<bool> {
    let groups: BTreeSet<_> = votes.iter().map(|(report, _)| group(&report.calls)).collect();
    let of = |name| {
        let own = votes.iter().filter(|(report, _)| group(&report.calls) == name);
        mostly(&own.map(|&(_, fails)| fails).collect::<Vec<_>>())
    };
    groups.into_iter().map(of).collect()
}

fn mostly(answers: &[bool]) -> bool {
    2 * answers.iter().filter(|&&yes| yes).count() > answers.len()
}

fn instances_agree(votes: &[(Report, bool)]) -> bool {
    mostly(&verdicts(votes, |calls| &calls.instance))
}

/// A success in the first second of a suspicion may be from before it, and speaks for its scope only through the wait.
fn a_scope_works(votes: &[(Report, bool)], now: Time) -> bool {
    let mut votes = votes.to_vec();
    votes.retain(|(report, fails)| *fails || now - report.at <= WAIT || report.suspected_for >= Some(SECOND));
    verdicts(&votes, |calls| &calls.scope).contains(&false)
}

/// Whether the failures in `scope` are all of one instance, which fails elsewhere too and works nowhere, though another does.
fn is_one_pods_fault(all_votes: &[(Report, bool)], scope: &str) -> bool {
    let is_inside = |report: &Report| is_within(&report.calls.scope, scope);
    let failing_inside = all_votes.iter().filter(|(report, fails)| *fails && is_inside(report));
    let witnesses: BTreeSet<_> = failing_inside.map(|(report, _)| &report.calls.instance).collect();
    let (own, others): (Vec<_>, Vec<_>) = all_votes
        .iter()
        .partition(|(report, _)| witnesses.contains(&report.calls.instance));
    witnesses.len() == 1
        && own.iter().all(|(_, fails)| *fails)
        && own.iter().any(|(report, _)| !is_inside(report))
        && others.iter().any(|(_, fails)| !fails)
}

impl Model {
    fn watch(&mut self, key: &Key) -> &mut Watch {
        let key = circuit(key, "");
        if !self.watches.iter().any(|watch| watch.key == key) {
            self.watches.push(Watch {
                key: key.clone(),
                ..Watch::default()
            });
        }
        self.watches.iter_mut().find(|watch| watch.key == key).unwrap()
    }

    fn circuits_of(&self, key: &Key) -> Vec<Key> {
        self.keys_where(|condition| condition.key == circuit(key, &condition.key.scope))
    }

    pub(super) fn circuit_over(&self, key: &Key, scope: &str) -> Option<Key> {
        self.circuits_of(key)
            .into_iter()
            .find(|open| is_within(scope, &open.scope))
    }

    /// A new owner knows the open circuits, but not the calls before it.
    pub(crate) fn change_owner(&mut self) {
        self.watches.clear();
    }

    pub(super) fn count_towards_circuit(&mut self, service: &str, calls: &Calls) {
        if calls.sampled {
            return self.note("circuit: sampled calls do not count");
        }
        let now = self.now;
        let key = Key {
            service: service.into(),
            environment: calls.environment.clone(),
            dependency: calls.dependency.clone(),
            ..Key::default()
        };
        let is_held = self.circuit_over(&key, &calls.scope).is_some();
        let watch = self.watch(&key);
        watch.reports.retain(|report| now - report.at < TIER_B_QUIET);
        if watch.reports.iter().all(|report| now - report.at > VOTE_LASTS) {
            watch.suspected_since.clear();
        }
        let above = watch
            .suspected_since
            .iter()
            .filter(|(scope, _)| is_within(&calls.scope, scope));
        let suspected_for = above.map(|(_, since)| now - since).max();
        watch.reports.push(Report {
            at: now,
            calls: calls.clone(),
            suspected_for: if is_held { Some(Time::MAX) } else { suspected_for },
        });
        if !is_held && (calls.failed > 0 || suspected_for.is_some()) {
            let soon = now.max(watch.reviewed_at + REVIEW_EVERY);
            watch.review_at = Some(watch.review_at.map_or(soon, |planned| planned.min(soon)));
        }
    }

    pub(super) fn review_circuits(&mut self) {
        let due = self
            .watches
            .iter()
            .filter(|watch| watch.review_at.is_some_and(|at| at <= self.now));
        for key in due.map(|watch| watch.key.clone()).collect::<Vec<_>>() {
            self.review(&key);
        }
    }

    fn review(&mut self, key: &Key) {
        let now = self.now;
        let mut reports = self.watch(key).reports.clone();
        reports.retain(|report| self.circuit_over(key, &report.calls.scope).is_none());
        let scopes: BTreeSet<_> = reports
            .iter()
            .flat_map(|report| {
                let scope = &report.calls.scope;
                let parents = scope.match_indices('/').map(|(slash, _)| &scope[..slash]);
                parents.chain(["", scope])
            })
            .collect();

        let mut suspected_since = BTreeMap::new();
        // Each scope that is down, and the closest scope that its failing calls share.
        let mut down = BTreeMap::new();
        let all_votes = votes(&reports, now);
        for scope in scopes {
            let reports = within(&reports, scope);
            let is_a_run = failed_in_a_row(&reports) >= IN_A_ROW;
            if !is_a_run && !mostly_fail(&reports, FEWEST_CALLS, now) {
                continue;
            }
            let since = self.watch(key).suspected_since.get(scope).copied();
            suspected_since.insert(scope.to_owned(), since.unwrap_or(now));
            let votes = votes(&reports, now);
            if !instances_agree(&votes) {
                self.note("circuit: the instances do not agree");
            } else if a_scope_works(&votes, now) {
                self.note("circuit: it would hold a scope that works");
            } else if !is_one_pods_fault(&all_votes, scope) {
                self.note(if is_a_run {
                    "circuit: five fail in a row"
                } else {
                    "circuit: 80% fail"
                });
                let failing = votes.into_iter().filter(|(_, fails)| *fails);
                let scopes = failing.map(|(report, _)| report.calls.scope);
                down.insert(scope, scopes.reduce(|one, other| shared(&one, &other)).unwrap());
            }
        }

        for (scope, failing) in &down {
            let is_widest = !down.keys().any(|other| other != scope && is_within(scope, other));
            let closest = down.keys().rfind(|other| is_within(failing, other)).unwrap();
            if is_widest && now >= suspected_since[*closest] + WAIT {
                self.open_circuit(&circuit(key, closest));
            }
        }
        let watch = self.watch(key);
        watch.review_at = suspected_since
            .values()
            .map(|since| since + WAIT)
            .filter(|&at| at > now)
            .min();
        watch.suspected_since = suspected_since;
        watch.reviewed_at = now;
    }

    fn open_circuit(&mut self, key: &Key) {
        let narrower = self.circuits_of(key);
        self.open_or_renew(key).overdue_at = Some(self.now + NOTIFY_AFTER);
        let mut had_paged = false;
        for narrower in narrower.iter().filter(|other| is_within(&other.scope, &key.scope)) {
            had_paged |= self.find(narrower).unwrap().pages;
            self.end(narrower, EndReason::Escalated);
        }
        if had_paged {
            self.page_with_circuit(key);
        }
    }

    /// The failed calls within a circuit that has ended do not open the next.
    pub(super) fn forget_failed_calls(&mut self, ended: &Key) {
        let watch = self.watch(ended);
        watch
            .reports
            .retain(|report| report.calls.failed == 0 || !is_within(&report.calls.scope, &ended.scope));
        watch.suspected_since.retain(|scope, _| !overlap(scope, &ended.scope));
    }

    /// Whether calls work for half of the instances within a circuit.
    pub(super) fn is_disputed(&mut self, key: &Key) -> bool {
        let now = self.now;
        let votes = votes(&within(&self.watch(key).reports, &key.scope), now);
        votes.iter().any(|(_, fails)| !fails) && !instances_agree(&votes)
    }

    pub(super) fn page_if_first(&mut self, key: &Key) {
        let others = self.circuits_of(key);
        if self.has_a_page(key) || others.iter().any(|other| self.find(other).unwrap().pages) {
            self.note("circuit: its outage has a page already");
            self.find(key).unwrap().overdue_at = Some(self.now + NOTIFY_AFTER);
        } else {
            self.note("circuit: it pages after two minutes");
            self.page_with_circuit(key);
        }
    }

    pub(super) fn page_with_circuit(&mut self, key: &Key) {
        self.find(key).unwrap().pages = true;
        self.set_page(key.clone());
    }
}
