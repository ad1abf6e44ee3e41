//! Reads frames and checkpoints back from the journal.

use std::sync::Arc;

use faultgate_core::{
    Millis,
    feed::{Cursor, Page},
    journal::{self, Assembler, NewerFormat},
};
use faultgate_proto::journal::Frame;
use futures_util::StreamExt;

use super::{hub::Committed, lane::Lane, time::LaneTime};
use crate::bus::{BusError, Reader};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Bus(#[from] BusError),
    #[error(transparent)]
    Format(#[from] NewerFormat),
    #[error("the reader ended")]
    Interrupted,
}

/// The frames, or the checkpoints, from some sequence on.
pub(super) struct Frames {
    reader: Reader,
    assembler: Assembler,
    /// The last message that was read, whatever it was.
    pub sequence: u64,
    /// Its timestamp.
    stored_at: Millis,
    pub bytes_read: usize,
    clock: Arc<LaneTime>,
}

impl Frames {
    pub(super) async fn open(lane: &Lane, subject: &str, from: u64) -> Result<Self, BusError> {
        Ok(Self {
            reader: lane.bus.journal.read(Some(subject), from).await?,
            assembler: Assembler::default(),
            sequence: from.saturating_sub(1),
            stored_at: 0,
            bytes_read: 0,
            clock: Arc::clone(&lane.clock),
        })
    }

    pub(super) fn caught_up(&self) -> bool {
        self.reader.pending == 0
    }

    /// Waits for one message, and returns the frame that it completes, if any.
    pub(super) async fn step(&mut self) -> Result<Option<(Cursor, Frame)>, ReadError> {
        let message = self.reader.messages.next().await.ok_or(ReadError::Interrupted)?;
        if self.caught_up() {
            self.clock.hear(message.millis());
        }
        self.stored_at = message.millis();
        self.reader.pending = message.pending;
        self.sequence = message.sequence;
        self.bytes_read += message.payload.len();
        let Some(whole) = self.assembler.push(message.sequence, &message.payload)? else {
            return Ok(None);
        };
        let cursor = Cursor {
            frame: whole.id,
            sequence: whole.first_sequence,
            next_item: None,
        };
        Ok(Some((cursor, whole.frame)))
    }

    /// The next frame that is stored already.
    pub(super) async fn next_stored(&mut self) -> Result<Option<(Cursor, Frame)>, ReadError> {
        while !self.caught_up() {
            if let Some(whole) = self.step().await? {
                return Ok(Some(whole));
            }
        }
        Ok(None)
    }
}

/// The newest complete checkpoint and the frames after it, with the page of the last one.
/// `None` if the journal has no checkpoint.
pub(crate) async fn load(lane: &Lane) -> Result<Option<(Committed, Page)>, ReadError> {
    let mut checkpoints = Frames::open(lane, &lane.bus.layout.checkpoints, 1).await?;
    let mut newest = None;
    while let Some(checkpoint) = checkpoints.next_stored().await? {
        newest = Some(checkpoint);
    }
    let Some((start, checkpoint)) = newest else {
        return Ok(None);
    };
    // A checkpoint has the cursor of the frame before it.
    let cursor = Cursor {
        sequence: checkpoint.sequence,
        ..start
    };
    let mut committed = Committed::default();
    committed.apply(cursor, checkpoints.sequence, &checkpoint);
    let mut items = checkpoint.feed;

    let mut frames = Frames::open(lane, &lane.bus.layout.frames, start.sequence).await?;
    while let Some((cursor, frame)) = frames.next_stored().await? {
        // A frame that does not chain came from a writer whose journal had been replaced.
        if journal::follows(committed.cursor.frame, cursor.frame, &frame) {
            committed.apply(cursor, frames.sequence, &frame);
            items = frame.feed;
        }
    }
    lane.clock.start_from(checkpoints.stored_at.max(frames.stored_at));
    let page = Page {
        cursor: committed.cursor,
        time: committed.state.summary.time,
        items,
    };
    Ok(Some((committed, page)))
}
