//! Runs the engine for a lane: input in, frames out, until it is fenced, cannot read or is told to stop.

mod frames;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use faultgate_core::{
    Millis,
    engine::Engine,
    journal::ownership::{KEEP_ALIVE, UNREAD_TELL_AFTER},
};
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tracing::{info, warn};

use super::{
    Lane, RETRY,
    follower::Claim,
    input,
    pace::{Pace, SLICE_RECORDS},
    writer::{Fenced, Writer},
};
use crate::{
    bus::{BusError, Reader, Stored},
    output::Running,
};

/// In a backlog, batches close faster than they could be stored, so a frame takes in this much work.
const BACKLOG_FRAME: Duration = Duration::from_millis(100);
/// Input older than this is a backlog.
const BACKLOG_AGE: Millis = 3000;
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

/// How a spell as owner ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    /// The replica is stopping.
    Stopped,
    /// Another replica writes the journal.
    Fenced,
    /// It released the lane because it could not read the input.
    CannotRead,
}

impl From<Fenced> for Ending {
    fn from(Fenced: Fenced) -> Self {
        Self::Fenced
    }
}

struct Owner<'a> {
    lane: &'a Lane,
    engine: Engine,
    writer: Writer<'a>,
    outputs: Running,
    pace: Pace,
    /// Input messages known to be waiting.
    pending: u64,
    /// Since when every try to read the input has failed.
    unread_since: Option<Instant>,
    /// The input's last sequence when an idle check last found it unread. Each is doubted once, as it may be deleted.
    doubted: u64,
    /// When the engine's last frame was stored.
    committed_at: Instant,
    /// When any frame was, including one that only kept the lane.
    written_at: Instant,
    clock_checked_at: Instant,
    /// Input has come with a timestamp in the lane's future.
    clock_in_doubt: bool,
}

/// Takes the lane, and returns once it is lost or released. It lets go after `patience` without being able to read.
pub(super) async fn own(lane: &Arc<Lane>, claim: Claim, patience: Duration) -> Ending {
    // Counted before the claim is stored, so that the replica's other lanes hold back meanwhile.
    lane.replica.owned.fetch_add(1, Ordering::Relaxed);
    let ending = claim_and_run(lane, claim, patience).await;
    lane.replica.owned.fetch_sub(1, Ordering::Relaxed);
    ending
}

async fn claim_and_run(lane: &Arc<Lane>, claim: Claim, patience: Duration) -> Ending {
    let term = lane.random();
    let _answering = lane.bus.peers.answer_for(term).await;
    // A claim makes the lane ready, and what is published before the input stream exists is lost.
    // If it cannot be created now, `run` says why and tries again.
    lane.replica.stop.run_until_cancelled(lane.bus.input.bounds()).await;
    let writer = match lane
        .replica
        .stop
        .run_until_cancelled(frames::claim(lane, claim, term))
        .await
    {
        Some(Ok(writer)) => writer,
        Some(Err(Fenced)) => return Ending::Fenced,
        None => return Ending::Stopped,
    };
    let Some(state) = lane.hub.read(|folded| folded.state.clone()) else {
        return Ending::Fenced;
    };
    let engine = Engine::new(state, Arc::clone(&lane.replica.policy.borrow()));
    let mut owner = Owner {
        lane,
        engine,
        writer,
        outputs: lane.replica.outputs.start(lane),
        pace: Pace::new(),
        pending: 0,
        unread_since: None,
        doubted: 0,
        committed_at: Instant::now(),
        written_at: Instant::now(),
        clock_checked_at: Instant::now(),
        clock_in_doubt: false,
    };

    info!(lane = lane.name(), "this gateway now owns the lane");
    owner.show_gauges();
    let (Ok(ending) | Err(ending)) = owner.run(patience).await;
    match ending {
        Ending::Stopped => info!(lane = lane.name(), "released the lane"),
        Ending::Fenced => warn!(lane = lane.name(), "the journal has another writer; following it"),
        Ending::CannotRead => warn!(
            lane = lane.name(),
            "released the lane to a gateway that can read its input"
        ),
    }
    lane.metrics.owner(false);
    ending
}

