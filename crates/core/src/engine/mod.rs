//! Records and the time in, frames out.
//!
//! The gateway calls `advance`, `begin_message`, `read_records` and `take_frame`, and each record goes to
//! `handle`, the first function here. The rules are in these parts, each with its own state. The files in
//! `steps/` give the order in which the engine calls them.
//!
//! | Part | Knows |
//! |---|---|
//! | `conditions` | What is open, how often it failed, and when it ends |
//! | `operations` | Which pieces of work are failing, so that each is counted once |
//! | `notes` | Which operations' own words have yet to be stored in their condition |
//! | `admission` | What the rate limit and the state's budget allow |
//! | `detectors` | Lasting outages, circuits, surges, quotas, heartbeats, runaway give-ups and flapping |
//! | `incidents` | Which standing conditions share a cause, and what came of earlier ones |
//! | `history` | Past failures and their fixes |
//! | `counts` | How many failures each minute had |
//! | `senders` | Which numbered messages have been read, so that none counts twice |
//! | `outbox` | What leaves with the next frame, and when |
//!
//! The parts keep their rows of the [`State`], and whatever else they hold can be rebuilt from those
//! rows or done without. That is how a new owner takes over.

mod admission;
mod conditions;
mod counts;
mod detectors;
mod disposition;
mod history;
mod incidents;
mod lookup;
mod memo;
mod notes;
mod operations;
mod outbox;
mod reach;
mod senders;
mod steps;
#[cfg(test)]
mod tests;
mod timers;

use std::{mem::take, sync::Arc};

use faultgate_proto::{
    journal::{Audience, Control, Frame, Position, Summary, control::Command, feed_item},
    v1::{Flaw, Gap, NoticeKind, Totals},
};
use prost::Message;

use self::{
    admission::Admission,
    conditions::{Conditions, Key},
    counts::MinuteCounts,
    detectors::Detectors,
    history::History,
    incidents::Incidents,
    memo::Memo,
    notes::Notes,
    operations::{Operations, Sample},
    outbox::Outbox,
    senders::Senders,
};
pub use self::{disposition::Disposition, incidents::cause_name};
use crate::{
    Millis,
    ingest::{Item, Unread},
    model::{
        names::ConditionNumber,
        tally::{Counter, StandingChanges, Tally},
        text,
    },
    state::{self, State, counts::minute_of},
    triage::Policy,
};

/// The writer's side of a lane.
#[derive(Debug)]
pub struct Engine {
    policy: Arc<Policy>,
    /// Verdicts of `policy` that need not be reached again.
    memo: Memo,
    summary: Summary,
    conditions: Conditions,
    operations: Operations,
    notes: Notes,
    admission: Admission,
    detectors: Detectors,
    incidents: Incidents,
    history: History,
    counts: MinuteCounts,
    senders: Senders,
    outbox: Outbox,
}

impl Engine {
    /// Takes one record of `service`, at the engine's time.
    fn handle(
        &mut self,
        service: &str,
        record: &Item<'_>,
        flaw: Flaw,
        memo: &mut Memo,
        policy: &Policy,
    ) -> Disposition {
        let disposition = match record {
            Item::Failure(failure) => {
                let verdict = memo.judge(policy, service, &failure.evidence);
                self.handle_failure(service, failure, &verdict, flaw, policy)
            }
            Item::Outcome(outcome) => self.handle_outcome(service, outcome, &policy.triage),
            Item::Calls(calls) => self.handle_calls(service, calls, &policy.triage),
            Item::Quota(quota) => {
                let (detectors, context) = self.detectors();
                let findings = detectors.quotas.read(service, quota, &context);
                self.act_on(findings);
                Disposition::Observed
            }
            Item::Heartbeat(beat) => {
                let (detectors, context) = self.detectors();
                let findings = detectors.heartbeats.beat(service, beat, &context);
                self.act_on(findings);
                Disposition::Observed
            }
        };
        self.make_room();
        disposition
    }

    /// Takes over from the last committed state.
    pub fn new(state: State, policy: Arc<Policy>) -> Self {
        let State {
            mut summary,
            outages,
            error_rates,
            conditions,
            operations,
            pending_counts,
            counts,
            trackers,
            history,
            open_suggestions,
            senders,
            incidents,
        } = state;
        if summary.rates_since == 0 {
            summary.rates_since = summary.time.max(1);
        }
        let mut conditions = Conditions::new(conditions, summary.salt, &policy.rules);
        let (operations, untracked) = Operations::new(operations, &conditions, summary.salt, summary.time);
        for (number, operation) in untracked {
            conditions.add_untracked(number, operation);
            summary.sample_halvings = Sample::NONE.0;
        }
        let mut engine = Self {
            memo: Memo::default(),
            notes: Notes::default(),
            admission: Admission::new(&policy.limits, summary.time),
            detectors: Detectors::new(&trackers, outages, error_rates, summary.salt, &policy.rules),
            incidents: Incidents::new(incidents, &policy),
            history: History::new(history, open_suggestions),
            counts: MinuteCounts::new(counts, summary.totals.unwrap_or_default().failures, summary.time),
            senders: Senders::new(senders, summary.salt),
            outbox: Outbox::new(pending_counts, policy.rules.batch_window.0),
            policy,
            summary,
            conditions,
            operations,
        };
        for number in engine.with_pending_failures() {
            engine.schedule_repeat(number);
        }
        engine.reconcile_incidents();
        engine
    }

