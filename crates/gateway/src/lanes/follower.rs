//! Folds the journal into the hub, and watches for a chance to own the lane.

use std::{sync::atomic::Ordering, time::Duration};

use faultgate_core::journal::{
    self, Assembler,
    ownership::{self, LEASE, Move, NewerState, PROBE_EVERY, STALE_AFTER},
};
use faultgate_proto::v1::TroubleKind;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;

use super::{
    Lane, RETRY,
    replay::{self, Frames, ReadError},
};

/// A replica waits this long for each lane that it owns before it claims another, which spreads
/// lanes over replicas, and up to this long again at random.
const CLAIM_DELAY: Duration = Duration::from_millis(40);

/// What to append after in order to take the lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    /// The journal's last sequence.
    pub after: u64,
    /// The journal has no checkpoint, so it must be begun.
    pub begin: bool,
}

pub(super) struct Follower<'a> {
    lane: &'a Lane,
    /// When it began to watch, last lost sight of the journal or last found something new in it.
    since: Instant,
}

impl<'a> Follower<'a> {
    pub(super) fn new(lane: &'a Lane) -> Self {
        Self {
            lane,
            since: Instant::now(),
        }
    }

    /// Follows until the lane looks free.
    pub(super) async fn follow(mut self) -> Claim {
        loop {
            match self.attempt().await {
                Ok(Some(claim)) => return claim,
                Ok(None) | Err(ReadError::Interrupted) => sleep(RETRY).await,
                Err(ReadError::Bus(error)) => {
                    self.lane.back_off(&error).await;
                    self.since = Instant::now();
                }
                Err(ReadError::Format(error)) => {
                    self.lane.health.raise(TroubleKind::Journal, error.to_string());
                    sleep(Duration::from_secs(5)).await;
                    self.since = Instant::now();
                }
            }
        }
    }

    async fn attempt(&mut self) -> Result<Option<Claim>, ReadError> {
        let lane = self.lane;
        let bounds = lane.bus.journal.bounds().await?;
        if !self.hub_is_in_journal().await? && !self.reload().await? {
            // Without a checkpoint there may still be frames, and they may be a newer release's.
            if let Some(last) = lane.bus.journal.last_on(&lane.bus.layout.frames).await? {
                Assembler::default().push(last.sequence, &last.payload)?;
            }
            lane.back_to_work();
            // A replica of a newer release remembers more of the lost journal, so it gets time to begin the next.
            let defers = self.check_state().is_err() && self.since.elapsed() < LEASE;
            if lane.replica.follow || defers {
                return Ok(None);
            }
            self.wait_turn().await;
            return Ok(Some(Claim {
                after: bounds.last,
                begin: true,
            }));
        }

        let from = lane.hub.read(|folded| folded.sequence).unwrap_or(0) + 1;
        let mut frames = Frames::open(lane, &lane.bus.layout.frames, from).await?;
        lane.back_to_work();
        let (mut heard_at, mut look_at) = (None, Instant::now());
        loop {
            tokio::select! {
                biased;
                whole = frames.step() => {
                    let Some((cursor, frame)) = whole? else { continue };
                    if lane.hub.read(|folded| journal::follows(folded.cursor.frame, cursor.frame, &frame)) != Some(true) {
                        warn!(lane = lane.name(), "a frame does not follow the last one; reading the journal again");
                        self.reload().await?;
                        heard_at = None;
                        // Whatever did not chain has been passed over now.
                        let from = lane.hub.read(|folded| folded.sequence).unwrap_or(0).max(frames.sequence) + 1;
                        frames = Frames::open(lane, &lane.bus.layout.frames, from).await?;
                        continue;
                    }
                    let live = frames.sequence > bounds.last;
                    lane.hub.apply(cursor, frames.sequence, frame, live);
                    self.since = Instant::now();
                    lane.back_to_work();
                    (heard_at, look_at) = (live.then(Instant::now).or(heard_at), Instant::now());
                }
                () = sleep_until(look_at), if frames.caught_up() && !lane.replica.follow => {
                    look_at = Instant::now() + PROBE_EVERY;
                    if self.lane_is_free(heard_at).await && self.may_take_over() {
                        self.wait_turn().await;
                        // In this order: a frame that lands in between fails one check or the other.
                        let after = lane.bus.journal.bounds().await?.last;
                        let last = lane.bus.journal.last_on(&lane.bus.layout.frames).await?;
                        if last.is_none_or(|last| last.sequence <= frames.sequence) {
                            return Ok(self.hub_is_in_journal().await?.then_some(Claim { after, begin: false }));
                        }
                    }
                }
            }
        }
    }

    /// Whether the journal still has the hub's last frame, and so was neither replaced nor trimmed past it.
    async fn hub_is_in_journal(&self) -> Result<bool, ReadError> {
        let Some((sequence, id)) = self.lane.hub.read(|folded| (folded.sequence, folded.cursor.frame)) else {
            return Ok(false);
        };
        let stored = self.lane.bus.journal.get(sequence).await?;
        Ok(stored.and_then(|stored| journal::peek(&stored.payload)?.id) == Some(id))
    }

    async fn reload(&mut self) -> Result<bool, ReadError> {
        let Some((mut folded, page)) = replay::load(self.lane).await? else {
            return Ok(false);
        };
        folded.seen_at = self.lane.hub.read(|old| old.seen_at).flatten();
        self.lane.hub.install(folded, page);
        self.since = Instant::now();
        Ok(true)
    }

    async fn lane_is_free(&self, heard_at: Option<Instant>) -> bool {
        let Some((lease, term)) = self
            .lane
            .hub
            .read(|folded| (folded.lease.clone(), folded.cursor.frame.term))
        else {
            return false;
        };
        match ownership::next_move(&lease, heard_at.map(|at| at.elapsed()), self.since.elapsed()) {
            Move::Wait => false,
            Move::Probe => self.lane.bus.peers.is_gone(term).await,
            Move::Claim => true,
        }
    }

    fn check_state(&self) -> Result<(), NewerState> {
        self.lane
            .hub
            .read(|folded| ownership::check_state(&folded.lease))
            .unwrap_or(Ok(()))
    }

    /// A refusal becomes a trouble only if no replica of the newer release takes the lane meanwhile.
    fn may_take_over(&self) -> bool {
        let Err(refusal) = self.check_state() else { return true };
        if self.since.elapsed() >= STALE_AFTER {
            self.lane.health.raise(TroubleKind::Journal, refusal.to_string());
        }
        false
    }

    async fn wait_turn(&self) {
        sleep(CLAIM_DELAY * (self.lane.random() % 100) as u32 / 100).await;
        // Lanes fall free together, so those that it takes meanwhile count too.
        let mut waited_for = 0;
        while waited_for < self.lane.replica.owned.load(Ordering::Relaxed).min(10) {
            sleep(CLAIM_DELAY).await;
            waited_for += 1;
        }
    }
}
