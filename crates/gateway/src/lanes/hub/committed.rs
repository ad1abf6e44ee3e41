//! What a journal's frames add up to.

use faultgate_core::{
    feed::{Cursor, Positions},
    journal::ownership::STALE_AFTER,
    state::State,
};
use faultgate_proto::journal::{Frame, Lease};
use tokio::time::Instant;

/// A lane as of its last stored frame. The owner's engine may be ahead of it, but nobody is told of that.
#[derive(Clone, Debug, Default)]
pub(crate) struct Committed {
    pub state: State,
    /// The last frame.
    pub cursor: Cursor,
    /// The stream sequence of its last chunk.
    pub sequence: u64,
    pub lease: Lease,
    /// How far each output has got in the feed.
    pub positions: Positions,
    /// When this replica last had a sign that the owner is alive.
    pub seen_at: Option<Instant>,
}

impl Committed {
    pub(crate) fn apply(&mut self, cursor: Cursor, sequence: u64, frame: &Frame) {
        self.state.apply(frame);
        self.cursor = cursor;
        self.sequence = sequence;
        self.lease = frame.lease.clone().unwrap_or_default();
        let output_steps = std::mem::take(&mut self.lease.output_steps);
        self.positions.apply(&output_steps);
    }

    /// A release does not count against this: the next owner usually follows within moments.
    pub(crate) fn has_owner(&self) -> bool {
        self.seen_at.is_some_and(|at| at.elapsed() < STALE_AFTER)
    }
}
