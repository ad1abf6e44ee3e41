//! What a condition is, how it shows, and how it opens and ends.

use faultgate_proto::v1::{Category, EndReason, Loudness, StatusLevel, Tier};

use super::{Model, Time, operations::Operation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Tier A.
    Block,
    /// Tier B, from failures.
    Outage,
    /// Tier B, from missed heartbeats.
    Silence,
    /// The runaway guard's advice.
    Pause,
    /// A fallback or a low quota.
    Degraded,
    /// Tier C and other warnings. Only these do not stand.
    OneOff,
}

/// Failures that agree in all of this are one condition.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Key {
    pub service: String,
    pub scope: String,
    pub category: Category,
    pub code: String,
    pub fingerprint: String,
    pub tier: Tier,
    pub kind: Kind,
    pub silent: bool,
}

#[derive(Clone)]
pub(crate) struct Condition {
    pub key: Key,
    pub failures: u64,
    pub flapping: bool,
    pub(super) operations: Vec<Operation>,
    pub(super) opened_at: Time,
    /// The time of its latest failure, or of whatever else renewed it.
    pub(super) last_seen: Time,
    /// The stage of its sample, which is its latest failure.
    pub(super) stage: String,
    /// When the retry after its latest failure is due.
    pub(super) retry_at: Option<Time>,
    /// When the limit behind it lifts.
    pub(super) reset_at: Option<Time>,
    pub(super) throttled: bool,
    /// It has been failing for long enough to tell someone.
    pub(super) long_lasting: bool,
    /// The end that a flapping condition will have if it stays quiet, and when.
    pub(super) delayed_end: Option<(Time, EndReason)>,
}

impl Condition {
    pub(crate) fn stands(&self) -> bool {
        self.key.kind != Kind::OneOff
    }

    pub(crate) fn loudness(&self) -> Loudness {
        if self.key.kind == Kind::Block || self.long_lasting {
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
            Kind::Outage if self.throttled => StatusLevel::Throttled,
            Kind::Outage | Kind::Silence => StatusLevel::Recovering,
            Kind::Degraded => StatusLevel::Degraded,
            Kind::OneOff => StatusLevel::Ok,
        }
    }
}

impl Model {
    pub(super) fn find(&mut self, key: &Key) -> Option<&mut Condition> {
        self.conditions.iter_mut().find(|condition| condition.key == *key)
    }

    /// The keys of the conditions that pass `test`, oldest first.
    pub(super) fn keys_where(&self, test: impl Fn(&Condition) -> bool) -> Vec<Key> {
        self.conditions
            .iter()
            .filter(|condition| test(condition))
            .map(|condition| condition.key.clone())
            .collect()
    }

    /// Opens the condition, or starts its quiet afresh if it is open.
    pub(super) fn open_or_renew(&mut self, key: &Key) -> &mut Condition {
        if self.find(key).is_none() {
            self.open(key);
        }
        if self.find(key).unwrap().delayed_end.take().is_some() {
            self.note("flapping: a failure cancels the end");
        }
        let now = self.now;
        let condition = self.find(key).unwrap();
        condition.last_seen = now;
        condition
    }

    fn open(&mut self, key: &Key) {
        // A new tier A ends the tier B that differs from it only in tier.
        if key.kind == Kind::Block {
            self.end(
                &Key {
                    tier: Tier::B,
                    kind: Kind::Outage,
                    ..key.clone()
                },
                EndReason::Escalated,
            );
        }
        let flapping = self.count_comeback(key);
        self.conditions.push(Condition {
            key: key.clone(),
            failures: 0,
            flapping,
            operations: Vec::new(),
            opened_at: self.now,
            last_seen: self.now,
            stage: String::new(),
            retry_at: None,
            reset_at: None,
            throttled: false,
            long_lasting: false,
            delayed_end: None,
        });
    }

    /// Ends the condition, if it is open.
    pub(super) fn end(&mut self, key: &Key, reason: EndReason) {
        let Some(place) = self.conditions.iter().position(|condition| condition.key == *key) else {
            return;
        };
        let condition = self.conditions.remove(place);
        if reason == EndReason::Expired {
            for operation in &condition.operations {
                self.count_if_abandoned(operation);
            }
        }
        self.watch_for_comeback(key, reason);
        self.ended.push((condition, reason));
    }

    /// A person dismisses each condition that has this scope and code. Their operations count as nothing.
    pub(crate) fn dismiss(&mut self, scope: &str, code: &str) {
        for key in self.keys_where(|condition| condition.key.scope == scope && condition.key.code == code) {
            self.end(&key, EndReason::Dismissed);
        }
    }
}
