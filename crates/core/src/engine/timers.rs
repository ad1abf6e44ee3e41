//! What is due when.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{HeldKey, Tracker, TrackerKey, TrackerKind},
    v1::{EndReason, Loudness, NoticeKind},
};

use super::{
    Engine,
    lifecycle::{self, Transition},
};
use crate::{Millis, state::Row};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Condition(u64),
    Held(Box<HeldKey>),
    Tracker(Box<TrackerKey>),
    Sweep,
    /// Last, so that a batch takes in all that is due at the moment when it closes.
    Batch,
}

#[derive(Debug, Default)]
pub(super) struct Timers(BTreeSet<(Millis, Timer)>);

impl Timers {
    pub(super) fn set(&mut self, due: Millis, timer: Timer) {
        self.0.insert((due, timer));
    }

    pub(super) fn cancel(&mut self, due: Millis, timer: Timer) {
        self.0.remove(&(due, timer));
    }

    pub(super) fn next(&self) -> Option<Millis> {
        self.0.first().map(|&(due, _)| due)
    }

    pub(super) fn pop(&mut self, now: Millis) -> Option<(Millis, Timer)> {
        if self.next()? <= now { self.0.pop_first() } else { None }
    }
}

impl Engine {
    /// Makes sure that a condition's timer fires no later than its next transition. A timer that
    /// fires early is just set again, so a repeat, which only postpones things, never touches one.
    pub(super) fn arm(&mut self, number: u64) {
        let Some(entry) = self.state.get(number) else { return };
        let queued = self.locals.get(&number).is_some_and(|local| local.queued.is_some());
        let (due, _) = lifecycle::next(entry, queued, &self.policy.rules);
        self.arm_at(number, due);
    }

    fn arm_at(&mut self, number: u64, due: Millis) {
        let local = self.locals.entry(number).or_default();
        if local.armed.is_none_or(|armed| due < armed) {
            if let Some(armed) = local.armed.replace(due) {
                self.timers.cancel(armed, Timer::Condition(number));
            }
            self.timers.set(due, Timer::Condition(number));
        }
    }

    pub(super) fn arm_all(&mut self) {
        for number in self.state.entries(0).map(|entry| entry.head.number).collect::<Vec<_>>() {
            self.arm(number);
        }
    }

    pub(super) fn on_condition_timer(&mut self, number: u64) {
        let (Some(entry), Some(local)) = (self.state.get(number), self.locals.get_mut(&number)) else { return };
        local.armed = None;
        match lifecycle::next(entry, local.queued.is_some(), &self.policy.rules) {
            (due, _) if due > self.now() => {}
            (_, Transition::End(EndReason::Expired)) => match self.awaited_until(&entry.head) {
                until if until > self.now() => return self.arm_at(number, until),
                _ => self.end(number, EndReason::Expired),
            },
            (_, Transition::End(reason)) => self.end(number, reason),
            (_, Transition::Repeat) => self.enqueue(number, NoticeKind::Repeated),
            (_, Transition::Escalate) => {
                self.change_head(number, |head| head.set_loudness(Loudness::Notify));
                self.enqueue(number, NoticeKind::Changed);
            }
        }
        self.arm(number);
    }

    pub(super) fn on_tracker_timer(&mut self, key: &TrackerKey) {
        let Some(tracker) = self.take_tracker(key) else { return };
        if key.kind() == TrackerKind::Beat {
            self.miss_beats(&tracker);
        }
    }

    /// Removes a tracker, to be changed and kept again, or dropped.
    pub(super) fn take_tracker(&mut self, key: &TrackerKey) -> Option<Tracker> {
        let tracker = self.state.trackers.take(key)?;
        self.timers.cancel(tracker.due, Timer::Tracker(key.clone().into()));
        self.open_batch(self.policy.rules.batch_window.0);
        Some(tracker)
    }

    /// Stores a tracker until it is due, room permitting.
    pub(super) fn keep_tracker(&mut self, tracker: Tracker) {
        if self.has_room_for(&tracker) {
            self.timers.set(tracker.due, Timer::Tracker(tracker.key().into()));
            self.state.trackers.put(tracker);
        }
    }
}
