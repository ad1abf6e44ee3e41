//! The owner's loop: it reads the input stream, gives each message to the engine, and commits between messages.

use std::{sync::Arc, time::Duration};

use faultgate_core::{
    Millis,
    engine::Engine,
    journal::ownership::{KEEP_ALIVE, UNREAD_TELL_AFTER},
};
use futures_util::{FutureExt, StreamExt};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tracing::info;

use super::{
    committer::Committer,
    input,
    pace::{Pace, SLICE_RECORDS},
};
use crate::{
    bus::{BusError, Reader, Stored},
    lanes::{
        lane::{Lane, RETRY},
        spread::Agreed,
        writer::Fenced,
    },
};

/// How long a stopping owner goes on reading what was stored before the stop.
const DRAIN: Duration = Duration::from_millis(500);
/// How long a stopping owner stays with one message before it leaves all of it to the next owner.
const ABANDON_AFTER: Duration = Duration::from_secs(1);
/// The most messages that are handled between looks at the other events.
const BURST: usize = 256;
/// How long messages are fetched singly after one that stopped a reader. Its producer will have sent
/// more like it, and each would cost a connection.
const FETCH_FOR: Duration = Duration::from_millis(250);
/// A reader that is owed messages and delivers none for this long is replaced.
const READER_STALL: Duration = Duration::from_secs(2);
/// How often an idle owner asks whether input is waiting that its reader has not heard of.
const IDLE_CHECK_EVERY: Duration = Duration::from_secs(4);

const UNDELIVERED: &str =
    "messages are waiting, but NATS delivers none (across a leaf link, both ends need the same max_payload)";

/// Why a replica is no longer the owner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    /// The replica is stopping.
    Stopped,
    /// Another replica writes the journal.
    Fenced,
    /// It released the lane because it could not read the input.
    CannotRead,
    /// It left the lane to a replica that owns fewer.
    HandedOver,
}

impl From<Fenced> for Ending {
    fn from(Fenced: Fenced) -> Self {
        Self::Fenced
    }
}

pub(super) struct Owner<'a> {
    lane: &'a Lane,
    engine: Engine,
    committer: Committer<'a>,
    pace: Pace,
    handovers: mpsc::Receiver<Agreed>,
    /// The handover under way. It is kept until the lane no longer counts as this replica's.
    handover: Option<Agreed>,
    /// Since when every try to read the input has failed.
    unread_since: Option<Instant>,
    /// The input's last sequence at the last idle check. Each is checked once, since its message may be deleted.
    idle_checked: u64,
}

impl<'a> Owner<'a> {
    pub(super) fn new(
        lane: &'a Lane,
        engine: Engine,
        committer: Committer<'a>,
        handovers: mpsc::Receiver<Agreed>,
    ) -> Self {
        Self {
            lane,
            engine,
            committer,
            pace: Pace::new(),
            handovers,
            handover: None,
            unread_since: None,
            idle_checked: 0,
        }
    }

    /// An error says that nothing more may be written, whether or not the engine's latest work was stored.
    pub(super) async fn run(&mut self, patience: Duration) -> Result<Ending, Ending> {
        let lane = self.lane;
        let mut stuck = false;
        let mut last_try_read_nothing = false;
        self.committer.set_back_if_ahead(&mut self.engine).await?;
        while !lane.replica.stop.is_cancelled() {
            if self.unread_since.is_some_and(|since| since.elapsed() >= patience) {
                self.committer.release(&mut self.engine).await?;
                return Ok(Ending::CannotRead);
            }
            // One that was agreed while the input could not be read must not hold up the outputs.
            drop(self.handovers.try_recv());
            self.engine.excuse_silence(lane.clock.now());
            let before = input::position(&self.engine);
            let next_try_at = Instant::now() + RETRY;
            match self.open(stuck).await? {
                Ok(mut reader) => {
                    lane.back_to_work();
                    let start = input::position(&self.engine);
                    self.read(&mut reader).await?;
                    stuck = input::position(&self.engine) == start && self.committer.pending > 0;
                    if lane.replica.stop.is_cancelled() {
                        self.drain(&mut reader).await?;
                    } else if stuck {
                        self.cannot_read(UNDELIVERED);
                    }
                }
                Err(error) => {
                    // A message that cannot be fetched may well be delivered.
                    stuck = false;
                    self.wait_to_open_again(&error).await;
                }
            }
            if self.engine.gathering() || self.committer.commit_overdue() {
                self.commit().await?;
            }
            if std::mem::take(&mut self.committer.writer.had_to_retry) {
                // With the journal out of reach too, the fault is not that of the input alone.
                self.unread_since = None;
            }
            let read_nothing = input::position(&self.engine) == before;
            if read_nothing && last_try_read_nothing {
                // NATS may be ending every reader at once.
                lane.replica.stop.run_until_cancelled(sleep_until(next_try_at)).await;
            }
            last_try_read_nothing = read_nothing;
        }
        self.committer.release(&mut self.engine).await?;
        Ok(Ending::Stopped)
    }

