//! One condition that holds calls, from its start until calls have returned.

use std::time::Duration;

use faultgate_proto::{
    Timestamp,
    v1::{Action, Condition, StatusLevel, Tier},
};
use tokio::time::Instant;

use crate::held::Held;

/// After a hold, the share of calls that pass grows evenly over this time.
pub(super) const RETURN: Duration = Duration::from_secs(10);
const PROBE_A_CIRCUIT_EVERY: Duration = Duration::from_secs(5);
const PROBE_A_BLOCK_EVERY: Duration = Duration::from_secs(30);
/// A time further off is taken as this far, so that sums of times cannot overflow.
const HORIZON: Duration = Duration::from_secs(10 * 365 * 86_400);

/// The moment of an event, by the gateway's clock and by ours.
#[derive(Clone, Copy, Debug)]
pub(super) struct EventTime {
    pub gateway: Timestamp,
    pub now: Instant,
}

impl EventTime {
    /// Puts a time of the gateway's on our clock.
    fn local(self, time: Timestamp) -> Instant {
        let distance = Duration::from_millis(time.millis().abs_diff(self.gateway.millis())).min(HORIZON);
        if time >= self.gateway {
            self.now + distance
        } else {
            self.now.checked_sub(distance).unwrap_or(self.now)
        }
    }
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HoldKind {
    Block,
    Throttle,
    Circuit,
}

impl HoldKind {
    fn of(condition: &Condition) -> Self {
        if condition.tier() == Tier::A {
            Self::Block
        } else if condition.status() == StatusLevel::Throttled {
            Self::Throttle
        } else {
            Self::Circuit
        }
    }

    /// `None` for a throttle, which ends by itself.
    fn probe_period(self) -> Option<Duration> {
        match self {
            Self::Block => Some(PROBE_A_BLOCK_EVERY),
            Self::Throttle => None,
            Self::Circuit => Some(PROBE_A_CIRCUIT_EVERY),
        }
    }
}

#[derive(Debug)]
pub(super) struct Hold {
    pub condition_id: String,
    pub kind: HoldKind,
    /// When it lapses or when it ended. Calls return from then on.
    pub ends_at: Option<Instant>,
    code: String,
    user_message: String,
    actions: Vec<Action>,
    /// No probe is asked for before then.
    probe_at: Instant,
    /// While calls return, each adds its share to this, and one passes whenever it reaches 1.
    credit: f64,
}

impl Hold {
    /// `credit` is at least 0 and below 1. It differs between instances, so that they do not all return in step.
    pub(super) fn new(condition: Condition, time: EventTime, credit: f64) -> Self {
        let kind = HoldKind::of(&condition);
        let began = condition.first_seen.map_or(time.now, |began| time.local(began));
        Self {
            condition_id: condition.id,
            kind,
            ends_at: condition.reset_at.map(|reset_at| time.local(reset_at)),
            code: condition.code,
            user_message: condition.sample.map(|it| it.user_message).unwrap_or_default(),
            actions: condition.actions,
            probe_at: began + kind.probe_period().unwrap_or_default(),
            credit,
        }
    }

    /// Takes the gateway's latest word on the same condition, and keeps what this client has done about it.
    pub(super) fn update(&mut self, newer: Self) {
        *self = Self {
            probe_at: self.probe_at,
            credit: self.credit,
            ..newer
        };
    }

    pub(super) fn end(&mut self, now: Instant) {
        if self.is_in_force(now) {
            self.ends_at = Some(now);
        }
    }

    pub(super) fn is_in_force(&self, now: Instant) -> bool {
        self.ends_at.is_none_or(|end| now < end)
    }

    /// Whether it has ended and all calls have returned.
    pub(super) fn is_over(&self, now: Instant) -> bool {
        self.ends_at.is_some_and(|end| now >= end + RETURN)
    }

    /// Whether this call is among those that pass while calls return.
    pub(super) fn lets_return(&mut self, now: Instant) -> bool {
        let Some(end) = self.ends_at.filter(|&end| end <= now) else {
            return false;
        };
        self.credit += (now - end).div_duration_f64(RETURN);
        let passes = self.credit >= 1.0;
        if passes {
            self.credit -= 1.0;
        }
        passes
    }

    /// Whether this call is to ask for the probe. If so, no other asks for a period, unless an answer says otherwise.
    pub(super) fn take_turn_to_ask(&mut self, now: Instant) -> bool {
        match self.kind.probe_period() {
            Some(period) if self.is_in_force(now) && now >= self.probe_at => {
                self.probe_at = now + period;
                true
            }
            _ => false,
        }
    }

    pub(super) fn ask_again_after(&mut self, wait: Duration, now: Instant) {
        self.probe_at = now + wait.min(HORIZON);
    }

    /// What a call that this holds is told.
    pub(super) fn held(&self, dependency: &str, now: Instant) -> Box<Held> {
        let until = self.ends_at.map(|end| if now < end { end } else { end + RETURN });
        Box::new(Held {
            code: self.code.clone(),
            until: until.map(Instant::into_std),
            actions: self.actions.clone(),
            dependency: dependency.into(),
            user_message: self.user_message.clone(),
            condition_id: Some(self.condition_id.clone()),
        })
    }
}
