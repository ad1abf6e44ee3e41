//! Reads frames back from the journal.

use std::{collections::VecDeque, sync::Arc};

use faultgate_core::{
    Millis,
    feed::{Cursor, Page},
    journal::{self, Assembled, Assembler, NewerFormat},
};
use faultgate_proto::{
    journal::{Frame, FrameId},
    v1::GapReason,
};
use futures_util::StreamExt;
use parking_lot::Mutex;

use super::{Lane, clock::LaneTime, hub::Folded};
use crate::bus::{Bounds, BusError, Reader};

/// How much of the journal a subscriber reads in one turn.
const TURN_BYTES: usize = if cfg!(test) { 8 << 10 } else { 512 << 10 };
/// Subscribers whose turn's pages are kept between events.
const UNSENT_MAX: usize = if cfg!(test) { 1 } else { 4 };

/// Pages that were read for subscribers and are not sent yet, by subscriber. The lane holds them, so that
/// any number of slow subscribers take bounded memory: whoever has waited longest must read them again.
#[derive(Default)]
pub(super) struct Unsent(Mutex<VecDeque<(u64, VecDeque<Page>)>>);

impl Unsent {
    pub(super) fn keep(&self, subscriber: u64, pages: VecDeque<Page>) {
        let mut kept = self.0.lock();
        kept.push_back((subscriber, pages));
        if kept.len() > UNSENT_MAX {
            kept.pop_front();
        }
    }

    pub(super) fn take(&self, subscriber: u64) -> VecDeque<Page> {
        let mut kept = self.0.lock();
        let at = kept.iter().position(|(owner, _)| *owner == subscriber);
        at.and_then(|at| kept.remove(at))
            .map(|(_, pages)| pages)
            .unwrap_or_default()
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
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
    bytes: usize,
    clock: Arc<LaneTime>,
}

impl Frames {
    pub(super) async fn open(lane: &Lane, subject: &str, from: u64) -> Result<Self, BusError> {
        let reader = lane.bus.journal.read(Some(subject), from).await?;
        let clock = Arc::clone(&lane.clock);
        Ok(Self {
            reader,
            assembler: Assembler::default(),
            sequence: from.saturating_sub(1),
            stored_at: 0,
            bytes: 0,
            clock,
        })
    }

    pub(super) fn caught_up(&self) -> bool {
        self.reader.pending == 0
    }

    /// Waits for one message, and returns the frame that it completes, if any.
    pub(super) async fn step(&mut self) -> Result<Option<(Cursor, Frame)>, ReadError> {
        let message = self.reader.messages.next().await.ok_or(ReadError::Interrupted)?;
        if self.caught_up() {
            self.clock.hear(message.nanos / 1_000_000);
        }
        self.stored_at = message.nanos / 1_000_000;
        (self.reader.pending, self.sequence) = (message.pending, message.sequence);
        self.bytes += message.payload.len();
        let whole = self.assembler.push(message.sequence, &message.payload)?;
        Ok(whole.map(
            |Assembled {
                 id,
                 frame,
                 first_sequence,
             }| {
                (
                    Cursor {
                        frame: id,
                        sequence: first_sequence,
                        next_item: None,
                    },
                    frame,
                )
            },
        ))
    }

