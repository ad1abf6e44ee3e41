//! Records and the time in, frames out.
//!
//! The engine is a [`State`] plus things that a new owner can rebuild or do without: indexes, timers,
//! the rate limiter, a memo and the latest samples. This file orders the stages; each has a file of its own.

mod beat;
mod coalesce;
mod feedback;
mod flap;
mod guard;
mod history;
mod index;
mod lifecycle;
mod limit;
mod memo;
mod notices;
mod operations;
mod outcome;
mod quota;
mod room;
mod sample;
#[cfg(test)]
mod tests;
mod timers;

use std::{collections::BTreeSet, mem::take, sync::Arc};

use faultgate_proto::{
    journal::{Control, FeedItem, Frame, Position, control::Command, feed_item::Item as Told},
    v1::{EndReason, Flaw, Gap, NoticeKind, Totals},
};
use prost::Message;

use self::{
    index::Index,
    limit::Limiter,
    timers::{Timer, Timers},
};
use crate::{
    Millis,
    decode::{Item, Unread},
    settings::Policy,
    state::{Row, State},
    tally::{Counter, Tally},
    text,
};

/// A frame is due early once it has this many feed items, which bounds its size in a backlog.
const FEED_ITEMS_MAX: usize = 2000;

/// The writer's side of a lane.
#[derive(Debug)]
pub struct Engine {
    policy: Arc<Policy>,
    state: State,
    index: Index,
    locals: foldhash::HashMap<u64, Local>,
    limiter: Limiter,
    memo: memo::Memo,
    timers: Timers,
    /// The bytes in all `Local::latest`.
    latest_bytes: usize,
    /// When operations were last shed, or had ample room.
    shed_at: Millis,
    /// When the open batch closes.
    batch_due: Option<Millis>,
    /// The conditions that get a notice then.
    queue: Vec<u64>,
    /// The services and correlation ids whose fix the message in hand has counted already.
    credited: BTreeSet<(String, String)>,
    draft: Draft,
}

/// What the engine knows of a condition beyond the state.
#[derive(Debug, Default)]
struct Local {
    /// When its timer fires.
    armed: Option<Millis>,
    /// The notice that it gets when the batch closes.
    queued: Option<NoticeKind>,
    /// It is in `Draft::progress`.
    touched: bool,
    /// Failures that the tally lacks.
    untallied: u64,
    /// Its latest failure, still encoded. It is decoded only if a notice needs it.
    latest: Vec<u8>,
    correlation_ids: Vec<String>,
}

/// The next frame, so far.
#[derive(Debug, Default)]
struct Draft {
    heads: BTreeSet<u64>,
    progress: Vec<u64>,
    feed: Vec<FeedItem>,
    tally: Tally,
    /// Operations that got no room, which the tally lacks.
    untracked: usize,
    /// A batch has closed.
    due: bool,
}

impl Engine {
    /// Takes over from the last committed state.
    pub fn new(state: State, policy: Arc<Policy>) -> Self {
        let mut engine = Self {
            limiter: Limiter::new(&policy.limits, state.summary.time),
            index: Index::of(&state),
            memo: memo::Memo::default(),
            timers: Timers::default(),
            locals: foldhash::HashMap::default(),
            latest_bytes: 0,
            shed_at: 0,
            batch_due: None,
            queue: Vec::new(),
            credited: BTreeSet::new(),
            draft: Draft::default(),
            policy,
            state,
        };
        for held in engine.state.held.range(..) {
            engine.timers.set(held.due, Timer::Held(held.key().into()));
        }
        for tracker in engine.state.trackers.range(..) {
            engine.timers.set(tracker.due, Timer::Tracker(tracker.key().into()));
        }
        engine.arm_all();
        engine.arm_sweep(engine.now());
        engine
    }

    /// Switches to other rules and keeps the state.
    pub fn reconfigure(&mut self, policy: Arc<Policy>) {
        if policy.limits != self.policy.limits {
            self.limiter = Limiter::new(&policy.limits, self.now());
        }
        (self.policy, self.memo) = (policy, memo::Memo::default());
        self.arm_all();
    }

    /// The state with the next frame applied.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The engine's time, which never goes back.
    pub fn now(&self) -> Millis {
        self.state.summary.time
    }

    /// Lets time pass, and does what was due on the way.
    pub fn advance(&mut self, now: Millis) {
        while let Some((due, timer)) = self.timers.pop(now) {
            self.state.summary.time = self.now().max(due);
            match timer {
                Timer::Batch => self.close_batch(),
                Timer::Condition(number) => self.on_condition_timer(number),
                Timer::Held(key) => self.flush_held(&key),
                Timer::Tracker(key) => self.on_tracker_timer(&key),
                Timer::Sweep => self.sweep_operations(),
            }
        }
        self.state.summary.time = self.now().max(now);
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.timers.next()
    }

