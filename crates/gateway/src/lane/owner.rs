//! Runs the engine for a lane: input in, frames out, until it is fenced or told to stop.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use faultgate_core::{Millis, engine::Engine, ownership::KEEP_ALIVE};
use faultgate_proto::journal::feed_item::Item;
use futures_util::{FutureExt, StreamExt};
use prost::Message;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{info, warn};

use super::{
    Lane,
    follower::Claim,
    input,
    writer::{Fenced, Writer},
};
use crate::{
    bus::{Reader, Stored},
    output::Running,
};

/// In a backlog, batches close faster than they could be stored, so a frame takes in this much work.
const BACKLOG_FRAME: Duration = Duration::from_millis(100);
/// Input older than this is a backlog.
const BACKLOG_AGE: Millis = 3000;
/// How long a stopping owner goes on reading what was stored before the stop.
const DRAIN: Duration = Duration::from_millis(500);
/// Messages handled between looks at the clock and the other events.
const BURST: usize = 256;

struct Owner<'a> {
    lane: &'a Lane,
    engine: Engine,
    writer: Writer<'a>,
    outputs: Running,
    /// Input messages known to be waiting.
    pending: u64,
    /// A time of the input stream's and when it was, from which time runs on even if our clock is slow.
    anchor: (Millis, Instant),
    committed_at: Instant,
}

/// Takes the lane, and returns once it is lost or released.
pub(super) async fn own(lane: &Arc<Lane>, claim: Claim) {
    // Counted before the claim is stored, so that the replica's other lanes hold back meanwhile.
    lane.replica.owned.fetch_add(1, Ordering::Relaxed);
    claim_and_run(lane, claim).await;
    lane.replica.owned.fetch_sub(1, Ordering::Relaxed);
}

async fn claim_and_run(lane: &Arc<Lane>, claim: Claim) {
    let term = lane.random();
    let _answering = lane.bus.peers.answer_for(term).await;
    // A claim makes the lane ready, and what is published before the input stream exists is lost.
    // If it cannot be created now, `run` says why and tries again.
    lane.replica.stop.run_until_cancelled(lane.bus.input.bounds()).await;
    let Some(Ok(writer)) = lane.replica.stop.run_until_cancelled(Writer::claim(lane, claim, term)).await else {
        return;
    };
    let Some(state) = lane.hub.read(|folded| folded.state.clone()) else { return };
    let engine = Engine::new(state, Arc::clone(&lane.replica.policy.borrow()));
    let anchor = (engine.now(), Instant::now());
    let outputs = lane.replica.outputs.start(lane);
    let mut owner = Owner { lane, engine, writer, outputs, pending: 0, anchor, committed_at: Instant::now() };

    info!(lane = lane.name(), "this gateway now owns the lane");
    owner.show_gauges();
    match owner.run().await {
        Ok(()) => info!(lane = lane.name(), "released the lane"),
        Err(Fenced) => warn!(lane = lane.name(), "the journal has another writer; following it"),
    }
    lane.metrics.owner(false);
}