    async fn commit(&mut self) -> Result<(), Fenced> {
        self.committer.commit(&mut self.engine).await?;
        // The subscribers that the frame has woken may be waiting for this very thread.
        self.pace.give_way().await;
        Ok(())
    }

    /// Ends this replica's term with an error, as nothing more may be written, unless the handover comes too late.
    async fn hand_over(&mut self, agreed: Agreed) -> Result<(), Ending> {
        if Instant::now() >= agreed.expires_at {
            return Ok(());
        }
        let share = &self.lane.replica.share;
        let offer = &self.handover.insert(agreed).offer;
        share.giver.lock().note_handover(offer, share.now());
        self.committer.hand_over(&mut self.engine, offer.replica).await?;
        self.lane.metrics.handover();
        info!(lane = self.lane.name(), to = ?offer.instance, "handed the lane over");
        Err(Ending::HandedOver)
    }

    /// Reads on from the engine's position. `stuck` says that the last reader could not get past it.
    async fn open(&mut self, stuck: bool) -> Result<Result<Reader, BusError>, Ending> {
        let log = &self.lane.bus.input;
        if let Err(error) = input::find_place(self.lane, &mut self.engine).await {
            return Ok(Err(error));
        }
        // The server stores headers that the client library cannot parse, and fetching one message
        // does not go through that parser.
        let started = Instant::now();
        while stuck && !self.engine.frame_full() && started.elapsed() < FETCH_FOR {
            match log.get(input::position(&self.engine).sequence + 1).await {
                Ok(Some(message)) => self.handle(&message).await?,
                Ok(None) => break,
                Err(error) => return Ok(Err(error)),
            }
        }
        // Each of these requests may have taken as long as the time between two keep-alives.
        if self.committer.keep_alive_due() {
            self.commit().await?;
        }
        Ok(log.read(None, input::position(&self.engine).sequence + 1).await)
    }

    /// Works until the reader can no longer be trusted to be current, or the replica stops.
    async fn read(&mut self, reader: &mut Reader) -> Result<(), Ending> {
        let mut policy = self.lane.replica.policy.clone();
        policy.mark_changed();
        self.committer.pending = reader.pending;
        self.committer.writer.had_to_retry = false;
        if self.committer.pending == 0 {
            self.can_read();
        }
        let mut quiet_since = Instant::now();
        while !self.committer.writer.had_to_retry {
            let wake_at = self.wake_at();
            let mut idle = false;
            tokio::select! {
                biased;
                () = self.lane.replica.stop.cancelled() => break,
                Ok(()) = policy.changed() => self.engine.reconfigure(Arc::clone(&policy.borrow_and_update())),
                Some(agreed) = self.handovers.recv() => self.hand_over(agreed).await?,
                message = reader.messages.next() => {
                    let Some(message) = message else { break };
                    self.read_burst(message, reader).await?;
                    quiet_since = Instant::now();
                }
                () = sleep_until(wake_at) => {
                    // After a pause of this process, input may be waiting that it has not heard of yet.
                    if wake_at.elapsed() > Duration::from_secs(1) {
                        break;
                    }
                    // Time runs freely only with nothing left to read, so nothing expires ahead of its input.
                    idle = self.committer.pending == 0;
                    if idle {
                        self.engine.advance_while_the_frame_has_room(self.lane.clock.now());
                    } else if quiet_since.elapsed() >= READER_STALL {
                        break;
                    }
                }
            }
            let deadline = self.committer.deadline(&self.engine);
            if self.committer.frame_due(&self.engine) || deadline.is_some_and(|at| at <= Instant::now()) {
                self.commit().await?;
                // The journal's connection can drop and return between two frames, with no request failing.
                self.lane.back_to_work();
                if idle && quiet_since.elapsed() >= IDLE_CHECK_EVERY {
                    if self.check_for_missed_input().await.is_err() {
                        break;
                    }
                    quiet_since = Instant::now();
                }
            }
        }
        Ok(())
    }

    /// Handles `first` and the messages that are ready behind it, for one turn at most.
    async fn read_burst(&mut self, first: Stored, reader: &mut Reader) -> Result<(), Ending> {
        let mut message = first;
        for handled in 1.. {
            self.handle(&message).await?;
            let turn_over = self.pace.look_due(&message.payload) && self.pace.look().await;
            if turn_over || handled == BURST {
                break;
            }
            let Some(Some(next)) = reader.messages.next().now_or_never() else {
                break;
            };
            message = next;
        }
        Ok(())
    }

