//! The producer's handle.

use std::{
    error::Error,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use faultgate_proto::v1::{Calls, Failure, Outcome, OutcomeKind, Quota, record::Kind};
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot, watch},
    time::Instant,
};

use crate::{
    calls::FailedCall,
    error::{FlushError, SetupError},
    failure::{self, failure},
    lock::lock,
    names::{self, Route},
    queue::{Entry, Queue, Refusal, Stats},
    sender::{Outbox, Sender, Transport},
};

/// Sets a [`Reporter`] up. Finish with `nats` or `grpc`; neither waits for a server.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    service: String,
    lane: String,
    environment: String,
    queue_bytes_max: usize,
}

impl Builder {
    /// The lane to report on. Without one it is `default` over NATS, and the gateway's only lane over gRPC.
    pub fn lane(self, lane: impl Into<String>) -> Self {
        Self {
            lane: lane.into(),
            ..self
        }
    }

    /// Where the service runs, such as `production`. The default is the variable `FAULTGATE_ENVIRONMENT`.
    /// Failures, outcomes and calls all carry it, so an outcome ends nothing in another environment.
    pub fn environment(self, environment: impl Into<String>) -> Self {
        Self {
            environment: environment.into(),
            ..self
        }
    }

    /// The memory for records that wait, 4 MiB by default. One batch of up to 256 KiB is held besides.
    pub fn queue_bytes_max(self, queue_bytes_max: usize) -> Self {
        Self {
            queue_bytes_max,
            ..self
        }
    }

    pub(crate) fn start<T: Transport>(self, transport: impl FnOnce(Route) -> T) -> Result<Reporter, SetupError> {
        let route = Route::new(&self.lane, &self.service)?;
        let runtime = Handle::try_current().map_err(|_| SetupError::NoRuntime)?;
        let queue = Mutex::new(Queue::new(self.queue_bytes_max));
        let outbox = Arc::new(Outbox {
            queue,
            wake: Notify::new(),
            done_below: watch::Sender::new(0),
            calls: Mutex::default(),
            calls_counted: Notify::new(),
        });
        let (alive, gone) = oneshot::channel();
        let sender = Sender {
            outbox: Arc::clone(&outbox),
            transport: transport(route),
            caller: Calls {
                environment: self.environment.clone(),
                instance: names::instance(),
                ..Calls::default()
            },
        };
        runtime.spawn(sender.run(gone));
        Ok(Reporter {
            shared: Arc::new(Shared {
                outbox,
                runtime,
                environment: self.environment,
                _alive: alive,
            }),
            scope: "".into(),
            dependency: "".into(),
        })
    }
}

/// What the clones of a reporter share.
#[derive(Debug)]
struct Shared {
    outbox: Arc<Outbox>,
    runtime: Handle,
    environment: String,
    /// Dropped with the last reporter, which tells the sender to wind down.
    _alive: oneshot::Sender<()>,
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
    /// Starts a reporter for `service`.
    pub fn builder(service: impl Into<String>) -> Builder {
        Builder {
            service: service.into(),
            lane: String::new(),
            environment: std::env::var("FAULTGATE_ENVIRONMENT").unwrap_or_default(),
            queue_bytes_max: 4 << 20,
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
    /// what stands on it. Nothing is sent unless a call to it has lately failed.
    pub fn call_worked(&self) {
        if self.dependency.is_empty() {
            return;
        }
        let outbox = &self.shared.outbox;
        outbox.count_call(|calls| calls.count_success(&self.dependency, &self.scope, Instant::now()));
    }

    /// Reports the failure of a call to this reporter's [`dependency`](Self::dependency), and counts the call.
    /// Count every success too, with [`call_worked`](Self::call_worked).
    pub fn call_failed(&self, failure: Failure) {
        self.count_failed_call(&failure);
        self.report_as_own(failure);
    }

    /// Reports an error with its causes. See [`failure()`](crate::failure()).
    pub fn error<E: Error + ?Sized>(&self, error: &E) {
        self.report(failure(error));
    }

    /// Reports a failure. In one of over 64 KiB, long texts lose their middle.
    pub fn report(&self, mut failure: Failure) {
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

    pub(crate) fn count_failed_call(&self, failure: &Failure) {
        if self.dependency.is_empty() {
            return;
        }
        let call = FailedCall::of(failure);
        let outbox = &self.shared.outbox;
        outbox.count_call(|calls| calls.count_failure(&self.dependency, &self.scope, call, Instant::now()));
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