impl Owner<'_> {
    async fn run(&mut self) -> Result<(), Fenced> {
        let (lane, mut stuck) = (self.lane, false);
        while !lane.replica.stop.is_cancelled() {
            let now = self.now();
            self.engine.excuse_silence(now);
            match input::open(lane, &mut self.engine, stuck).await {
                Ok(mut reader) => {
                    lane.back_to_work();
                    let start = input::position(&self.engine);
                    self.read(&mut reader).await?;
                    stuck = input::position(&self.engine) == start;
                    if lane.replica.stop.is_cancelled() {
                        self.drain(&mut reader).await;
                    }
                }
                Err(error) => lane.back_off(&error).await,
            }
            if self.engine.gathering() || self.committed_at.elapsed() >= KEEP_ALIVE {
                self.commit().await?;
            }
        }
        self.engine.flush();
        if !self.outputs.is_empty() {
            // No next owner may come, as with a job's sidecar, so the last news goes out from here.
            self.commit().await?;
            self.outputs.finish().await;
        }
        self.writer.lease.released = true;
        self.commit().await
    }

    /// Works until the reader can no longer be trusted to be current, or the replica stops.
    async fn read(&mut self, reader: &mut Reader) -> Result<(), Fenced> {
        let mut policy = self.lane.replica.policy.clone();
        policy.mark_changed();
        (self.pending, self.writer.stumbled) = (reader.pending, false);
        while !self.writer.stumbled {
            let wake_at = self.wake_at();
            tokio::select! {
                biased;
                () = self.lane.replica.stop.cancelled() => break,
                Ok(()) = policy.changed() => self.engine.reconfigure(Arc::clone(&policy.borrow_and_update())),
                message = reader.messages.next() => {
                    let Some(message) = message else { break };
                    self.handle(&message).await?;
                    for _ in 0..BURST {
                        let Some(Some(message)) = reader.messages.next().now_or_never() else { break };
                        self.handle(&message).await?;
                    }
                }
                () = sleep_until(wake_at) => {
                    // After a pause of this process, input may be waiting that it has not heard of yet.
                    if wake_at.elapsed() > Duration::from_secs(1) {
                        break;
                    }
                    // Time runs freely only with nothing left to read, so nothing expires ahead of its input.
                    if self.pending == 0 {
                        let now = self.now();
                        self.engine.advance(now);
                    }
                }
            }
            if self.frame_due() || self.commit_at().is_some_and(|at| at <= Instant::now()) {
                self.commit().await?;
                // The journal's connection can drop and return between two frames, with no request failing.
                self.lane.back_to_work();
            }
        }
        Ok(())
    }

    async fn handle(&mut self, message: &Stored) -> Result<(), Fenced> {
        let time = message.nanos / 1_000_000;
        self.engine.advance(time);
        if self.frame_due() {
            self.commit().await?;
        }
        input::handle(self.lane, &mut self.engine, message);
        self.pending = message.pending;
        Ok(())
    }

    /// Reads what was stored before the stop, so that a job's last failure is not left for a next owner.
    async fn drain(&mut self, reader: &mut Reader) {
        let drained = timeout(DRAIN, async {
            let last = self.lane.bus.input.bounds().await.ok()?.last;
            while input::position(&self.engine).sequence < last && !self.engine.frame_full() {
                let message = reader.messages.next().await?;
                self.engine.advance(message.nanos / 1_000_000);
                input::handle(self.lane, &mut self.engine, &message);
            }
            Some(())
        });
        let _ = drained.await;
    }

    fn frame_due(&self) -> bool {
        self.engine.frame_full()
            || (self.engine.frame_due() && (!self.behind() || self.committed_at.elapsed() >= BACKLOG_FRAME))
    }

    fn behind(&self) -> bool {
        self.pending > 0 && self.lane.replica.clock.now() > self.engine.now() + BACKLOG_AGE
    }

    /// When a frame must be written even if no batch has closed. An open batch is about to give one.
    fn commit_at(&self) -> Option<Instant> {
        let closing = self.pending == 0 && self.engine.gathering() && self.committed_at.elapsed() < 2 * KEEP_ALIVE;
        (!closing).then_some(self.committed_at + KEEP_ALIVE)
    }

    fn wake_at(&mut self) -> Instant {
        let (now, instant) = (self.now(), Instant::now());
        let due = self.engine.next_deadline().filter(|_| self.pending == 0);
        let due =
            instant + due.map_or(KEEP_ALIVE, |due| Duration::from_millis(due.saturating_sub(now)).min(KEEP_ALIVE));
        self.commit_at().map_or(due, |commit_at| due.min(commit_at.max(instant)))
    }

    /// The time for an engine that is caught up.
    fn now(&mut self) -> Millis {
        let run_on = |(time, at): (Millis, Instant)| time + at.elapsed().as_millis() as Millis;
        if self.engine.now() > run_on(self.anchor) {
            self.anchor = (self.engine.now(), Instant::now());
        }
        run_on(self.anchor).max(self.lane.replica.clock.now())
    }

    async fn commit(&mut self) -> Result<(), Fenced> {
        self.commit_frame().await?;
        if self.writer.checkpoint_due() && !self.writer.lease.released {
            // A checkpoint holds no feed, so it follows a frame without one: then no cursor can point between them.
            self.commit_frame().await?;
            self.writer.write_checkpoint(self.engine.checkpoint()).await?;
        }
        Ok(())
    }

    async fn commit_frame(&mut self) -> Result<(), Fenced> {
        let lane = self.lane;
        let (frame, tally) = self.engine.take_frame();
        let actions = frame.feed.iter().filter_map(|item| match &item.item {
            Some(Item::Action(action)) => Some(action.clone()),
            _ => None,
        });
        let actions: Vec<_> = actions.collect();
        (self.writer.lease.lag, self.writer.lease.behind) = (self.pending, self.behind());
        self.outputs.report(&mut self.writer.lease);
        self.writer.commit(frame).await?;
        #[cfg(test)]
        assert_eq!(
            lane.hub.read(|folded| folded.state.checkpoint() == self.engine.checkpoint()),
            Some(true),
            "the engine is not its frames"
        );

        self.committed_at = Instant::now();
        lane.metrics.record(&tally, self.engine.now());
        self.show_gauges();
        lane.bus.input.release(input::position(&self.engine).sequence);
        for action in actions {
            lane.bus.peers.send_action(&action.service, action.encode_to_vec().into()).await;
        }
        Ok(())
    }

    fn show_gauges(&self) {
        let metrics = &self.lane.metrics;
        metrics.owner(true);
        metrics.standing(self.engine.standing());
        metrics.state_bytes(self.engine.state_bytes());
        metrics.input_lag(self.pending);
    }
}