    /// Reads one message of records. `service` is the one in its subject, if any.
    pub fn handle_records(&mut self, position: Position, service: &str, content_type: Option<&str>, payload: &[u8]) {
        let mut unread = Unread::of(payload, content_type);
        self.begin_message(position);
        self.read_records(service, &mut unread, usize::MAX);
    }

    /// Starts on the message at `position`, for a caller that reads its records a few at a time.
    /// Take no frame until they are all read, since a frame says that the whole message is in it.
    pub fn begin_message(&mut self, position: Position) {
        self.consume(position);
    }

    /// Reads up to `count` more records of the message that was begun.
    pub fn read_records(&mut self, service: &str, unread: &mut Unread<'_>, count: usize) {
        let (policy, mut memo) = (Arc::clone(&self.policy), take(&mut self.memo));
        let bound = (!service.is_empty()).then(|| text::service(service));
        unread.read(count, |item, flaw| {
            let named = match &item {
                Item::Failure(failure) => failure.service,
                Item::Outcome(outcome) => &outcome.service,
                Item::Quota(quota) => &quota.service,
                Item::Heartbeat(beat) => &beat.service,
            };
            let service = bound.as_deref().map_or_else(|| text::service(named), Into::into);
            if flaw != Flaw::Unspecified {
                self.totals().flawed += 1;
                self.draft.tally.add(Counter::Flawed { service: service.to_string(), flaw }, 1.0);
            }
            match &item {
                Item::Failure(failure) => {
                    let verdict = memo.judge(&policy.triage, &service, &failure.evidence);
                    self.handle_failure(&service, failure, &verdict, flaw);
                }
                Item::Outcome(outcome) => self.handle_outcome(&service, outcome),
                Item::Quota(quota) => self.handle_quota(&service, quota),
                Item::Heartbeat(beat) => self.handle_beat(&service, beat),
            }
            self.make_room();
        });
        self.memo = memo;
    }

    /// Reads one message from the control subject.
    pub fn handle_control(&mut self, position: Position, payload: &[u8]) {
        match Control::decode(payload).ok().and_then(|control| control.command) {
            Some(Command::Dismiss(id)) => {
                if let Some(entry) = self.state.find(&id) {
                    self.end(entry.head.number, EndReason::Dismissed);
                }
            }
            Some(Command::Relay(action)) => self.tell(Told::Action(action)),
            Some(Command::Suggest(shown)) => self.handle_suggest(shown),
            // A command of a later release. Whoever sent it sees that it had no effect.
            None if !payload.is_empty() && Control::decode(payload).is_ok() => {}
            None => return self.handle_records(position, "", None, payload),
        }
        self.consume(position);
    }

    /// Reports input that will never be read, and goes on from `position`.
    pub fn handle_gap(&mut self, position: Position, gap: Gap) {
        self.consume(position);
        self.draft.tally.add(Counter::InputLost { reason: gap.reason() }, gap.lost_messages as f64);
        self.tell(Told::Gap(gap));
    }

    /// Whether a batch has closed, so that a frame should be taken now.
    pub fn frame_due(&self) -> bool {
        self.draft.due || self.frame_full()
    }

    /// Whether the frame should not grow any more.
    pub fn frame_full(&self) -> bool {
        self.draft.feed.len() + self.queue.len() >= FEED_ITEMS_MAX
    }

    /// Whether a batch is open. Taking a frame now would close it early.
    pub fn gathering(&self) -> bool {
        self.batch_due.is_some()
    }

    /// All that has changed since the last frame. If it cannot be stored, drop the engine.
    pub fn take_frame(&mut self) -> (Frame, Tally) {
        self.close_batch();
        for number in self.draft.progress.clone() {
            self.tally_failures(number);
        }
        let Draft { heads, progress, feed, mut tally, untracked, .. } = take(&mut self.draft);
        if untracked > 0 {
            tally.add(Counter::Untracked, untracked as f64);
        }
        (Frame { feed, ..self.state.take_changes(heads, progress) }, tally)
    }

    fn consume(&mut self, position: Position) {
        self.state.summary.input = Some(position);
        self.credited.clear();
        self.open_batch(self.policy.rules.batch_window.0);
    }

    fn totals(&mut self) -> &mut Totals {
        self.state.summary.totals.get_or_insert_default()
    }
}