impl Owner<'_> {
    /// An error says that the engine's draft was dropped, and that nothing more may be written.
    async fn run(&mut self, patience: Duration) -> Result<Ending, Ending> {
        let lane = self.lane;
        let mut stuck = false;
        self.set_back_if_ahead().await?;
        while !lane.replica.stop.is_cancelled() {
            if self.unread_since.is_some_and(|since| since.elapsed() >= patience) {
                self.release().await?;
                return Ok(Ending::CannotRead);
            }
            self.engine.excuse_silence(lane.clock.now());
            match self.open(stuck).await? {
                Ok(mut reader) => {
                    lane.back_to_work();
                    let start = input::position(&self.engine);
                    self.read(&mut reader).await?;
                    stuck = input::position(&self.engine) == start;
                    if lane.replica.stop.is_cancelled() {
                        self.drain(&mut reader).await?;
                    } else if stuck && self.pending > 0 {
                        self.cannot_read("messages are waiting, but NATS delivers none");
                    }
                }
                Err(error) => self.wait_to_open_again(&error).await,
            }
            if self.engine.gathering() || self.committed_at.elapsed() >= KEEP_ALIVE {
                self.commit().await?;
            }
            if std::mem::take(&mut self.writer.stumbled) {
                // With the journal out of reach too, the fault is not that of the input alone.
                self.unread_since = None;
            }
        }
        self.release().await?;
        Ok(Ending::Stopped)
    }

    async fn release(&mut self) -> Result<(), Fenced> {
        self.engine.flush();
        if !self.outputs.is_empty() {
            // No next owner may come, as with a job's sidecar, so the last news goes out from here.
            self.commit().await?;
            self.outputs.finish().await;
        }
        self.writer.lease.released = true;
        self.commit().await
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
        if self.written_at.elapsed() >= KEEP_ALIVE {
            self.commit().await?;
        }
        Ok(log.read(None, input::position(&self.engine).sequence + 1).await)
    }

    /// Works until the reader can no longer be trusted to be current, or the replica stops.
    async fn read(&mut self, reader: &mut Reader) -> Result<(), Ending> {
        let mut policy = self.lane.replica.policy.clone();
        policy.mark_changed();
        self.pending = reader.pending;
        self.writer.stumbled = false;
        if self.pending == 0 {
            self.can_read();
        }
        let mut quiet_since = Instant::now();
        while !self.writer.stumbled {
            let wake_at = self.wake_at();
            let mut idle = false;
            tokio::select! {
                biased;
                () = self.lane.replica.stop.cancelled() => break,
                Ok(()) = policy.changed() => self.engine.reconfigure(Arc::clone(&policy.borrow_and_update())),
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
                    idle = self.pending == 0;
                    if idle {
                        self.engine.advance(self.lane.clock.now());
                    } else if quiet_since.elapsed() >= READER_STALL {
                        break;
                    }
                }
            }
            if self.frame_due() || self.commit_at().is_some_and(|at| at <= Instant::now()) {
                self.commit().await?;
                // The journal's connection can drop and return between two frames, with no request failing.
                self.lane.back_to_work();
                if idle && quiet_since.elapsed() >= IDLE_CHECK_EVERY {
                    if self.look_for_unheard_input().await.is_err() {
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
        self.advance_to(message.nanos / 1_000_000);
        if self.frame_due() {
            self.commit().await?;
        }
        self.can_read();
        self.pending = message.pending;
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
            self.writer.lease.released = true;
            self.keep_alive().await?;
            return Err(Ending::Stopped);
        }
        if self.written_at.elapsed() >= KEEP_ALIVE {
            self.keep_alive().await?;
        }
        Ok(())
    }

    /// Takes the engine to the time of an input message.
    fn advance_to(&mut self, stored_at: Millis) {
        let mut time = stored_at;
        // The messages of a storm share their millisecond, so few of them cost a look at the clock.
        if stored_at > self.engine.now() {
            time = self.lane.clock.admit(stored_at);
            self.clock_in_doubt |= time < stored_at;
        }
        self.engine.advance(time);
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
    async fn look_for_unheard_input(&mut self) -> Result<(), BusError> {
        let bounds = self.lane.bus.input.bounds().await?;
        if bounds.first <= bounds.last && bounds.last != self.doubted {
            self.doubted = bounds.last;
            self.pending = bounds.last.saturating_sub(input::position(&self.engine).sequence);
        }
        Ok(())
    }

    async fn wait_to_open_again(&mut self, error: &BusError) {
        self.cannot_read(&error.to_string());
        if self.writer.lease.input_trouble.is_empty() {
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
            self.writer.lease.input_trouble = format!(
                "gateway {owner} owns the lane but cannot read its input: {cause}; \
                 run `faultgate check` there, or start a gateway that can read it"
            );
        }
    }

    /// Also ends the trouble that an earlier owner left in the lease.
    fn can_read(&mut self) {
        self.unread_since = None;
        self.writer.lease.input_trouble.clear();
    }

    fn frame_due(&self) -> bool {
        self.engine.frame_full()
            || (self.engine.frame_due() && (!self.behind() || self.committed_at.elapsed() >= BACKLOG_FRAME))
    }

    fn behind(&self) -> bool {
        self.pending > 0 && self.lane.clock.now() > self.engine.now() + BACKLOG_AGE
    }

    /// When a frame must be written even if no batch has closed. An open batch is about to give one.
    fn commit_at(&self) -> Option<Instant> {
        let closing = self.pending == 0 && self.engine.gathering() && self.committed_at.elapsed() < 2 * KEEP_ALIVE;
        (!closing).then_some(self.committed_at + KEEP_ALIVE)
    }

    fn wake_at(&self) -> Instant {
        let now = self.lane.clock.now();
        let instant = Instant::now();
        let due = self.engine.next_deadline().filter(|_| self.pending == 0);
        let due = instant
            + due.map_or(KEEP_ALIVE, |due| {
                Duration::from_millis(due.saturating_sub(now)).min(KEEP_ALIVE)
            });
        self.commit_at()
            .map_or(due, |commit_at| due.min(commit_at.max(instant)))
    }
}
