//! Reads old pages from the journal for a subscriber whose cursor is no longer in memory.

use faultgate_core::{
    feed::{Cursor, Filter, Page},
    journal,
};
use faultgate_proto::{journal::FrameId, v1::GapReason};

use super::{
    hub,
    journal_reader::{Frames, ReadError},
    lane::Lane,
};
use crate::bus::Bounds;

pub(super) enum Replay {
    /// Some pages, from the cursor's own on.
    Pages(Vec<Page>),
    /// The journal does not have them.
    Gap(GapReason),
    /// The cursor is ahead of this replica, which must catch up first.
    NotYet,
}

/// The pages from `cursor` on. A subscriber whose incidents come from the state gets none that the state lacks.
pub(super) async fn for_filter(lane: &Lane, filter: &Filter, cursor: Cursor) -> Result<Replay, ReadError> {
    let mut replay = from_cursor(lane, cursor).await?;
    if let Replay::Pages(pages) = &mut replay
        && filter.needs_state_for_incidents()
    {
        let applied = lane.hub.read(|committed| committed.cursor.frame.number).unwrap_or(0);
        pages.retain(|page| page.cursor.frame.number <= applied);
    }
    Ok(replay)
}

async fn from_cursor(lane: &Lane, cursor: Cursor) -> Result<Replay, ReadError> {
    let newest = lane
        .hub
        .read(|committed| committed.cursor)
        .ok_or(ReadError::Interrupted)?;
    let is_ahead = newest.frame.number < cursor.frame.number;
    // Within a journal, numbers and sequences rise together.
    if is_ahead && cursor.sequence <= newest.sequence {
        return Ok(Replay::Gap(GapReason::JournalReset));
    }
    Ok(match read_pages(lane, cursor, newest.frame).await? {
        // A snapshot from this replica would take the subscriber back in time.
        Replay::Gap(GapReason::CursorExpired) if is_ahead => Replay::NotYet,
        Replay::Pages(pages) if pages.first().is_some_and(|page| !hub::is_in_page(cursor, page)) => {
            Replay::Gap(GapReason::JournalReset)
        }
        found => found,
    })
}

async fn read_pages(lane: &Lane, cursor: Cursor, newest: FrameId) -> Result<Replay, ReadError> {
    let _turn = lane.replays.acquire().await;
    let same_journal = cursor.frame.generation == newest.generation;
    let expired = |bounds: Bounds| same_journal && cursor.sequence < bounds.first;
    let bounds = lane.bus.journal.bounds().await?;
    let mut pages = Vec::new();
    let mut from = cursor.sequence;
    if same_journal && cursor.frame.number == 0 && cursor.sequence == 0 {
        // A journal begins with a checkpoint, so this cursor names no stored frame.
        pages.push(Page {
            cursor,
            ..Page::default()
        });
        from = bounds.first;
    } else if expired(bounds) {
        return Ok(Replay::Gap(GapReason::CursorExpired));
    }
    if (bounds.first..=bounds.last).contains(&from) {
        let mut frames = Frames::open(lane, &lane.bus.layout.frames, from).await?;
        while let Some((at, frame)) = frames.next_stored().await? {
            match pages.last() {
                None if at.frame != cursor.frame => break,
                Some(last) if !journal::follows(last.cursor.frame, at.frame, &frame) => continue,
                _ => {}
            }
            pages.push(Page {
                cursor: at,
                time: frame.summary.unwrap_or_default().time,
                items: frame.feed,
            });
            if pages.len() > 1 && frames.bytes_read >= lane.replica.settings.replay_turn_bytes {
                return Ok(Replay::Pages(pages));
            }
        }
    }
    // The chain from the cursor must lead to this replica's state, or beyond it.
    if let Some(last) = pages.last()
        && last.cursor.frame.generation == newest.generation
        && last.cursor.frame.number >= newest.number
    {
        return Ok(Replay::Pages(pages));
    }
    // The owner may have trimmed the journal while it was being read.
    if expired(lane.bus.journal.bounds().await?) {
        return Ok(Replay::Gap(GapReason::CursorExpired));
    }
    Ok(Replay::Gap(GapReason::JournalReset))
}
