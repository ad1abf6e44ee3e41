//! Decides when the engine's work becomes a frame, stores it, and checks the lane's clock against its timestamp.

use std::{sync::Arc, time::Duration};

use faultgate_core::{
    Millis,
    engine::Engine,
    journal::{
        self,
        lane_clock::{self, Stamp},
        ownership::KEEP_ALIVE,
    },
};
use faultgate_proto::journal::{Frame, Handover, feed_item::Item};
use prost::Message;
use tokio::time::Instant;
use tracing::warn;

use super::input;
use crate::{
    bus::BusError,
    lanes::{
        lane::Lane,
        outputs::RunningOutputs,
        writer::{Claim, Fenced, Writer},
    },
};

/// The most work that a frame takes in while input waits.
const CATCHING_UP_MAX: Duration = Duration::from_millis(100);
/// Input older than this is a backlog.
const BACKLOG_AGE: Millis = 3000;
/// How often the lane's clock is checked against NATS's, and how often while input says that it is slow.
const CLOCK_CHECK_EVERY: Duration = Duration::from_secs(10);
const CLOCK_CHECK_IN_DOUBT: Duration = Duration::from_secs(1);

/// Claims the lane, and sets its clock by the timestamp of the claim.
pub(super) async fn claim(lane: &Lane, claim: Claim, term: u64) -> Result<Writer<'_>, Fenced> {
    let sent_at = Instant::now();
    let writer = Writer::claim(lane, claim, term).await?;
    let stored_at = Instant::now();
    let stamp = loop {
        match stamp_of_last_frame(lane, sent_at, stored_at).await {
            Ok(stamp) => break stamp.ok_or(Fenced)?,
            Err(error) => lane.back_off(&error).await,
        }
    };
    let stored_time = lane.hub.read(|committed| committed.state.summary.time);
    lane.clock.take_over(stored_time.unwrap_or(0), stamp);
    Ok(writer)
}

/// An engine that goes on from the last stored frame.
pub(super) fn restore_engine(lane: &Lane) -> Result<Engine, Fenced> {
    let state = lane.hub.read(|committed| committed.state.clone()).ok_or(Fenced)?;
    lane.metrics.forget_standing();
    Ok(Engine::new(state, Arc::clone(&lane.replica.policy.borrow())))
}

/// The timestamp of the frame that was written between the two moments. `None` if the journal has lost it.
async fn stamp_of_last_frame(lane: &Lane, sent_at: Instant, stored_at: Instant) -> Result<Option<Stamp>, BusError> {
    let last = lane.hub.read(|committed| (committed.sequence, committed.cursor.frame));
    let (sequence, id) = last.unwrap_or_default();
    let Some(stored) = lane.bus.journal.get(sequence).await? else {
        return Ok(None);
    };
    let is_ours = journal::peek(&stored.payload).is_some_and(|chunk| chunk.id == Some(id));
    Ok(is_ours.then(|| lane.clock.stamp(stored.millis(), sent_at, stored_at)))
}

pub(super) struct Committer<'a> {
    lane: &'a Lane,
    pub writer: Writer<'a>,
    outputs: Box<dyn RunningOutputs>,
    /// Input messages known to be waiting. The owner keeps it up to date, and each frame tells the other replicas.
    pub pending: u64,
    /// Input has come with a timestamp in the lane's future.
    pub clock_in_doubt: bool,
    /// When the engine's last frame was stored.
    committed_at: Instant,
    /// When any frame was, including one that only kept the lane.
    written_at: Instant,
    clock_checked_at: Instant,
}

impl<'a> Committer<'a> {
    pub(super) fn new(lane: &'a Lane, writer: Writer<'a>, outputs: Box<dyn RunningOutputs>) -> Self {
        let now = Instant::now();
        Self {
            lane,
            writer,
            outputs,
            pending: 0,
            clock_in_doubt: false,
            committed_at: now,
            written_at: now,
            clock_checked_at: now,
        }
    }

    /// Whether the engine has work that should be stored now.
    pub(super) fn frame_due(&self, engine: &Engine) -> bool {
        engine.frame_full() || self.closed_batch_due_at(engine).is_some_and(|at| at <= Instant::now())
    }

    /// When the batches that have closed should be stored, if there are any.
    ///
    /// Batches can close faster than NATS stores them, and nothing is read during a write. So an owner that lags
    /// reads on for as long as it lags, and stores those batches as one frame.
    pub(super) fn closed_batch_due_at(&self, engine: &Engine) -> Option<Instant> {
        engine.frame_due().then(|| {
            let lag = Duration::from_millis(self.lane.clock.now().saturating_sub(engine.now()));
            self.committed_at + lag.min(CATCHING_UP_MAX)
        })
    }

    /// When a frame must be written even if no batch has closed. `None` while an open batch is about to give one.
    pub(super) fn deadline(&self, engine: &Engine) -> Option<Instant> {
        let closing = self.pending == 0 && engine.gathering() && self.committed_at.elapsed() < 2 * KEEP_ALIVE;
        (!closing).then_some(self.committed_at + KEEP_ALIVE)
    }

    /// Whether the engine's state was last stored a while ago.
    pub(super) fn commit_overdue(&self) -> bool {
        self.committed_at.elapsed() >= KEEP_ALIVE
    }

    /// Whether the other replicas are owed a sign of life.
    pub(super) fn keep_alive_due(&self) -> bool {
        self.written_at.elapsed() >= KEEP_ALIVE
    }

