//! What a condition is, how it shows, and how it opens and ends.

use faultgate_proto::v1::{Category, EndReason, Loudness, StatusLevel, Tier};

use super::{Model, Time, calls::Evidence, holds::Working, operations::Operation};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    /// Tier A.
    Block,
    /// Tier B, from failures.
    Outage,
    /// Tier B, from missed heartbeats.
    Silence,
    /// Tier B, from failing calls.
    Circuit,
    /// The runaway guard's advice.
    Pause,
    /// A fallback or a low quota.
    Degraded,
    /// One error is far more frequent than usual.
    Surge,
    /// Tier C and other warnings. Only these do not stand.
    #[default]
    OneOff,
}

/// Failures that agree in all of this are one condition.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Key {
    pub service: String,
    pub environment: String,
    pub scope: String,
    pub dependency: String,
    pub category: Category,
    pub code: String,
    pub fingerprint: String,
    pub tier: Tier,
    pub kind: Kind,
    pub silent: bool,
    /// It is the page of an outage in several scopes, and has no failures of its own.
    pub folded: bool,
}

impl Key {
    /// The tier B that differs from it only in tier.
    pub(super) fn as_outage(&self) -> Self {
        Self {
            tier: Tier::B,
            kind: Kind::Outage,
            ..self.clone()
        }
    }

    pub(super) fn is_the_users_doing(&self) -> bool {
        [Category::Context, Category::Generation].contains(&self.category)
    }
}

/// When work may go on, as a failure or a condition says.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    /// When the next attempt is due.
    pub retry_at: Option<Time>,
    /// When the limit behind it lifts.
    pub reset_at: Option<Time>,
    /// That limit is an upstream rate limit.
    pub throttled: bool,
}

impl Waits {
    pub(super) fn throttled_until(&self, now: Time) -> Option<Time> {
        self.reset_at.filter(|&reset_at| self.throttled && reset_at > now)
    }
}

/// The end that a condition will have unless it fails again.
#[derive(Clone, Copy)]
pub(super) struct DelayedEnd {
    pub at: Time,
    pub reason: EndReason,
    pub waiting_since: Time,
}

#[derive(Clone, Default)]
pub(crate) struct Condition {
    pub key: Key,
    pub failures: u64,
    /// The quiet that it needs to end, if it is flapping.
    pub flap_quiet: Option<Time>,
    /// The correlation ids that have a note, oldest first.
    pub notes: Vec<String>,
    pub(super) operations: Vec<Operation>,
    pub(super) opened_at: Time,
    /// The time of its latest failure, or of whatever else renewed it.
    pub(super) last_seen: Time,
    /// The stage of its sample, which is its latest failure.
    pub(super) stage: String,
    pub(super) waits: Waits,
    /// A fold has no operations, and waits for the last retry of its outage.
    pub(super) retries_due: Time,
    pub(super) pages: bool,
    /// When to look whether one of its operations has been retrying for long enough to page.
    pub(super) overdue_at: Option<Time>,
    pub(super) delayed_end: Option<DelayedEnd>,
    pub(super) calls: Option<Evidence>,
    pub(super) working: Option<Working>,
    /// When a block last stopped holding.
    pub(super) released_at: Time,
}

impl Condition {
    pub(crate) fn stands(&self) -> bool {
        self.key.kind != Kind::OneOff
    }

    pub(crate) fn loudness(&self) -> Loudness {
        if self.pages {
            Loudness::Notify
        } else if self.key.silent {
            Loudness::Silent
        } else if self.stands() {
            Loudness::Status
        } else {
            Loudness::Inline
        }
    }

    pub(crate) fn status(&self) -> StatusLevel {
        match self.key.kind {
            Kind::Block => StatusLevel::Blocked,
            Kind::Pause => StatusLevel::Paused,
            Kind::Outage if self.waits.throttled => StatusLevel::Throttled,
            Kind::Outage | Kind::Silence | Kind::Circuit => StatusLevel::Recovering,
            Kind::Degraded => StatusLevel::Degraded,
            Kind::Surge | Kind::OneOff => StatusLevel::Ok,
        }
    }

