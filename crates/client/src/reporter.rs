//! The producer's handle.

use std::{
    error::Error,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use faultgate_proto::v1::{Failure, Outcome, OutcomeKind, Quota, record::Kind};
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot, watch},
};

use crate::{
    error::{FlushError, SetupError},
    failure::{self, failure},
    lock::lock,
    names::Route,
    queue::{Entry, Queue, Refusal, Stats},
    sender::{Outbox, Sender, Transport},
};

/// Sets a [`Reporter`] up. Finish with `nats` or `grpc`; neither waits for a server.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    service: String,
    lane: String,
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
        });
        let (alive, gone) = oneshot::channel();
        let sender = Sender {
            outbox: Arc::clone(&outbox),
            transport: transport(route),
        };
        runtime.spawn(sender.run(gone));
        Ok(Reporter {
            shared: Arc::new(Shared {
                outbox,
                runtime,
                _alive: alive,
            }),
            scope: "".into(),
        })
    }
}

/// What the clones of a reporter share.
#[derive(Debug)]
struct Shared {
    outbox: Arc<Outbox>,
    runtime: Handle,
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
}

impl Reporter {
    /// Starts a reporter for `service`.
    pub fn builder(service: impl Into<String>) -> Builder {
        Builder {
            service: service.into(),
            lane: String::new(),
            queue_bytes_max: 4 << 20,
        }
    }

    /// A reporter for a scope below this one's: `acme`, then `chat7`, make `acme/chat7`.
    /// A scope in a record is likewise taken to be below its reporter's.
    #[must_use]
    pub fn scoped(&self, scope: &str) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            scope: self.below(scope).into(),
        }
    }

    /// Reports an error with its causes. See [`failure()`](crate::failure()).
    pub fn error<E: Error + ?Sized>(&self, error: &E) {
        self.report(failure(error));
    }

    /// Reports a failure. In one of over 64 KiB, long texts lose their middle.
    pub fn report(&self, mut failure: Failure) {
        failure.scope = self.below(&failure.scope);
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
    /// below; [`operation`](Self::operation) and [`recovered`](Self::recovered) cannot.
    pub fn outcome(&self, outcome: Outcome) {
        self.push(Kind::Outcome(Outcome {
            scope: self.below(&outcome.scope),
            ..outcome
        }));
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

// By hand, because the queue holds text that has not been redacted.
impl std::fmt::Debug for Reporter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reporter")
            .field("scope", &self.scope)
            .finish_non_exhaustive()
    }
}