    /// Switches to other rules and keeps the state.
    pub fn reconfigure(&mut self, policy: Arc<Policy>) {
        if policy.limits != self.policy.limits {
            self.admission = Admission::new(&policy.limits, self.now());
        }
        self.memo = Memo::default();
        self.outbox.set_window(policy.rules.batch_window.0);
        self.conditions.reschedule_all(&policy.rules);
        self.incidents.reconfigure(&policy);
        self.policy = policy;
    }

    /// Reads one message of records. `service` is the one in its subject, if any.
    pub fn handle_records(&mut self, position: Position, service: &str, content_type: Option<&str>, payload: &[u8]) {
        self.begin_message(position);
        self.read_records(service, &mut Unread::of(payload, content_type), usize::MAX);
    }

    /// Passes over the message at `position` if one on `subject` with this sender and sequence has been read.
    /// If it returns false, the message is noted as read, so read it before taking a frame.
    pub fn skip_if_repeated(&mut self, position: Position, subject: &str, sender: u128, sequence: u64) -> bool {
        let is_repeated = !self.senders.note(subject, sender, sequence, self.summary.time);
        if is_repeated {
            self.begin_message(position);
            self.outbox.count(Counter::Duplicates, 1.0);
        }
        is_repeated
    }

    /// Starts on the message at `position`, for a caller that reads its records a few at a time.
    /// Take no frame until they are all read, since a frame says that the whole message is in it.
    pub fn begin_message(&mut self, position: Position) {
        self.summary.input = Some(position);
        self.history.begin_message();
        self.outbox.open_batch(self.summary.time);
    }

    /// Reads up to `count` more records of the message that was begun.
    pub fn read_records(&mut self, service: &str, unread: &mut Unread<'_>, count: usize) {
        // A verdict borrows from these two while the engine changes.
        let policy = Arc::clone(&self.policy);
        let mut memo = take(&mut self.memo);
        let of_subject = (!service.is_empty()).then(|| text::service(service));
        unread.read(count, |record, flaw| {
            let service = of_subject
                .as_deref()
                .map_or_else(|| text::service(record.service()), Into::into);
            if flaw != Flaw::Unspecified {
                self.totals().flawed += 1;
                self.outbox.count(
                    Counter::Flawed {
                        service: service.to_string(),
                        flaw,
                    },
                    1.0,
                );
            }
            let disposition = self.handle(&service, &record, flaw, &mut memo, &policy);
            self.totals().failures += u64::from(disposition.is_failure());
        });
        self.memo = memo;
    }

    /// Reads one message from the control subject.
    pub fn handle_control(&mut self, position: Position, payload: &[u8]) {
        let Some(control) = Control::decode(payload).ok().filter(|_| !payload.is_empty()) else {
            return self.handle_records(position, "", None, payload);
        };
        self.begin_message(position);
        let now = self.now();
        match control.command {
            Some(Command::Dismiss(id)) => {
                let by = text::name(&control.dismissed_by);
                if let Some(number) = state::number_of_id(&id, self.summary.salt) {
                    self.dismiss_condition(ConditionNumber(number), &by);
                }
                if let Some(number) = state::number_of_incident_id(&id, self.summary.salt) {
                    self.dismiss_incident(number, &by);
                }
            }
            Some(Command::DismissNotes(wanted)) => {
                if let Some(number) = state::number_of_id(&wanted.condition_id, self.summary.salt) {
                    let by = text::name(&control.dismissed_by);
                    self.dismiss_notes(ConditionNumber(number), &wanted.correlation_ids, &by);
                }
            }
            Some(Command::Relay(action)) => {
                self.outbox
                    .tell(feed_item::Item::Action(action), Audience::Unspecified, now)
            }
            Some(Command::Suggest(shown)) => self
                .history
                .note_suggestions(shown, &self.policy, &mut self.outbox, now),
            Some(Command::Gap(gap)) => self.tell_gap(gap),
            // A command of a later release. Whoever sent it sees that it had no effect.
            None => {}
        }
    }

    /// Reports input that will never be read, and goes on from `position`.
    pub fn handle_gap(&mut self, position: Position, gap: Gap) {
        self.begin_message(position);
        self.tell_gap(gap);
    }

