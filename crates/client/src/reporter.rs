//! The producer's handle.

use std::{
    error::Error,
    sync::{Arc, MutexGuard},
    time::{Duration, SystemTime},
};

use faultgate_proto::v1::{Failure, Outcome, OutcomeKind, Quota, record::Kind};
use tokio::{runtime::Handle, sync::oneshot, time::Instant};

use crate::{
    calls::{Call, FailedCall, Permit},
    error::FlushError,
    failure::{self, failure},
    guard::Rules,
    guard_feed::GuardFeed,
    lock::lock,
    queue::{Entry, Refusal, Stats},
    sender::Outbox,
};

/// What the clones of a reporter share.
pub(crate) struct Shared {
    pub outbox: Arc<Outbox>,
    pub runtime: Handle,
    pub environment: String,
    pub feed: Option<GuardFeed>,
    /// Dropped with the last reporter, which tells the sender to wind down.
    pub _alive: oneshot::Sender<()>,
}

/// Reports for one service. Clones are cheap and share a queue.
///
/// Reporting works from any thread, and never waits for the network or fails. A background task
/// sends the queue in order and retries through an outage. A full queue drops what matters least,
/// and a `REPORTS_DROPPED` failure later says how much. Call [`flush`](Self::flush) before exiting.
#[derive(Clone)]
pub struct Reporter {
    shared: Arc<Shared>,
    scope: Arc<str>,
    /// Empty if it reports on none in particular.
    dependency: Arc<str>,
}

impl Reporter {
    pub(crate) fn new(shared: Shared) -> Self {
        Self {
            shared: Arc::new(shared),
            scope: "".into(),
            dependency: "".into(),
        }
    }

    /// A reporter for a scope below this one's: `acme`, then `chat7`, make `acme/chat7`.
    /// A scope in a record is likewise taken to be below its reporter's.
    #[must_use]
    pub fn scoped(&self, scope: &str) -> Self {
        Self {
            scope: self.below(scope).into(),
            ..self.clone()
        }
    }

    /// A reporter for the calls to one dependency, such as `orders-db:5432` or `stripe`.
    ///
    /// Its failures name the dependency, and its outcomes end nothing on another. Its retries and fallback chains
    /// also count their calls, as [`call_worked`](Self::call_worked) and [`call_failed`](Self::call_failed) do.
    #[must_use]
    pub fn dependency(&self, dependency: &str) -> Self {
        Self {
            dependency: dependency.trim().into(),
            ..self.clone()
        }
    }

    /// Counts a call to this reporter's [`dependency`](Self::dependency) that worked, so that the gateway can end
    /// what stands on it. Nothing is sent unless a call to it has lately failed, or a guard's feed shows a
    /// condition on it.
    pub fn call_worked(&self) {
        self.count_working_call(&Permit::now());
    }

    /// Reports the failure of a call to this reporter's [`dependency`](Self::dependency), and counts the call.
    /// Count every success too, with [`call_worked`](Self::call_worked).
    pub fn call_failed(&self, failure: Failure) {
        self.count_failed_call(&Permit::now(), &failure);
        self.report_as_own(failure);
    }

    /// Reports an error with its causes. See [`failure()`](crate::failure()).
    pub fn error<E: Error + ?Sized>(&self, error: &E) {
        self.report(failure(error));
    }

    /// Reports a failure. In one of over 64 KiB, long texts lose their middle.
    ///
    /// What [`failure()`](crate::failure()) makes of a [`GuardError`](crate::GuardError) is left out, since the guard
    /// has reported all that there is to report.
    pub fn report(&self, mut failure: Failure) {
        if !failure::is_news(&failure) {
            return;
        }
        failure.scope = self.below(&failure.scope);
        fill(&mut failure.dependency, &self.dependency);
        fill(&mut failure.environment, &self.shared.environment);
        failure.occurred_at.get_or_insert_with(|| SystemTime::now().into());
        failure::fit(&mut failure);
        self.push(Kind::Failure(failure));
    }

    /// Says that whatever failed with `code`, in this scope or below, works again.
    /// An empty code names nothing, so nothing is sent.
    pub fn recovered(&self, code: &str) {
        if !code.trim().is_empty() {
            self.outcome(Outcome {
                kind: OutcomeKind::Recovered.into(),
                code: code.into(),
                ..Outcome::default()
            });
        }
    }

