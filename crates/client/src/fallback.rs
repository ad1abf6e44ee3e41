//! A value that is live if it can be, else cached, else a default.

use std::{error::Error, fmt, pin::Pin, sync::Arc, time::Duration};

use faultgate_proto::v1::{self, Failure, OutcomeKind, Retry};
use tokio::{sync::watch, task::AbortHandle, time};

use crate::{backoff::Backoff, calls::Permit, failure::failure, operation::Operation, reporter::Reporter};

/// Where a value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The primary's latest try.
    Live,
    /// An earlier success, or [`FallbackBuilder::cached`].
    Cached,
    /// The value of last resort.
    Default,
}

/// A value and its source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Served<T> {
    /// The best there is.
    pub value: T,
    /// Where it came from.
    pub source: Source,
}

/// Sets a [`FallbackChain`] up.
#[derive(Debug)]
#[must_use]
pub struct FallbackBuilder<T> {
    reporter: Reporter,
    component: String,
    served: Served<T>,
    timeout: Duration,
    backoff: Backoff,
}

impl Reporter {
    /// Starts a fallback chain for `component`, such as `model-list`, that ends in `default`.
    pub fn fallback<T>(&self, component: &str, default: T) -> FallbackBuilder<T> {
        FallbackBuilder {
            reporter: self.clone(),
            component: component.into(),
            served: Served {
                value: default,
                source: Source::Default,
            },
            timeout: Duration::from_secs(10),
            backoff: Backoff::WORK,
        }
    }
}

impl<T: Clone + Send + Sync + 'static> FallbackBuilder<T> {
    /// A value from an earlier run, if there is one. Each live value then takes its place.
    pub fn cached(mut self, value: Option<T>) -> Self {
        if let Some(value) = value {
            self.served = Served {
                value,
                source: Source::Cached,
            };
        }
        self
    }

    /// How long one try of the primary may take, 10 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The waits between tries of a failing primary, as in [`RetryPolicy::backoff`](crate::RetryPolicy::backoff).
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self {
            backoff: Backoff { first, longest },
            ..self
        }
    }

    /// Finishes the chain. The primary is first called by [`FallbackChain::get`].
    pub fn primary<E, F>(self, fetch: impl Fn() -> F + Send + Sync + 'static) -> FallbackChain<T>
    where
        E: Error + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        self.primary_with(failure, fetch)
    }

    /// Like [`primary`](Self::primary), for any type of error: `describe` makes the failure to report.
    pub fn primary_with<E, F>(
        self,
        describe: impl Fn(&E) -> Failure + Send + Sync + 'static,
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> FallbackChain<T>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        let describe = Arc::new(describe);
        let chain = Arc::new(Chain {
            fetch: Box::new(move || {
                let fetching = fetch();
                let describe = Arc::clone(&describe);
                Box::pin(async move { fetching.await.map_err(|error| Box::new(describe(&error))) })
            }),
            // The same in every run, so that a restart can end what a crash left standing.
            operation: self.reporter.operation(&format!("fallback:{}", self.component)),
            component: self.component,
            timeout: self.timeout,
            state: watch::Sender::new(State {
                served: self.served,
                phase: Phase::Untried,
            }),
        });
        let healer = self.reporter.runtime().spawn(Arc::clone(&chain).heal(self.backoff));
        FallbackChain {
            chain,
            healer: healer.abort_handle(),
        }
    }
}

/// Serves a value come what may, and keeps the gateway told. While the primary fails, the scope is
/// `degraded` and a background task keeps trying. Dropping the chain ends both.
///
/// From the first failure until the primary is back, the gateway counts one operation, which `fell_back`.
pub struct FallbackChain<T> {
    chain: Arc<Chain<T>>,
    healer: AbortHandle,
}