    /// Gives the engine one message. Must not be cancelled, or the engine would hold half of it.
    async fn handle(&mut self, message: &Stored) -> Result<(), Ending> {
        while !self.advance_to(message.millis()) {
            self.commit().await?;
        }
        if self.committer.frame_due(&self.engine) {
            self.commit().await?;
        }
        self.can_read();
        self.committer.pending = message.pending;
        let Some((service, mut unread)) = input::begin(self.lane, &mut self.engine, message) else {
            return Ok(());
        };
        let mut stopping_since = None;
        loop {
            self.engine.read_records(service, &mut unread, SLICE_RECORDS);
            if unread.is_finished() {
                return Ok(());
            }
            if self.pace.look().await {
                // Boxed, so that the future of a short message stays small.
                Box::pin(self.pause_in_message(&mut stopping_since)).await?;
            }
        }
    }

    /// Does what cannot wait for the end of a long message.
    async fn pause_in_message(&mut self, stopping_since: &mut Option<Instant>) -> Result<(), Ending> {
        let stopping = self.lane.replica.stop.is_cancelled();
        if stopping && stopping_since.get_or_insert_with(Instant::now).elapsed() >= ABANDON_AFTER {
            self.committer.writer.lease.released = true;
            self.committer.keep_alive().await?;
            return Err(Ending::Stopped);
        }
        if self.committer.keep_alive_due() {
            self.committer.keep_alive().await?;
        }
        Ok(())
    }

    /// Takes the engine to the time of an input message. Returns false if a frame must be stored on the way.
    fn advance_to(&mut self, stored_at: Millis) -> bool {
        let mut time = stored_at;
        // The messages of a storm share their millisecond, so few of them cost a look at the clock.
        if stored_at > self.engine.now() {
            time = self.lane.clock.admit(stored_at);
            self.committer.clock_in_doubt |= time < stored_at;
        }
        self.engine.advance_while_the_frame_has_room(time)
    }

    /// Reads what was stored before the stop, so that a job's last failure is not left for a next owner.
    async fn drain(&mut self, reader: &mut Reader) -> Result<(), Ending> {
        let deadline = Instant::now() + DRAIN;
        let Ok(Ok(bounds)) = timeout_at(deadline, self.lane.bus.input.bounds()).await else {
            return Ok(());
        };
        while input::position(&self.engine).sequence < bounds.last && Instant::now() < deadline {
            let Ok(Some(message)) = timeout_at(deadline, reader.messages.next()).await else {
                break;
            };
            self.handle(&message).await?;
        }
        Ok(())
    }

    /// A reader that is broken looks like one with nothing to read, so this asks the stream.
    async fn check_for_missed_input(&mut self) -> Result<(), BusError> {
        let bounds = self.lane.bus.input.bounds().await?;
        if bounds.first <= bounds.last && bounds.last != self.idle_checked {
            self.idle_checked = bounds.last;
            self.committer.pending = bounds.last.saturating_sub(input::position(&self.engine).sequence);
        }
        Ok(())
    }

    async fn wait_to_open_again(&mut self, error: &BusError) {
        self.cannot_read(&error.to_string());
        if self.committer.writer.lease.input_trouble.is_empty() {
            self.lane.back_off(error).await;
        } else {
            // The trouble comes from the lease now, here as on every other replica.
            sleep(RETRY).await;
        }
    }

    /// Notes a failed try. If that lasts, the next frame tells every replica.
    fn cannot_read(&mut self, cause: &str) {
        if self.unread_since.get_or_insert_with(Instant::now).elapsed() >= UNREAD_TELL_AFTER {
            let owner = &self.lane.replica.instance;
            self.committer.writer.lease.input_trouble = format!(
                "gateway {owner} owns the lane but cannot read its input: {cause}; \
                 run `faultgate check` there, or start a gateway that can read it"
            );
        }
    }

    /// Also ends the trouble that an earlier owner left in the lease.
    fn can_read(&mut self) {
        self.unread_since = None;
        self.committer.writer.lease.input_trouble.clear();
    }

    /// When the engine has something to do without input, or a frame must be written.
    fn wake_at(&self) -> Instant {
        let lane_now = self.lane.clock.now();
        let now = Instant::now();
        let wait = match self.engine.next_deadline() {
            Some(due) if self.committer.pending == 0 => Duration::from_millis(due.saturating_sub(lane_now)),
            _ => KEEP_ALIVE,
        };
        let due = match self.committer.closed_batch_due_at(&self.engine) {
            // It waits only for messages that are ready, and those go before this timer.
            Some(_) if self.committer.pending == 0 => now,
            Some(at) => at.max(now),
            None => now + wait.min(KEEP_ALIVE),
        };
        match self.committer.deadline(&self.engine) {
            Some(deadline) => due.min(deadline.max(now)),
            None => due,
        }
    }
}
