//! Retries that report each attempt and the outcome.

use std::{error::Error, time::Duration};

use faultgate_proto::v1::Failure;

use crate::{
    backoff::{Backoff, WAIT_MAX},
    failure::failure,
    operation::Operation,
    reporter::Reporter,
};

/// How often to try and how long to wait. The default is 3 attempts, with waits from 1 s.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct RetryPolicy {
    attempts: u32,
    backoff: Backoff,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            attempts: 3,
            backoff: Backoff::WORK,
        }
    }
}

impl RetryPolicy {
    /// The attempts in all, the first included. Zero is taken as one.
    pub fn attempts(self, attempts: u32) -> Self {
        Self {
            attempts: attempts.max(1),
            ..self
        }
    }

    /// Waits double from `first` to `longest` (1 s and 30 s). Jitter adds up to as much again.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self {
            backoff: Backoff { first, longest },
            ..self
        }
    }
}

impl Reporter {
    /// Runs `work` as a new operation with the default [`RetryPolicy`], retrying every error.
    pub async fn retry<T, E: Error, F>(&self, work: impl FnMut() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.operation("").retry(RetryPolicy::default(), failure, work).await
    }
}

impl Operation {
    /// Runs `work` until it succeeds or may not be tried again, and returns its last result.
    ///
    /// `describe` makes the failure to report of each error; [`failure()`] will do. Retrying stops
    /// early if that failure has `retryable: Some(false)`, `partial_output` or
    /// `may_still_be_running`, and waits at least its `retry.after`.
    ///
    /// The last attempt's failure is the give-up. A success after a failure reports `recovered`,
    /// and dropping the future after one reports `interrupted`. A first success reports nothing.
    /// On a [`dependency`](Reporter::dependency), each attempt is also counted as a call.
    pub async fn retry<T, E, F>(
        &self,
        policy: RetryPolicy,
        mut describe: impl FnMut(&E) -> Failure,
        mut work: impl FnMut() -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut waits = policy.backoff.start();
        let mut unfinished = Unfinished(None);
        let mut attempt = 0;
        loop {
            attempt += 1;
            let wait = match work().await {
                Ok(value) => {
                    self.reporter().call_worked();
                    if let Some(operation) = unfinished.0.take() {
                        operation.recovered();
                    }
                    return Ok(value);
                }
                Err(error) => {
                    let mut failure = describe(&error);
                    self.reporter().count_failed_call(&failure);
                    // The outcome goes to the operation's scope, so its failures must too.
                    failure.scope.clear();
                    let last = attempt >= policy.attempts || !may_retry(&failure);
                    let retry = failure.retry.get_or_insert_default();
                    retry.attempt = attempt;
                    retry.max_attempts = if last { attempt } else { policy.attempts };
                    if last {
                        unfinished.0 = None;
                        self.report(failure);
                        return Err(error);
                    }
                    let asked = Duration::from_millis(retry.after.map_or(0, |after| after.millis()));
                    let wait = waits.next().max(asked).min(WAIT_MAX);
                    retry.after = Some(wait.into());
                    self.report(failure);
                    wait
                }
            };
            unfinished.0 = Some(self);
            tokio::time::sleep(wait).await;
        }
    }
}

fn may_retry(failure: &Failure) -> bool {
    failure.retryable != Some(false) && !failure.partial_output && !failure.may_still_be_running
}

/// An operation that has failed and not yet ended. If the retry is dropped meanwhile, this reports the end.
struct Unfinished<'a>(Option<&'a Operation>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        match self.0 {
            Some(operation) if std::thread::panicking() => operation.gave_up(),
            Some(operation) => operation.interrupted(),
            None => {}
        }
    }
}
