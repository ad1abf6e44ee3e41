//! Retries that report each attempt and the outcome.

use std::{error::Error, time::Duration};

use faultgate_proto::v1::{Failure, OutcomeKind};

use crate::{
    backoff::{Backoff, WAIT_MAX, Waits},
    calls::Permit,
    failure::{self, failure},
    held::GuardError,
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

    /// Like [`retry`](Self::retry), with a [`guard`](Self::guard) around each attempt. A held call is not retried.
    pub async fn retry_guarded<T, E: Error, F>(&self, work: impl FnMut() -> F) -> Result<T, GuardError<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.operation("")
            .retry_guarded(RetryPolicy::default(), failure, work)
            .await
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
        let mut attempts = Attempts::new(self, policy);
        // A guard inside `work` has counted the call.
        let is_counted = failure::is_guard_error::<E>();
        loop {
            let permit = Permit::now();
            let wait = match work().await {
                Ok(value) => {
                    if !is_counted {
                        self.reporter().count_working_call(&permit);
                    }
                    attempts.end(OutcomeKind::Recovered);
                    return Ok(value);
                }
                Err(error) => attempts.failed(&permit, describe(&error)).ok_or(error)?,
            };
            tokio::time::sleep(wait).await;
        }
    }

    /// Like [`retry`](Self::retry), with a [`guard`](Reporter::guard) around each attempt.
    ///
    /// An attempt that is held ends the retries at once, and is a give-up if an earlier one failed.
    pub async fn retry_guarded<T, E, F>(
        &self,
        policy: RetryPolicy,
        mut describe: impl FnMut(&E) -> Failure,
        mut work: impl FnMut() -> F,
    ) -> Result<T, GuardError<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut attempts = Attempts::new(self, policy);
        loop {
            let permit = match self.reporter().permit().await {
                Ok(permit) => permit,
                Err(held) => {
                    attempts.end(OutcomeKind::GaveUp);
                    return Err(GuardError::Held(held));
                }
            };
            let wait = match work().await {
                Ok(value) => {
                    self.reporter().count_working_call(&permit);
                    attempts.end(OutcomeKind::Recovered);
                    return Ok(value);
                }
                Err(error) => attempts
                    .failed(&permit, describe(&error))
                    .ok_or(GuardError::Failed(error))?,
            };
            tokio::time::sleep(wait).await;
        }
    }
}

/// The attempts of one operation so far. If the retry is dropped after a failure, this reports the end.
struct Attempts<'a> {
    operation: &'a Operation,
    policy: RetryPolicy,
    waits: Waits,
    failed: u32,
    /// The gateway has been told of a failure, and not yet of the end.
    is_unfinished: bool,
}

impl<'a> Attempts<'a> {
    fn new(operation: &'a Operation, policy: RetryPolicy) -> Self {
        Self {
            operation,
            policy,
            waits: policy.backoff.start(),
            failed: 0,
            is_unfinished: false,
        }
    }

    /// Reports and counts a failed attempt. Returns the wait before the next, or `None` if it was the last.
    fn failed(&mut self, permit: &Permit, mut failure: Failure) -> Option<Duration> {
        if failure::is_held(&failure) {
            self.end(OutcomeKind::GaveUp);
            return None;
        }
        self.failed += 1;
        self.operation.reporter().count_failed_call(permit, &failure);
        // The outcome goes to the operation's scope, so its failures must too.
        failure.scope.clear();
        let is_last = self.failed >= self.policy.attempts || !may_retry(&failure);
        self.is_unfinished = !is_last && failure::is_news(&failure);

        let retry = failure.retry.get_or_insert_default();
        retry.attempt = self.failed;
        if is_last {
            retry.max_attempts = self.failed;
            self.operation.report(failure);
            return None;
        }
        let asked = Duration::from_millis(retry.after.map_or(0, |after| after.millis()));
        let wait = self.waits.next().max(asked).min(WAIT_MAX);
        retry.max_attempts = self.policy.attempts;
        retry.after = Some(wait.into());
        self.operation.report(failure);
        Some(wait)
    }

    fn end(&mut self, outcome: OutcomeKind) {
        if self.is_unfinished {
            self.is_unfinished = false;
            self.operation.end(outcome);
        }
    }
}

impl Drop for Attempts<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.end(OutcomeKind::GaveUp);
        } else {
            self.end(OutcomeKind::Interrupted);
        }
    }
}

fn may_retry(failure: &Failure) -> bool {
    failure.retryable != Some(false) && !failure.partial_output && !failure.may_still_be_running
}
