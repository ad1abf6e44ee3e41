//! Runs the engine for a lane, until this replica loses the lane, cannot read its input or is told to stop.
//!
//! `reading` is the loop that gives input to the engine, and `committer` stores what comes out.

mod committer;
mod input;
mod pace;
mod reading;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use committer::Committer;
#[cfg(test)]
pub(crate) use pace::SLOWNESS;
pub(super) use reading::Ending;
use reading::Owner;
use tokio::sync::mpsc;
use tracing::{info, warn};

use super::{
    lane::Lane,
    outputs::StartOutputs,
    spread,
    writer::{Claim, Fenced},
};

/// Offers that may wait for an answer. Any more are declined.
const OFFERS_MAX: usize = 32;

/// Takes the lane, and returns once it is lost or released. It lets go after `patience` without being able to read.
pub(super) async fn own(lane: &Arc<Lane>, outputs: &dyn StartOutputs, claim: Claim, patience: Duration) -> Ending {
    // Counted before the claim is stored, so that the replica's other lanes hold back meanwhile.
    lane.replica.owned.fetch_add(1, Ordering::Relaxed);
    let ending = claim_and_run(lane, outputs, claim, patience).await;
    lane.replica.owned.fetch_sub(1, Ordering::Relaxed);
    ending
}

async fn claim_and_run(lane: &Arc<Lane>, outputs: &dyn StartOutputs, claim: Claim, patience: Duration) -> Ending {
    let stop = &lane.replica.stop;
    let term = lane.random();
    let (offered, offers) = mpsc::channel(OFFERS_MAX);
    let _answering = lane.bus.peers.answer_for(term, offered).await;
    // A claim makes the lane ready, and what is published before the input stream exists is lost.
    // If it cannot be created now, the owner says why and tries again.
    stop.run_until_cancelled(lane.bus.input.bounds()).await;
    let writer = match stop.run_until_cancelled(committer::claim(lane, claim, term)).await {
        Some(Ok(writer)) => writer,
        Some(Err(Fenced)) => return Ending::Fenced,
        None => return Ending::Stopped,
    };
    let Ok(mut engine) = committer::restore_engine(lane) else {
        return Ending::Fenced;
    };
    let committer = Committer::new(lane, writer, outputs.start(lane));
    info!(lane = lane.name(), "this gateway now owns the lane");
    committer.show_gauges(&mut engine);

    let share = &lane.replica.share;
    share.set_owned(lane.name(), true);
    let (agreed, handovers) = mpsc::channel(1);
    let mut owner = Owner::new(lane, engine, committer, handovers);
    let (Ok(ending) | Err(ending)) = tokio::select! {
        biased;
        never = spread::answer_offers(lane, offers, agreed) => match never {},
        ending = owner.run(patience) => ending,
    };
    share.set_owned(lane.name(), false);
    if matches!(ending, Ending::Fenced | Ending::CannotRead) {
        share.note_setback();
    }
    match ending {
        Ending::HandedOver => {}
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
