//! Which dependencies are being counted, and their counts since the last were sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    time::Duration,
};

use faultgate_proto::v1::Calls;
use tokio::time::Instant;

use super::{call::Call, failed_call::FailedCall};
use crate::scope::at_and_above;

/// Calls are counted for this long after a failure. The gateway needs 10 s of them, by default.
const LATELY: Duration = Duration::from_secs(30);
/// When this many have failed, the one that failed longest ago is forgotten.
const DEPENDENCIES_MAX: usize = 100;
/// For each dependency. Further scopes are counted only while it has lately failed.
const FAILING_SCOPES_MAX: usize = 100;
/// In one message. Calls in further scopes go uncounted, whether they worked or failed.
const RECORDS_MAX: usize = 200;
/// For a dependency's name and a scope together. Calls with longer names go uncounted.
pub(crate) const NAMES_BYTES_MAX: usize = 1024;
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
    /// When the failure came that started the counting.
    since: Instant,
    /// Every call counts until then.
    until: Instant,
    /// The scopes that have had no success since their failure. The next one counts however late it comes, or a job
    /// that calls once an hour could never end its condition.
    failing_scopes: BTreeSet<String>,
}

impl Watch {
    /// A call is evidence for its scope and for those above it.
    fn is_failing(&self, scope: &str) -> bool {
        at_and_above(scope).any(|scope| self.failing_scopes.contains(scope))
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Callee {
    dependency: String,
    scope: String,
    /// A probe has a record of its own, which names its condition.
    probe_of: Option<String>,
}

#[derive(Debug, Default)]
struct Counts {
    ok: u32,
    failed: u32,
}

impl CallCounter {
    /// Whether this client's own failures make the success of `call` worth counting. A probe's always is.
    pub(crate) fn wants_success(&self, call: Call<'_>, now: Instant) -> bool {
        let watch = self.watches.get(call.dependency);
        call.permit.probe_of.is_some() || watch.is_some_and(|watch| now < watch.until || watch.is_failing(call.scope))
    }

    pub(crate) fn count_success(&mut self, call: Call<'_>, now: Instant) {
        // A call that was under way when the trouble began says nothing about its end.
        let watch = self.watches.get(call.dependency);
        if watch.is_some_and(|watch| call.permit.began < watch.since) {
            return;
        }
        let Some(counts) = self.counts_of(call) else {
            return;
        };
        counts.ok = COUNT_MAX.min(counts.ok + 1);

        if let Some(watch) = self.watches.get_mut(call.dependency)
            && watch.is_failing(call.scope)
        {
            watch.until = now + LATELY;
            for scope in at_and_above(call.scope) {
                watch.failing_scopes.remove(scope);
            }
        }
    }

    pub(crate) fn count_failure(&mut self, call: Call<'_>, failed: FailedCall, now: Instant) {
        if failed == FailedCall::BadRequest || call.dependency.len() + call.scope.len() > NAMES_BYTES_MAX {
            return;
        }
        self.watch(call.dependency, call.scope, now);
        let Some(counts) = self.counts_of(call) else {
            return;
        };
        if failed == FailedCall::Unavailable {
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
        for (callee, Counts { ok, failed }) in take(&mut self.counts) {
            if ok > 0 || failed > 0 {
                records.push(Calls {
                    dependency: callee.dependency,
                    scope: callee.scope,
                    condition_id: callee.probe_of.unwrap_or_default(),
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
            since: now,
            until: now,
            failing_scopes: BTreeSet::new(),
        });
        if now >= watch.until {
            watch.since = now;
        }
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
    fn counts_of(&mut self, call: Call<'_>) -> Option<&mut Counts> {
        if call.dependency.len() + call.scope.len() > NAMES_BYTES_MAX {
            return None;
        }
        let callee = Callee {
            dependency: call.dependency.into(),
            scope: call.scope.into(),
            probe_of: call.permit.probe_of.clone(),
        };
        // Probes are few, since the gateway grants them, and a whole fleet waits for each.
        if self.counts.len() >= RECORDS_MAX && callee.probe_of.is_none() {
            return self.counts.get_mut(&callee);
        }
        Some(self.counts.entry(callee).or_default())
    }
}