    pub(super) fn has_failing_operations(&self) -> bool {
        self.operations.iter().any(|operation| operation.failing)
    }

    /// One that has a scope and does not stand keeps a note for each of its latest 50 operations.
    pub(super) fn add_note(&mut self, correlation_id: &str) {
        if !self.stands() && !self.key.scope.is_empty() && !correlation_id.is_empty() {
            self.notes.retain(|id| id != correlation_id);
            self.notes.push(correlation_id.into());
            self.notes.drain(..self.notes.len().saturating_sub(50));
        }
    }

    /// Has it end at `at` unless it fails again. An earlier end that it is waiting for stays.
    pub(super) fn end_at(&mut self, at: Time, reason: EndReason, now: Time) {
        let waiting_since = self.delayed_end.map_or(now, |end| end.waiting_since);
        if self.delayed_end.is_none_or(|end| at < end.at) {
            self.delayed_end = Some(DelayedEnd {
                at,
                reason,
                waiting_since,
            });
        }
    }
}

impl Model {
    pub(super) fn find(&mut self, key: &Key) -> Option<&mut Condition> {
        self.conditions.iter_mut().find(|condition| condition.key == *key)
    }

    /// The keys of the conditions that pass `test`, oldest first.
    pub(super) fn keys_where(&self, test: impl Fn(&Condition) -> bool) -> Vec<Key> {
        let passing = self.conditions.iter().filter(|condition| test(condition));
        passing.map(|condition| condition.key.clone()).collect()
    }

    /// Opens the condition, or starts its quiet afresh if it is open.
    pub(super) fn open_or_renew(&mut self, key: &Key) -> &mut Condition {
        if self.find(key).is_none() {
            self.open(key);
        }
        let now = self.now;
        if let Some(end) = self.find(key).unwrap().delayed_end.take() {
            self.note("end: a failure calls it off");
            self.lengthen_quiet(key, now - end.waiting_since);
        }
        let condition = self.find(key).unwrap();
        condition.last_seen = now;
        condition
    }

    fn open(&mut self, key: &Key) {
        if key.kind == Kind::Block {
            self.end(&key.as_outage(), EndReason::Escalated);
        }
        self.note_near_twins(key);
        self.conditions.push(Condition {
            key: key.clone(),
            opened_at: self.now,
            ..Condition::default()
        });
        self.count_comeback(key);
    }

    fn note_near_twins(&mut self, key: &Key) {
        for other in self.keys_where(|_| true) {
            if *key
                == (Key {
                    dependency: key.dependency.clone(),
                    ..other.clone()
                })
            {
                self.note("identity: only the dependency differs");
            }
            if *key
                == (Key {
                    environment: key.environment.clone(),
                    ..other
                })
            {
                self.note("identity: only the environment differs");
            }
        }
    }

    /// Ends the condition, if it is open.
    pub(super) fn end(&mut self, key: &Key, reason: EndReason) {
        let Some(condition) = self.conditions.extract_if(.., |condition| condition.key == *key).next() else {
            return;
        };
        if reason == EndReason::Expired {
            for operation in &condition.operations {
                self.count_if_abandoned(operation);
            }
        }
        if key.kind == Kind::Circuit && reason != EndReason::Escalated {
            self.forget_failed_calls(key);
        }
        self.note_end_of_page(key);
        self.ended.push((condition, reason));
    }

    /// A person dismisses each condition that has this scope and code. Their operations count as nothing.
    pub(crate) fn dismiss(&mut self, scope: &str, code: &str) {
        for key in self.keys_where(|condition| condition.key.scope == scope && condition.key.code == code) {
            self.end(&key, EndReason::Dismissed);
        }
    }
}