impl<T: Clone> FallbackChain<T> {
    /// Asks the primary, and falls back if it fails. While it is known to be failing, this
    /// returns the fallback at once.
    pub async fn get(&self) -> Served<T> {
        if self.chain.phase() != Phase::Failing {
            self.chain.try_primary().await;
        }
        self.current()
    }

    /// The best value so far, without asking the primary.
    pub fn current(&self) -> Served<T> {
        self.chain.state.borrow().served.clone()
    }

    /// Waits until the primary has given a value, asking it if nobody has yet.
    pub async fn live(&self) -> T {
        if self.chain.phase() == Phase::Untried {
            self.chain.try_primary().await;
        }
        let mut changes = self.chain.state.subscribe();
        _ = changes.wait_for(|state| state.phase == Phase::Live).await;
        self.current().value
    }
}

impl<T> Drop for FallbackChain<T> {
    fn drop(&mut self) {
        self.healer.abort();
        self.chain.state.send_modify(|state| {
            if state.phase == Phase::Failing {
                self.chain.operation.end(OutcomeKind::Closed);
            }
            state.phase = Phase::Closed;
        });
    }
}

impl<T> fmt::Debug for FallbackChain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FallbackChain")
            .field("component", &self.chain.component)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Untried,
    Live,
    Failing,
    Closed,
}

struct State<T> {
    served: Served<T>,
    phase: Phase,
}

type Fetching<T> = Pin<Box<dyn Future<Output = Result<T, Box<Failure>>> + Send>>;

struct Chain<T> {
    fetch: Box<dyn Fn() -> Fetching<T> + Send + Sync>,
    operation: Operation,
    component: String,
    timeout: Duration,
    state: watch::Sender<State<T>>,
}

impl<T> Chain<T> {
    fn phase(&self) -> Phase {
        self.state.borrow().phase
    }

    async fn heal(self: Arc<Self>, backoff: Backoff) {
        let mut changes = self.state.subscribe();
        while changes.wait_for(|state| state.phase == Phase::Failing).await.is_ok() {
            let mut waits = backoff.start();
            while self.phase() == Phase::Failing {
                time::sleep(waits.next()).await;
                self.try_primary().await;
            }
        }
    }

    async fn try_primary(&self) {
        let result = time::timeout(self.timeout, (self.fetch)()).await.unwrap_or_else(|_| {
            let message = format!("{} timed out after {:?}", self.component, self.timeout);
            Err(Box::new(Failure {
                message,
                ..Failure::default()
            }))
        });
        // Reports are made under the state's lock, so that they are in the order of its changes.
        self.state.send_modify(|state| {
            if state.phase == Phase::Closed {
                return;
            }
            match result {
                Ok(value) => self.serve_live(state, value),
                Err(failure) => self.fall_back(state, *failure),
            }
        });
    }

    fn serve_live(&self, state: &mut State<T>, value: T) {
        self.operation.reporter().call_worked();
        if state.phase != Phase::Live {
            self.operation.recovered();
        }
        state.phase = Phase::Live;
        state.served = Served {
            value,
            source: Source::Live,
        };
    }

    fn fall_back(&self, state: &mut State<T>, failure: Failure) {
        state.phase = Phase::Failing;
        if state.served.source == Source::Live {
            state.served.source = Source::Cached;
        }
        let name = match state.served.source {
            Source::Default => "default",
            Source::Live | Source::Cached => "cache",
        };
        let fallback = v1::Fallback {
            component: self.component.clone(),
            name: name.into(),
        };
        // A last attempt that names a fallback has the outcome `fell_back`. Older gateways cannot read that outcome
        // itself, but take this form as the plain failure that it is.
        let last_attempt = Retry {
            attempt: 1,
            max_attempts: 1,
            ..failure.retry.unwrap_or_default()
        };
        self.operation.reporter().count_failed_call(&Permit::now(), &failure);
        self.operation.report(Failure {
            fallback: Some(fallback),
            retry: Some(last_attempt),
            scope: String::new(),
            ..failure
        });
    }
}