    /// Reports any outcome. One without ids, code or stage **ends everything** in its scope and
    /// below, on this reporter's dependency and in its environment if it has them;
    /// [`operation`](Self::operation) and [`recovered`](Self::recovered) cannot.
    pub fn outcome(&self, mut outcome: Outcome) {
        outcome.scope = self.below(&outcome.scope);
        fill(&mut outcome.dependency, &self.dependency);
        fill(&mut outcome.environment, &self.shared.environment);
        self.push(Kind::Outcome(outcome));
    }

    /// Reports a reading of an allowance. It replaces an earlier one that is still queued.
    pub fn quota(&self, name: &str, used: f64, limit: f64, reset_at: Option<SystemTime>) {
        self.push(Kind::Quota(Quota {
            scope: self.below(""),
            name: name.into(),
            used,
            limit,
            reset_at: reset_at.map(Into::into),
            ..Quota::default()
        }));
    }

    /// Waits until all that was reported before is stored, or has been reported as dropped.
    ///
    /// It fails at the deadline. It also fails if the gateway has refused records, such as those outside the token's
    /// scope; each refusal fails one flush.
    pub async fn flush(&self, deadline: Duration) -> Result<(), FlushError> {
        let waited = tokio::time::timeout(deadline, self.shared.outbox.flushed()).await;
        let mut queue = lock(&self.shared.outbox.queue);
        let pending = queue.stats.pending;
        if waited.is_err() {
            return Err(FlushError {
                pending,
                refused: 0,
                cause: queue.stats.last_error.clone(),
            });
        }
        match queue.take_refusal() {
            Some(Refusal { records, reason }) => Err(FlushError {
                pending,
                refused: records,
                cause: Some(reason),
            }),
            None => Ok(()),
        }
    }

    /// The counts so far, for this reporter and all that share its queue.
    pub fn stats(&self) -> Stats {
        lock(&self.shared.outbox.queue).stats.clone()
    }

    /// Reports a failure that this reporter's outcomes and calls must reach, so its dependency and environment win.
    pub(crate) fn report_as_own(&self, mut failure: Failure) {
        if !self.dependency.is_empty() {
            failure.dependency.clear();
        }
        if !self.shared.environment.is_empty() {
            failure.environment.clear();
        }
        self.report(failure);
    }

    pub(crate) fn count_working_call(&self, permit: &Permit) {
        self.count_call(permit, |rules, call| rules.count_success(call, Instant::now()));
    }

    pub(crate) fn count_failed_call(&self, permit: &Permit, failure: &Failure) {
        if failure::is_from_a_guard(failure) {
            return;
        }
        let failed = FailedCall::of(failure);
        self.count_call(permit, |rules, call| rules.count_failure(call, failed, Instant::now()));
    }

    fn count_call(&self, permit: &Permit, count: impl FnOnce(&mut Rules, Call<'_>)) {
        if self.dependency.is_empty() {
            return;
        }
        let call = Call {
            dependency: &self.dependency,
            scope: &self.scope,
            permit,
        };
        let outbox = &self.shared.outbox;
        outbox.count_call(|rules| count(rules, call));
        if permit.probe_of.is_some() {
            outbox.probe_counted.notify_one();
        }
    }

    pub(crate) fn rules(&self) -> MutexGuard<'_, Rules> {
        lock(&self.shared.outbox.rules)
    }

    pub(crate) fn feed(&self) -> Option<&GuardFeed> {
        self.shared.feed.as_ref()
    }

    pub(crate) fn dependency_name(&self) -> &str {
        &self.dependency
    }

    pub(crate) fn scope(&self) -> &str {
        &self.scope
    }

    pub(crate) fn push(&self, kind: Kind) {
        let entry = Entry::new(kind);
        lock(&self.shared.outbox.queue).push(entry);
        self.shared.outbox.wake.notify_one();
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.shared.runtime
    }

    /// The whole path of `scope`, taken to be below this reporter's.
    pub(crate) fn below(&self, scope: &str) -> String {
        let slash = if self.scope.is_empty() || scope.is_empty() {
            ""
        } else {
            "/"
        };
        [&self.scope, slash, scope].concat()
    }
}

/// Gives `field` the reporter's value, unless the record has its own.
fn fill(field: &mut String, value: &str) {
    if field.is_empty() {
        field.push_str(value);
    }
}

// By hand, because the queue holds text that has not been redacted.
impl std::fmt::Debug for Reporter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reporter")
            .field("scope", &self.scope)
            .field("dependency", &self.dependency)
            .finish_non_exhaustive()
    }
}
