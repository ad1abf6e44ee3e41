//! Which calls are made, and which are counted. `clients/scenarios` holds these rules as cases.

use std::{collections::BTreeSet, time::Duration};

use faultgate_proto::v1::{ProbeResponse, SubscribeResponse};
use tokio::time::Instant;

use super::{breakers::Breakers, fleet::FleetView};
use crate::{
    calls::{Call, CallCounter, FailedCall, NAMES_BYTES_MAX},
    held::Held,
};

/// The most that one subscription may name.
const DEPENDENCIES_MAX: usize = 100;

/// What is to become of a call.
#[derive(Debug)]
pub(crate) enum Check {
    Pass,
    Hold(Box<Held>),
    /// It is held, unless the gateway grants it the probe of this condition.
    AskForProbe {
        condition_id: String,
        held: Box<Held>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// Calls are counted, and never held.
    pub only_observes: bool,
    pub has_feed: bool,
    pub has_environment: bool,
    /// At least 0 and below 1.
    pub random: f64,
}

#[derive(Debug)]
pub(crate) struct Rules {
    pub counter: CallCounter,
    settings: Settings,
    /// The guarded dependencies that the feed is asked about.
    followed: BTreeSet<String>,
    fleet: FleetView,
    breakers: Breakers,
}

impl Rules {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            counter: CallCounter::default(),
            settings,
            followed: BTreeSet::new(),
            fleet: FleetView::new(settings.has_environment, settings.random),
            breakers: Breakers::default(),
        }
    }

    /// Adds a dependency to those that the feed is asked about. Returns whether that changed them.
    pub(crate) fn follow(&mut self, dependency: &str, now: Instant) -> bool {
        let has_room = self.followed.len() < DEPENDENCIES_MAX && dependency.len() <= NAMES_BYTES_MAX;
        if !self.settings.has_feed || !has_room || self.followed.contains(dependency) {
            return false;
        }
        self.fleet.expect_feed(now);
        self.followed.insert(dependency.into())
    }

    pub(crate) fn followed(&self) -> Vec<String> {
        self.followed.iter().cloned().collect()
    }

    pub(crate) fn apply(&mut self, response: SubscribeResponse, now: Instant) {
        self.fleet.apply(response, now);
        if self.fleet.is_live(now) {
            self.breakers.clear();
        }
    }

    /// The feed's next event will come on another connection.
    pub(crate) fn disconnect(&mut self) {
        self.fleet.disconnect();
    }

    pub(crate) fn check(&mut self, dependency: &str, scope: &str, now: Instant) -> Check {
        if self.settings.only_observes {
            return Check::Pass;
        }
        if !self.fleet.is_live(now) {
            return self
                .breakers
                .hold(dependency, scope, now)
                .map_or(Check::Pass, Check::Hold);
        }
        let standing = self.fleet.on(dependency, now);
        let Some(hold) = standing.and_then(|standing| standing.hold_over(scope, now)) else {
            return Check::Pass;
        };
        if hold.lets_return(now) {
            return Check::Pass;
        }
        let held = hold.held(dependency, now);
        if hold.take_turn_to_ask(now) {
            let condition_id = hold.condition_id.clone();
            return Check::AskForProbe { condition_id, held };
        }
        Check::Hold(held)
    }

    /// Takes note of when the gateway says that the next probe can be had.
    pub(crate) fn probe_answered(
        &mut self,
        dependency: &str,
        condition_id: &str,
        answer: &ProbeResponse,
        now: Instant,
    ) {
        let standing = self.fleet.on(dependency, now);
        if let Some(hold) = standing.and_then(|standing| standing.hold_of(condition_id))
            && let Some(wait) = answer.retry_after
        {
            hold.ask_again_after(Duration::from_millis(wait.millis()), now);
        }
    }

    pub(crate) fn count_success(&mut self, call: Call<'_>, now: Instant) {
        self.breakers.count_success(call.dependency, call.scope);
        let standing = self.fleet.on(call.dependency, now);
        let has_conditions = standing.is_some_and(|standing| standing.has_conditions());
        if has_conditions || self.counter.wants_success(call, now) {
            self.counter.count_success(call, now);
        }
    }

    pub(crate) fn count_failure(&mut self, call: Call<'_>, failed: FailedCall, now: Instant) {
        if failed == FailedCall::Unavailable && !self.fleet.is_live(now) {
            self.breakers.count_failure(call.dependency, call.scope, now);
        }
        self.counter.count_failure(call, failed, now);
    }
}
