//! The frames that an owner writes, and the check of the lane's clock against their timestamps.

use std::{sync::Arc, time::Duration};

use faultgate_core::{
    engine::Engine,
    journal::{
        self,
        lane_clock::{self, Stamp},
    },
};
use faultgate_proto::journal::{Frame, feed_item::Item};
use prost::Message;
use tokio::time::Instant;
use tracing::warn;

use super::Owner;
use crate::{
    bus::BusError,
    lanes::{
        Lane,
        follower::Claim,
        input,
        writer::{Fenced, Writer},
    },
};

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
    lane.clock
        .take_over(lane.hub.read(|folded| folded.state.summary.time).unwrap_or(0), stamp);
    Ok(writer)
}

/// The timestamp of the frame that was written between the two moments. `None` if the journal has lost it.
async fn stamp_of_last_frame(lane: &Lane, sent_at: Instant, stored_at: Instant) -> Result<Option<Stamp>, BusError> {
    let (sequence, id) = lane
        .hub
        .read(|folded| (folded.sequence, folded.cursor.frame))
        .unwrap_or_default();
    let stored = lane.bus.journal.get(sequence).await?;
    let ours = stored.filter(|stored| journal::peek(&stored.payload).is_some_and(|chunk| chunk.id == Some(id)));
    Ok(ours.map(|stored| lane.clock.stamp(stored.nanos / 1_000_000, sent_at, stored_at)))
}

impl Owner<'_> {
    /// Stores the engine's draft, which must hold no half of a message.
    pub(super) async fn commit(&mut self) -> Result<(), Fenced> {
        let sent_at = Instant::now();
        self.commit_frame().await?;
        if self.writer.lease.released {
            return Ok(());
        }
        self.check_clock(sent_at).await?;
        if self.writer.checkpoint_due() {
            // A checkpoint holds no feed, so it follows a frame without one: then no cursor can point between them.
            self.commit_frame().await?;
            self.writer.write_checkpoint(self.engine.checkpoint()).await?;
        }
        Ok(())
    }

    /// Keeps the lane in the middle of a message, with a frame that changes no state.
    pub(super) async fn keep_alive(&mut self) -> Result<(), Fenced> {
        let summary = self.lane.hub.read(|folded| folded.state.summary);
        self.writer.lease.lag = self.pending + 1;
        self.writer.lease.behind = true;
        self.write(Frame {
            summary,
            ..Frame::default()
        })
        .await
    }

    /// Brings back a lane whose time is ahead of NATS's. The engine must have no draft.
    pub(super) async fn set_back_if_ahead(&mut self) -> Result<(), Fenced> {
        let now = self.lane.clock.now();
        if self.engine.now() <= now {
            return Ok(());
        }
        let seconds = (self.engine.now() - now) / 1000;
        warn!(
            lane = self.lane.name(),
            seconds, "the lane's time was ahead of NATS's clock; setting it back"
        );
        let frame = lane_clock::set_back(self.engine.checkpoint(), now);
        self.write(frame).await?;
        let state = self.lane.hub.read(|folded| folded.state.clone()).ok_or(Fenced)?;
        self.engine = Engine::new(state, Arc::clone(&self.lane.replica.policy.borrow()));
        Ok(())
    }

    pub(super) fn show_gauges(&self) {
        let metrics = &self.lane.metrics;
        metrics.owner(true);
        metrics.standing(self.engine.standing());
        metrics.state_bytes(self.engine.state_bytes());
        metrics.input_lag(self.pending);
    }

    /// Now and then, corrects the clock by the frame that was sent at `sent_at`.
    async fn check_clock(&mut self, sent_at: Instant) -> Result<(), Fenced> {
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
        self.set_back_if_ahead().await
    }

    async fn commit_frame(&mut self) -> Result<(), Fenced> {
        let lane = self.lane;
        let (frame, tally) = self.engine.take_frame();
        let actions = frame.feed.iter().filter_map(|item| match &item.item {
            Some(Item::Action(action)) => Some(action.clone()),
            _ => None,
        });
        let actions: Vec<_> = actions.collect();
        self.writer.lease.lag = self.pending;
        // Input that cannot be read is no backlog: more lanes would not help.
        self.writer.lease.behind = self.behind() && self.writer.lease.input_trouble.is_empty();
        self.write(frame).await?;
        #[cfg(test)]
        assert_eq!(
            lane.hub
                .read(|folded| folded.state.checkpoint() == self.engine.checkpoint()),
            Some(true),
            "the engine is not its frames"
        );

        self.committed_at = Instant::now();
        lane.metrics.record(&tally, self.engine.now());
        self.show_gauges();
        lane.bus.input.release(input::position(&self.engine).sequence);
        for action in actions {
            lane.bus
                .peers
                .send_action(&action.service, action.encode_to_vec().into())
                .await;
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
