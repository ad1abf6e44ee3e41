//! The guard's link to a gateway: one subscription for all of a reporter's dependencies, and requests for probes.

use std::{sync::Arc, time::Duration};

use faultgate_proto::v1::{ProbeRequest, ProbeResponse, SubscribeRequest, SubscribeResponse, Tier};
use futures_util::{StreamExt, future::BoxFuture, stream::BoxStream};
use tokio::{
    runtime::Handle,
    sync::Notify,
    task::AbortHandle,
    time::{Instant, sleep, timeout},
};

use crate::{lock::lock, names::Route, sender::Outbox};

/// Dependencies that are first guarded within this time share one new subscription.
const GATHER: Duration = Duration::from_millis(50);
/// A call waits this long to hear whether it has the probe.
const PROBE_TIMEOUT: Duration = Duration::from_millis(250);

/// What the guard needs of a gateway.
pub(crate) trait FeedSource: Send + Sync + 'static {
    /// A stream without an end. An error in it says why a connection broke or was refused; reading on resumes.
    fn follow(&self, request: SubscribeRequest) -> BoxStream<'static, Result<SubscribeResponse, String>>;

    /// `None` if the request failed.
    fn ask_for_probe(&self, request: ProbeRequest) -> BoxFuture<'_, Option<ProbeResponse>>;
}

/// Keeps the guard's rules told until it is dropped. It subscribes only once a call has been guarded.
pub(crate) struct GuardFeed {
    source: Arc<dyn FeedSource>,
    lane: String,
    new_dependency: Arc<Notify>,
    task: AbortHandle,
}

impl GuardFeed {
    pub(crate) fn start(
        source: Arc<dyn FeedSource>,
        route: &Route,
        environment: &str,
        outbox: Arc<Outbox>,
        runtime: &Handle,
    ) -> Self {
        let mut request = SubscribeRequest {
            lane: route.lane.clone(),
            services: vec![route.service.clone()],
            tiers: vec![Tier::A.into(), Tier::B.into()],
            ..SubscribeRequest::default()
        };
        if !environment.trim().is_empty() {
            request.environments.push(environment.into());
        }
        let new_dependency = Arc::new(Notify::new());
        let follower = Follower {
            source: Arc::clone(&source),
            request,
            outbox,
            new_dependency: Arc::clone(&new_dependency),
        };
        Self {
            source,
            lane: route.lane.clone(),
            new_dependency,
            task: runtime.spawn(follower.run()).abort_handle(),
        }
    }

    /// Subscribes afresh, to the dependencies that the rules now follow.
    pub(crate) fn resubscribe(&self) {
        self.new_dependency.notify_one();
    }

    /// `None` if the gateway gave no answer in time.
    pub(crate) async fn ask_for_probe(&self, condition_id: &str) -> Option<ProbeResponse> {
        let request = ProbeRequest {
            lane: self.lane.clone(),
            id: condition_id.into(),
        };
        timeout(PROBE_TIMEOUT, self.source.ask_for_probe(request)).await.ok()?
    }
}

impl Drop for GuardFeed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Follower {
    source: Arc<dyn FeedSource>,
    /// It lacks the dependencies.
    request: SubscribeRequest,
    outbox: Arc<Outbox>,
    new_dependency: Arc<Notify>,
}

impl Follower {
    async fn run(self) {
        self.new_dependency.notified().await;
        loop {
            sleep(GATHER).await;
            let dependencies = lock(&self.outbox.rules).followed();
            tokio::select! {
                () = self.follow(&dependencies) => {}
                () = self.more_than(&dependencies) => {}
            }
            lock(&self.outbox.rules).disconnect();
        }
    }

    async fn more_than(&self, dependencies: &[String]) {
        while lock(&self.outbox.rules).followed() == dependencies {
            self.new_dependency.notified().await;
        }
    }

    async fn follow(&self, dependencies: &[String]) {
        let mut responses = self.source.follow(SubscribeRequest {
            dependencies: dependencies.to_vec(),
            ..self.request.clone()
        });
        while let Some(response) = responses.next().await {
            lock(&self.outbox.queue).stats.feed_error = response.as_ref().err().cloned();
            let mut rules = lock(&self.outbox.rules);
            match response {
                Ok(response) => rules.apply(response, Instant::now()),
                Err(_) => rules.disconnect(),
            }
        }
    }
}
