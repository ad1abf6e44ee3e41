//! Calls that are made only while nothing holds them.

use std::error::Error;

use faultgate_proto::v1::Failure;
use tokio::time::Instant;

use crate::{
    calls::Permit,
    failure::failure,
    guard::Check,
    held::{GuardError, Held},
    reporter::Reporter,
};

impl Reporter {
    /// Makes a call to this reporter's [`dependency`](Self::dependency), unless its fleet is holding such calls.
    ///
    /// A held `call` is dropped without being polled. One that is made is counted, and its error is reported and
    /// returned unchanged. The check reads memory only, except that a held call may wait up to 250 ms to hear whether
    /// it is the fleet's probe. Without a dependency, nothing is held.
    ///
    /// A call that is dropped counts as nothing, so put a timeout inside the guard and not around it.
    ///
    /// ```no_run
    /// # use faultgate_client::{GuardError, Reporter};
    /// # async fn ask_the_model() -> std::io::Result<String> { Ok(String::new()) }
    /// # async fn example(reporter: Reporter) {
    /// match reporter.dependency("openai").scoped("acme").guard(ask_the_model()).await {
    ///     Ok(answer) => println!("{answer}"),
    ///     Err(GuardError::Held(held)) => println!("not now: {}", held.code),
    ///     Err(GuardError::Failed(error)) => println!("failed: {error}"),
    /// }
    /// # }
    /// ```
    pub async fn guard<T, E: Error>(&self, call: impl IntoFuture<Output = Result<T, E>>) -> Result<T, GuardError<E>> {
        self.guard_with(failure, call).await
    }

    /// Like [`guard`](Self::guard), for any type of error: `describe` makes the failure to report. Give it the
    /// `http_status` and the `retry.after` of an HTTP error.
    pub async fn guard_with<T, E>(
        &self,
        describe: impl FnOnce(&E) -> Failure,
        call: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, GuardError<E>> {
        let permit = self.permit().await.map_err(GuardError::Held)?;
        match call.await {
            Ok(value) => {
                self.count_working_call(&permit);
                Ok(value)
            }
            Err(error) => {
                let failure = describe(&error);
                self.count_failed_call(&permit, &failure);
                self.report_as_own(failure);
                Err(GuardError::Failed(error))
            }
        }
    }

    /// Leave to make one call now, or the reason why not.
    pub(crate) async fn permit(&self) -> Result<Permit, Box<Held>> {
        let permit = Permit::now();
        match self.check(permit.began) {
            Check::Pass => Ok(permit),
            Check::Hold(held) => Err(held),
            // Boxed, so that the future of every guarded call need not have room for it.
            Check::AskForProbe { condition_id, held } => Box::pin(self.probe(condition_id)).await.ok_or(held),
        }
    }

    fn check(&self, now: Instant) -> Check {
        let dependency = self.dependency_name();
        if dependency.is_empty() {
            return Check::Pass;
        }
        let mut rules = self.rules();
        if rules.follow(dependency, now)
            && let Some(feed) = self.feed()
        {
            feed.resubscribe();
        }
        rules.check(dependency, self.scope(), now)
    }

    async fn probe(&self, condition_id: String) -> Option<Permit> {
        let answer = self.feed()?.ask_for_probe(&condition_id).await?;
        let now = Instant::now();
        self.rules()
            .probe_answered(self.dependency_name(), &condition_id, &answer, now);
        answer.granted.then_some(Permit {
            began: now,
            probe_of: Some(condition_id),
        })
    }
}
