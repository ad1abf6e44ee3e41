//! Which dependencies are being counted, and their counts since the last were sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    time::Duration,
};

use faultgate_proto::v1::Calls;
use tokio::time::Instant;

use super::failed_call::FailedCall;

/// Calls are counted for this long after a failure. The gateway needs 10 s of them, by default.
const LATELY: Duration = Duration::from_secs(30);
/// When this many have failed, the one that failed longest ago is forgotten.
const DEPENDENCIES_MAX: usize = 100;
/// For each dependency. Further scopes are counted only while it has lately failed.
const FAILING_SCOPES_MAX: usize = 100;
/// In one message. Calls in further scopes go uncounted, whether they worked or failed.
const RECORDS_MAX: usize = 200;
/// For a dependency's name and a scope together. Calls with longer names go uncounted.
const NAMES_BYTES_MAX: usize = 1024;
/// The gateway takes a higher count for a flaw.
const COUNT_MAX: u32 = 10_000_000;

#[derive(Debug, Default)]
pub(crate) struct CallCounter {
    /// By the dependency's name.
    watches: BTreeMap<String, Watch>,
    counts: BTreeMap<Callee, Counts>,
}

/// A dependency that has failed.
#[derive(Debug)]
struct Watch {
    /// Every call counts until then.
    until: Instant,
    /// The scopes that have had no success since their failure. The next one counts however late it comes, or a job
    /// that calls once an hour could never end its condition.
    failing_scopes: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Callee {
    dependency: String,
    scope: String,
}

#[derive(Debug, Default)]
struct Counts {
    ok: u32,
    failed: u32,
}

impl CallCounter {
    pub(crate) fn count_success(&mut self, dependency: &str, scope: &str, now: Instant) {
        let Some(watch) = self.watches.get(dependency) else {
            return;
        };
        let was_failing = at_and_above(scope).any(|scope| watch.failing_scopes.contains(scope));
        if !was_failing && now >= watch.until {
            return;
        }
        let Some(counts) = self.counts_of(dependency, scope) else {
            return;
        };
        counts.ok = COUNT_MAX.min(counts.ok + 1);

        if was_failing && let Some(watch) = self.watches.get_mut(dependency) {
            watch.until = now + LATELY;
            for scope in at_and_above(scope) {
                watch.failing_scopes.remove(scope);
            }
        }
    }

    pub(crate) fn count_failure(&mut self, dependency: &str, scope: &str, call: FailedCall, now: Instant) {
        if call == FailedCall::BadRequest || dependency.len() + scope.len() > NAMES_BYTES_MAX {
            return;
        }
        self.watch(dependency, scope, now);
        let Some(counts) = self.counts_of(dependency, scope) else {
            return;
        };
        if call == FailedCall::Unavailable {
            counts.failed = COUNT_MAX.min(counts.failed + 1);
        } else {
            // These came before the failure but would arrive after it, and pass for its end.
            counts.ok = 0;
        }
    }

    pub(crate) fn has_counts(&self) -> bool {
        !self.counts.is_empty()
    }

    /// A record for each dependency and scope that has had calls, with the other fields of `common`.
    pub(crate) fn take_records(&mut self, common: &Calls) -> Vec<Calls> {
        let mut records = Vec::new();
        for (Callee { dependency, scope }, Counts { ok, failed }) in take(&mut self.counts) {
            if ok > 0 || failed > 0 {
                records.push(Calls {
                    dependency,
                    scope,
                    ok,
                    failed,
                    ..common.clone()
                });
            }
        }
        records
    }

    fn watch(&mut self, dependency: &str, scope: &str, now: Instant) {
        if self.watches.len() >= DEPENDENCIES_MAX && !self.watches.contains_key(dependency) {
            self.forget_oldest();
        }
        let watch = self.watches.entry(dependency.into()).or_insert_with(|| Watch {
            until: now,
            failing_scopes: BTreeSet::new(),
        });
        watch.until = now + LATELY;
        if watch.failing_scopes.len() < FAILING_SCOPES_MAX {
            watch.failing_scopes.insert(scope.into());
        }
    }

    fn forget_oldest(&mut self) {
        let oldest = self.watches.iter().min_by_key(|(_, watch)| watch.until);
        if let Some(dependency) = oldest.map(|(dependency, _)| dependency.clone()) {
            self.watches.remove(&dependency);
        }
    }

    /// `None` if there is no room for them.
    fn counts_of(&mut self, dependency: &str, scope: &str) -> Option<&mut Counts> {
        if dependency.len() + scope.len() > NAMES_BYTES_MAX {
            return None;
        }
        let callee = Callee {
            dependency: dependency.into(),
            scope: scope.into(),
        };
        if self.counts.len() >= RECORDS_MAX {
            return self.counts.get_mut(&callee);
        }
        Some(self.counts.entry(callee).or_default())
    }
}

/// For `acme/chat7`: the whole service, `acme` and `acme/chat7`. A call is evidence for each.
fn at_and_above(scope: &str) -> impl Iterator<Item = &str> {
    let parents = scope.match_indices('/').map(|(slash, _)| &scope[..slash]);
    [""].into_iter().chain(parents).chain([scope])
}