    fn tell_gap(&mut self, gap: Gap) {
        self.outbox
            .count(Counter::InputLost { reason: gap.reason() }, gap.lost_messages as f64);
        self.outbox
            .tell(feed_item::Item::Gap(gap), Audience::Unspecified, self.summary.time);
    }

    /// Says that input could not be read until `now`, so heartbeats missed before then prove nothing.
    pub fn excuse_silence(&mut self, now: Millis) {
        self.detectors.heartbeats.excuse_silence(now);
    }

    /// The engine's time, which never goes back.
    pub fn now(&self) -> Millis {
        self.summary.time
    }

    /// Lets time pass, and does what was due on the way.
    pub fn advance(&mut self, now: Millis) {
        self.advance_unless(now, |_| false);
    }

    /// The same, but stops early if the frame is full, since thousands of things can fall due at once.
    /// Returns whether it got to `now`. If not, take a frame and call it again.
    pub fn advance_while_the_frame_has_room(&mut self, now: Millis) -> bool {
        self.advance_unless(now, Self::frame_full)
    }

    fn advance_unless(&mut self, now: Millis, must_stop: fn(&Self) -> bool) -> bool {
        if minute_of(now) > minute_of(self.now()) {
            self.collect_failures();
        }
        while let Some((deadline, due)) = self.next_due().filter(|&(deadline, _)| deadline <= now) {
            if must_stop(self) {
                return false;
            }
            self.summary.time = self.now().max(deadline);
            self.on_due(due);
        }
        self.summary.time = self.now().max(now);
        true
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.next_due().map(|(deadline, _)| deadline)
    }

    /// Whether a batch has closed, so that a frame should be taken now.
    pub fn frame_due(&self) -> bool {
        self.outbox.frame_is_due() || self.frame_full()
    }

    /// Whether the frame should not grow any more.
    pub fn frame_full(&self) -> bool {
        self.outbox.frame_is_full()
    }

    /// Whether a batch is open. Taking a frame now would close it early.
    pub fn gathering(&self) -> bool {
        self.outbox.batch_deadline().is_some()
    }

    /// Tells every count that is still gathering, for an owner that is about to stop.
    pub fn flush(&mut self) {
        for number in self.with_pending_failures() {
            self.outbox.enqueue(number, NoticeKind::Repeated, self.summary.time);
        }
        self.close_batch();
        while self.tell_suppressed(Millis::MAX) {}
    }

    /// All that has changed since the last frame. If it cannot be stored, drop the engine.
    pub fn take_frame(&mut self) -> (Frame, Tally) {
        self.close_batch();
        let mut frame = Frame {
            summary: Some(self.summary),
            ..Frame::default()
        };
        self.collect_failures();
        self.conditions.write_changes(&mut frame);
        self.counts.write_changes(&mut frame, self.summary.time);
        self.operations.write_changes(&mut frame);
        self.detectors.write_changes(&mut frame);
        self.incidents.write_changes(&mut frame);
        self.history.write_changes(&mut frame);
        self.senders.write_changes(&mut frame);
        let tally = self.outbox.write_changes(&mut frame);
        (frame, tally)
    }

    /// Saves memory, by sharing the conditions of the last frame with a state that has applied it.
    pub fn share_conditions_with(&mut self, stored: &State) {
        self.conditions.share_last_written(&stored.conditions);
    }

    /// The frame that builds the engine's state from nothing.
    pub fn checkpoint(&self) -> Frame {
        let mut checkpoint = Frame {
            summary: Some(self.summary),
            ..Frame::default()
        };
        self.conditions.write_all(&mut checkpoint);
        self.operations.write_all(&mut checkpoint);
        self.detectors.write_all(&mut checkpoint);
        self.incidents.write_all(&mut checkpoint);
        self.history.write_all(&mut checkpoint);
        self.counts.write_all(&mut checkpoint);
        self.senders.write_all(&mut checkpoint);
        self.outbox.write_all(&mut checkpoint);
        checkpoint
    }

    /// The time, the input position and the totals.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// How what stands has changed since the last call. The first call gives all that stands.
    pub fn take_standing_changes(&mut self) -> StandingChanges {
        self.conditions.take_standing_changes()
    }

    /// Forgets remembered verdicts if they take more than `bytes_max`, which changes no result. Returns what they take.
    pub fn trim_memo(&mut self, bytes_max: usize) -> usize {
        self.memo.trim(bytes_max)
    }

    /// An estimate of the memory that its state takes, but for history, incidents and senders, which have their own budgets.
    pub fn state_bytes(&self) -> usize {
        self.budget().used()
    }

    /// Adds the failures since the last call to the metrics, and to the counts of the minute under way.
    fn collect_failures(&mut self) {
        self.conditions
            .take_failures(|description, failures| self.outbox.count_failures(&Key::of(description), failures));
        self.counts.add(self.outbox.take_failures(), self.summary.time);
    }

    fn totals(&mut self) -> &mut Totals {
        self.summary.totals.get_or_insert_default()
    }
}