    /// The next frame that is stored already.
    async fn next(&mut self) -> Result<Option<(Cursor, Frame)>, ReadError> {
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
pub(super) async fn load(lane: &Lane) -> Result<Option<(Folded, Page)>, ReadError> {
    let (mut checkpoints, mut newest) = (Frames::open(lane, &lane.bus.layout.checkpoints, 1).await?, None);
    while let Some(checkpoint) = checkpoints.next().await? {
        newest = Some(checkpoint);
    }
    let Some((start, checkpoint)) = newest else {
        return Ok(None);
    };
    let mut folded = Folded::default();
    folded.apply(
        Cursor {
            sequence: checkpoint.sequence,
            ..start
        },
        checkpoints.sequence,
        &checkpoint,
    );
    let mut items = checkpoint.feed;

    let mut frames = Frames::open(lane, &lane.bus.layout.frames, start.sequence).await?;
    while let Some((cursor, frame)) = frames.next().await? {
        // A frame that does not chain came from a writer whose journal had been replaced.
        if journal::follows(folded.cursor.frame, cursor.frame, &frame) {
            folded.apply(cursor, frames.sequence, &frame);
            items = frame.feed;
        }
    }
    lane.clock.start_from(checkpoints.stored_at.max(frames.stored_at));
    let page = Page {
        cursor: folded.cursor,
        time: folded.state.summary.time,
        items,
    };
    Ok(Some((folded, page)))
}

/// Some pages from `cursor`'s own on, or why the journal does not have them.
pub(super) async fn pages(lane: &Lane, cursor: Cursor) -> Result<Result<Vec<Page>, GapReason>, ReadError> {
    let Some(head) = lane.hub.read(|folded| folded.cursor) else {
        return Err(ReadError::Interrupted);
    };
    let is_ahead = head.frame.number < cursor.frame.number;
    // Within a journal, numbers and sequences rise together.
    if is_ahead && cursor.sequence <= head.sequence {
        return Ok(Err(GapReason::JournalReset));
    }
    match read_pages(lane, cursor, head.frame).await? {
        // A snapshot from this replica would take the subscriber back in time, so that waits until it has caught up.
        Err(GapReason::CursorExpired) if is_ahead => Ok(Ok(Vec::new())),
        Ok(pages) if pages.first().is_some_and(|page| !has_place(page, cursor)) => Ok(Err(GapReason::JournalReset)),
        found => Ok(found),
    }
}

/// Whether `cursor` is a place in `page`, in every one of its parts.
pub(super) fn has_place(page: &Page, cursor: Cursor) -> bool {
    page.cursor.frame == cursor.frame
        && page.cursor.sequence == cursor.sequence
        && cursor.next_item.is_none_or(|item| item <= page.items.len())
}

async fn read_pages(lane: &Lane, cursor: Cursor, head: FrameId) -> Result<Result<Vec<Page>, GapReason>, ReadError> {
    let _turn = lane.replays.acquire().await;
    let expired = |bounds: Bounds| cursor.sequence < bounds.first && cursor.frame.generation == head.generation;
    let bounds = lane.bus.journal.bounds().await?;
    let (mut pages, mut from) = (Vec::<Page>::new(), cursor.sequence);
    if cursor.frame.number == 0 && cursor.sequence == 0 && cursor.frame.generation == head.generation {
        // A journal begins with a checkpoint, so this cursor names no stored frame.
        pages.push(Page {
            cursor,
            ..Page::default()
        });
        from = bounds.first;
    } else if expired(bounds) {
        return Ok(Err(GapReason::CursorExpired));
    }
    if (bounds.first..=bounds.last).contains(&from) {
        let mut frames = Frames::open(lane, &lane.bus.layout.frames, from).await?;
        while let Some((at, frame)) = frames.next().await? {
            match pages.last() {
                None if at.frame != cursor.frame => break,
                Some(last) if !journal::follows(last.cursor.frame, at.frame, &frame) => continue,
                _ => pages.push(Page {
                    cursor: at,
                    time: frame.summary.unwrap_or_default().time,
                    items: frame.feed,
                }),
            }
            if pages.len() > 1 && frames.bytes >= TURN_BYTES {
                return Ok(Ok(pages));
            }
        }
    }
    // The chain from the cursor must lead to this replica's state, or beyond it.
    let leads_on =
        |last: &Page| last.cursor.frame.generation == head.generation && last.cursor.frame.number >= head.number;
    if pages.last().is_some_and(leads_on) {
        return Ok(Ok(pages));
    }
    // The owner may have trimmed the journal while it was being read.
    Ok(Err(if expired(lane.bus.journal.bounds().await?) {
        GapReason::CursorExpired
    } else {
        GapReason::JournalReset
    }))
}