    fn is_behind(&self, engine: &Engine) -> bool {
        self.pending > 0 && self.lane.clock.now() > engine.now() + BACKLOG_AGE
    }

    /// Stores what the engine has done since its last frame. It must not be in the middle of a message.
    pub(super) async fn commit(&mut self, engine: &mut Engine) -> Result<(), Fenced> {
        let sent_at = Instant::now();
        self.commit_frame(engine).await?;
        if self.writer.lease.released || self.writer.lease.handover.is_some() {
            return Ok(());
        }
        self.check_clock(engine, sent_at).await?;
        if self.writer.checkpoint_due() {
            // A checkpoint holds no feed, so it follows a frame without one: then no cursor can point between them.
            self.commit_frame(engine).await?;
            self.writer.write_checkpoint().await?;
        }
        Ok(())
    }

    /// Stores the last of the engine's work, and frees the lane for another replica.
    pub(super) async fn release(&mut self, engine: &mut Engine) -> Result<(), Fenced> {
        engine.flush();
        if !self.outputs.is_empty() {
            // No next owner may come, as with a job's sidecar, so the last news goes out from here.
            self.commit(engine).await?;
            self.outputs.finish().await;
        }
        self.writer.lease.released = true;
        self.commit(engine).await
    }

    /// Stores the last of the engine's work, and leaves the lane to the replica with the id `to`.
    pub(super) async fn hand_over(&mut self, engine: &mut Engine, to: u64) -> Result<(), Fenced> {
        self.outputs.halt().await;
        engine.flush();
        let from = self.lane.replica.share.id;
        self.writer.lease.handover = Some(Handover { from, to });
        self.commit(engine).await
    }

    /// Keeps the lane in the middle of a message, with a frame that changes no state.
    pub(super) async fn keep_alive(&mut self) -> Result<(), Fenced> {
        let summary = self.lane.hub.read(|committed| committed.state.summary);
        self.writer.lease.lag = self.pending + 1;
        self.writer.lease.behind = true;
        self.write(Frame {
            summary,
            ..Frame::default()
        })
        .await
    }

    /// Brings back a lane whose time is ahead of NATS's. All of the engine's work must be stored.
    pub(super) async fn set_back_if_ahead(&mut self, engine: &mut Engine) -> Result<(), Fenced> {
        let now = self.lane.clock.now();
        if engine.now() <= now {
            return Ok(());
        }
        let seconds = (engine.now() - now) / 1000;
        warn!(
            lane = self.lane.name(),
            seconds, "the lane's time was ahead of NATS's clock; setting it back"
        );
        self.write(lane_clock::set_back(engine.checkpoint(), now)).await?;
        *engine = restore_engine(self.lane)?;
        Ok(())
    }

    pub(super) fn show_gauges(&self, engine: &mut Engine) {
        let metrics = &self.lane.metrics;
        metrics.owner(true);
        metrics.change_standing(&engine.take_standing_changes());
        metrics.state_bytes(engine.state_bytes());
        metrics.input_lag(self.pending);
    }

    /// Now and then, corrects the clock by the frame that was sent at `sent_at`.
    async fn check_clock(&mut self, engine: &mut Engine, sent_at: Instant) -> Result<(), Fenced> {
        let every = if self.clock_in_doubt {
            CLOCK_CHECK_IN_DOUBT
        } else {
            CLOCK_CHECK_EVERY
        };
        if self.clock_checked_at.elapsed() < every {
            return Ok(());
        }
        self.clock_checked_at = Instant::now();
        self.clock_in_doubt = false;
        // If this fails, the clock runs on until the next check. The next write reports a bus that is down.
        if let Ok(Some(stamp)) = stamp_of_last_frame(self.lane, sent_at, self.written_at).await {
            self.lane.clock.correct(stamp);
        }
        self.set_back_if_ahead(engine).await
    }

    async fn commit_frame(&mut self, engine: &mut Engine) -> Result<(), Fenced> {
        let lane = self.lane;
        let (frame, tally) = engine.take_frame();
        let mut actions = Vec::new();
        for item in &frame.feed {
            if let Some(Item::Action(action)) = &item.item {
                actions.push(action.clone());
            }
        }
        self.writer.lease.lag = self.pending;
        // Input that cannot be read is no backlog: more lanes would not help.
        self.writer.lease.behind = self.is_behind(engine) && self.writer.lease.input_trouble.is_empty();
        self.write(frame).await?;
        lane.hub
            .read(|committed| engine.share_conditions_with(&committed.state));
        if lane.replica.settings.verify_frames {
            let stored = lane.hub.read(|committed| committed.state.checkpoint());
            assert!(
                stored == Some(engine.checkpoint()),
                "the engine's state is not what its frames add up to"
            );
        }

        self.committed_at = Instant::now();
        lane.metrics.record(&tally, engine.now());
        self.show_gauges(engine);
        lane.memo.set(engine.trim_memo(lane.memo.room()));
        lane.bus.input.release(input::position(engine).sequence);
        for action in actions {
            let payload = action.encode_to_vec().into();
            lane.bus.peers.send_action(&action.service, payload).await;
        }
        Ok(())
    }

    async fn write(&mut self, frame: Frame) -> Result<(), Fenced> {
        self.outputs.report(&mut self.writer.lease);
        self.writer.commit(frame).await?;
        self.written_at = Instant::now();
        Ok(())
    }
}
