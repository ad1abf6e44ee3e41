//! What the feed has told this client about its fleet, and whether that can still be trusted.

use std::{collections::HashMap, mem::take, time::Duration};

use faultgate_proto::v1::{Condition, NoticeKind, Snapshot, SubscribeResponse, Update, subscribe_response::Event};
use tokio::time::Instant;

use super::{
    hold::{EventTime, RETURN},
    standing::Standing,
};

/// What the feed has said is trusted for this long after its last live event.
const TRUSTED_FOR: Duration = Duration::from_secs(20);

#[derive(Debug, Default)]
pub(super) struct FleetView {
    has_environment: bool,
    /// At least 0 and below 1.
    random: f64,
    /// By the gateway's name for the dependency.
    standing: HashMap<String, Standing>,
    /// The gateway's names for the dependencies that this client spells otherwise.
    gateway_names: HashMap<String, String>,
    /// The conditions of a snapshot whose last chunk has not come.
    unfinished_snapshot: Vec<Condition>,
    live_until: Option<Instant>,
    /// The latest heartbeat on this connection said that the gateway has lost its lane.
    is_stale: bool,
    /// When the holds that are over were last forgotten.
    swept_at: Option<Instant>,
}

impl FleetView {
    pub(super) fn new(has_environment: bool, random: f64) -> Self {
        Self {
            has_environment,
            random,
            ..Self::default()
        }
    }

    /// Gives a feed that has not spoken yet as much time as one that has fallen silent.
    pub(super) fn expect_feed(&mut self, now: Instant) {
        self.live_until.get_or_insert(now + TRUSTED_FOR);
    }

    pub(super) fn is_live(&self, now: Instant) -> bool {
        self.live_until.is_some_and(|until| now < until)
    }

    /// What stands on `dependency`, which is spelled as this client does. `None` while the feed is not live.
    pub(super) fn on(&mut self, dependency: &str, now: Instant) -> Option<&mut Standing> {
        if !self.is_live(now) {
            return None;
        }
        let name = self.gateway_names.get(dependency).map_or(dependency, String::as_str);
        self.standing.get_mut(name)
    }

    pub(super) fn apply(&mut self, response: SubscribeResponse, now: Instant) {
        let was_live = self.is_live(now);
        let time = EventTime {
            gateway: response.time.unwrap_or_default(),
            now,
        };
        let is_live = match response.event {
            Some(Event::Snapshot(chunk)) => {
                self.apply_snapshot(chunk, time);
                true
            }
            Some(Event::Update(update)) => {
                self.apply_update(update, time);
                !self.is_stale
            }
            Some(Event::Heartbeat(heartbeat)) => {
                self.is_stale = heartbeat.stale;
                !self.is_stale
            }
            Some(Event::Gap(_)) => {
                self.unfinished_snapshot.clear();
                true
            }
            // A kind of event from a newer gateway.
            None => !self.is_stale,
        };
        if is_live {
            self.live_until = Some(now + TRUSTED_FOR);
        }
        self.forget_ended_holds(was_live, now);
    }

    /// The next event will come on another connection.
    pub(super) fn disconnect(&mut self) {
        self.unfinished_snapshot.clear();
        self.is_stale = false;
    }

    fn apply_snapshot(&mut self, chunk: Snapshot, time: EventTime) {
        self.unfinished_snapshot.extend(chunk.conditions);
        if !chunk.last {
            return;
        }
        let conditions = take(&mut self.unfinished_snapshot);
        let ids = conditions.iter().map(|condition| condition.id.as_str()).collect();
        for standing in self.standing.values_mut() {
            standing.end_all_but(&ids, time.now);
        }
        for condition in conditions {
            self.set(condition, time);
        }
        self.gateway_names = chunk.dependency_names.into_iter().collect();
    }

    fn apply_update(&mut self, update: Update, time: EventTime) {
        for notice in update.notices {
            let has_ended = notice.kind() == NoticeKind::Ended;
            let Some(condition) = notice.condition else { continue };
            if condition.standing && !has_ended {
                self.set(condition, time);
            } else if let Some(standing) = self.standing.get_mut(&condition.dependency) {
                standing.end(&condition.id, time.now);
            }
        }
    }

    fn set(&mut self, condition: Condition, time: EventTime) {
        // The subscription's filter keeps out other environments, except where one side has none.
        let has_environment = !condition.environment.is_empty();
        if has_environment == self.has_environment {
            let standing = self.standing.entry(condition.dependency.clone()).or_default();
            standing.set(condition, time, self.random);
        }
    }

    fn forget_ended_holds(&mut self, was_live: bool, now: Instant) {
        if was_live && self.swept_at.is_some_and(|at| now < at + RETURN) {
            return;
        }
        self.swept_at = Some(now);
        for standing in self.standing.values_mut() {
            if was_live {
                standing.retain_holds(|hold| !hold.is_over(now));
            } else {
                // Calls have not been held, so there are none to return.
                standing.retain_holds(|hold| hold.is_in_force(now));
            }
        }
    }
}
