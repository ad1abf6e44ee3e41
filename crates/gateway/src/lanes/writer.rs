//! Appends frames and checkpoints to the journal.
//!
//! Each append names the sequence that it expects to follow, and NATS refuses it if another came first. That check
//! is the fence: it lets only one writer through, whatever the replicas believe.
//!
//! Checkpoints go on a subject that running replicas skip. Only once one is complete are the older checkpoint and the
//! frames before that one deleted. A full journal refuses new messages rather than dropping old ones, since a few
//! interrupted checkpoints could otherwise push out the only whole one.

use bytes::Bytes;
use faultgate_core::{
    feed::{Cursor, Page},
    journal::{self, FORMAT, ownership::STALE_AFTER},
    state::State,
};
use faultgate_proto::journal::{Frame, FrameId, Lease, OutputStep};
use prost::Message;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{hub::Committed, lane::Lane, upgrade::UpgradeWatch};
use crate::bus::{BusError, Guard};

/// What to append after in order to take the lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    /// The journal's last sequence.
    pub after: u64,
    /// The journal has no checkpoint, so it must be begun.
    pub begin: bool,
}

/// Someone else has written to the journal, so this replica no longer owns it.
#[derive(Debug)]
pub(super) struct Fenced;

pub(super) struct Writer<'a> {
    lane: &'a Lane,
    term: u64,
    /// The journal's last sequence.
    sequence: u64,
    last: Cursor,
    pub lease: Lease,
    /// An append had to be retried, so time may have passed unseen.
    pub had_to_retry: bool,
    /// The size into which the frame or checkpoint in hand was cut.
    chunk_bytes: usize,
    /// Present while the lane's format is older than this build's.
    upgrade: Option<UpgradeWatch>,
}

impl<'a> Writer<'a> {
    /// Writes the first frame of `term`. Afterwards the hub's state is the one to go on from.
    pub(super) async fn claim(lane: &'a Lane, claim: Claim, term: u64) -> Result<Self, Fenced> {
        let last = lane.hub.read(|committed| committed.cursor).unwrap_or_default();
        // A lane keeps its format, even if its journal was lost. Only a new lane starts at this build's.
        let inherited = lane.hub.read(|committed| committed.lease.clone());
        let format = inherited.as_ref().map_or(FORMAT, journal::lane_format);
        let lease = Lease {
            owner: lane.replica.instance.clone(),
            released: false,
            handover: None,
            format,
            state_format: FORMAT,
            ..inherited.unwrap_or_default()
        };
        let upgrade = (format < FORMAT).then(|| UpgradeWatch::start(lane));
        let mut writer = Self {
            lane,
            term,
            sequence: claim.after,
            last,
            lease,
            had_to_retry: false,
            chunk_bytes: 0,
            upgrade,
        };
        if claim.begin {
            writer.begin_journal().await?;
        } else {
            let first = lane.hub.read(first_frame_of_term).unwrap_or_default();
            writer.commit(first).await?;
            writer.delete_abandoned_checkpoint(claim.after).await;
        }
        Ok(writer)
    }

    /// Writes the first checkpoint and the first frame of a journal.
    async fn begin_journal(&mut self) -> Result<(), Fenced> {
        let lane = self.lane;
        // If the journal was lost while this replica ran, what it remembers lives on.
        let remembered = lane.hub.read(|committed| committed.state.clone());
        let state = remembered.unwrap_or_else(|| State::new(lane.random()));
        let positions = lane
            .hub
            .read(|committed| committed.positions.clone())
            .unwrap_or_default();
        let start = FrameId {
            generation: lane.random(),
            number: 0,
            term: self.term,
        };
        self.last = Cursor {
            frame: start,
            ..Cursor::default()
        };
        self.lease.checkpoint = 0;
        let checkpoint = self.cut_checkpoint(&state, positions.checkpoint());
        self.store_checkpoint(checkpoint).await?;
        let frame = Frame {
            summary: Some(state.summary),
            ..Frame::default()
        };
        let (cursor, _) = self.write_frame(frame).await?;

        let page = Page {
            cursor,
            time: state.summary.time,
            items: Vec::new(),
        };
        let committed = Committed {
            state,
            cursor,
            sequence: self.sequence,
            lease: self.lease.clone(),
            positions,
            seen_at: None,
        };
        lane.hub.install(committed, page);
        lane.hub.note_owner_alive();
        Ok(())
    }

    /// Stores `frame`, and only then lets subscribers see it.
    pub(super) async fn commit(&mut self, frame: Frame) -> Result<(), Fenced> {
        let raising = self.upgrade.take_if(|watch| watch.may_upgrade()).is_some();
        if raising {
            // A frame goes first, since a running replica skips checkpoints and would not see the raise in one.
            // It makes a checkpoint due, also for the next owner if this one dies before writing it.
            self.lease.format = FORMAT;
            self.lease.frames_since = self.lane.replica.settings.checkpoint_frames;
        }
        let (cursor, frame) = self.write_frame(frame).await?;
        self.lane.hub.apply(cursor, self.sequence, frame, true);
        if raising {
            info!(
                lane = self.lane.name(),
                "raised the journal to format {FORMAT}; older releases now refuse it"
            );
        }
        Ok(())
    }

    pub(super) fn checkpoint_due(&self) -> bool {
        self.lease.frames_since >= self.lane.replica.settings.checkpoint_frames
            || self.lease.bytes_since >= self.lane.replica.checkpoint_bytes
    }

    /// Stores the state as of the last frame, which must have had no feed, and trims the journal.
    /// Frames since the checkpoint before stay, for subscribers that resume.
    pub(super) async fn write_checkpoint(&mut self) -> Result<(), Fenced> {
        let lane = self.lane;
        let cut = |committed: &Committed| self.cut_checkpoint(&committed.state, committed.positions.checkpoint());
        let chunks = lane.hub.read(cut).ok_or(Fenced)?;
        self.store_checkpoint(chunks).await
    }

    /// The messages of a checkpoint that is stored next.
    fn cut_checkpoint(&mut self, state: &State, output_steps: Vec<OutputStep>) -> impl Iterator<Item = Bytes> + use<> {
        let lease = Lease {
            output_steps,
            ..self.lease_of_next_checkpoint()
        };
        let heading = Frame {
            lease: Some(lease),
            sequence: self.last.sequence,
            ..Frame::default()
        };
        self.chunk_bytes = chunk_bytes(self.lane);
        journal::checkpoint_chunks(self.last.frame, self.term, &heading, state, self.chunk_bytes)
    }

    fn lease_of_next_checkpoint(&self) -> Lease {
        Lease {
            checkpoint: self.sequence + 1,
            frames_since: 0,
            bytes_since: 0,
            ..self.lease.clone()
        }
    }

    async fn store_checkpoint(&mut self, chunks: impl Iterator<Item = Bytes>) -> Result<(), Fenced> {
        let layout = &self.lane.bus.layout;
        let journal = &self.lane.bus.journal;
        let previous_start = self.lease.checkpoint;
        let lease = self.lease_of_next_checkpoint();
        let start = lease.checkpoint;
        for chunk in chunks {
            self.append(&layout.checkpoints, chunk).await?;
        }
        self.lease = lease;
        self.lane.metrics.checkpoint();
        let old_checkpoints = journal.purge(Some(&layout.checkpoints), start).await;
        let old_frames = journal.purge(None, previous_start).await;
        if let Err(error) = old_checkpoints.and(old_frames) {
            warn!(lane = self.lane.name(), %error, "could not trim the journal; the next checkpoint tries again");
        }
        Ok(())
    }

    async fn write_frame(&mut self, frame: Frame) -> Result<(Cursor, Frame), Fenced> {
        let id = FrameId {
            number: self.last.frame.number + 1,
            term: self.term,
            ..self.last.frame
        };
        let output_steps = std::mem::take(&mut self.lease.output_steps);
        let bytes = frame.encoded_len() + output_steps.iter().map(Message::encoded_len).sum::<usize>();
        self.lease.frames_since += 1;
        self.lease.bytes_since += bytes as u64;
        let lease = Lease {
            output_steps,
            ..self.lease.clone()
        };
        let frame = Frame {
            lease: Some(lease),
            previous_term: self.last.frame.term,
            ..frame
        };
        let cursor = Cursor {
            frame: id,
            sequence: self.sequence + 1,
            next_item: None,
        };
        self.chunk_bytes = chunk_bytes(self.lane);
        for chunk in journal::chunks(id, self.term, &frame, self.chunk_bytes) {
            self.append(&self.lane.bus.layout.frames, chunk).await?;
        }
        self.last = cursor;
        self.lane.metrics.frame(bytes);
        Ok((cursor, frame))
    }

    /// Tries until it is known whether the chunk is stored. Every try is the same bytes behind the
    /// same fence, so at most one lands.
    async fn append(&mut self, subject: &str, chunk: Bytes) -> Result<(), Fenced> {
        let lane = self.lane;
        let started = Instant::now();
        let journal = &lane.bus.journal;
        loop {
            let appended = journal
                .append(subject, chunk.clone(), Guard::After(self.sequence))
                .await;
            let stored = match appended {
                Ok(_) => Ok(true),
                Err(BusError::Conflict) => self.is_stored(&chunk).await,
                Err(error) => Err(error),
            };
            let error = match stored {
                Ok(true) => break,
                Ok(false) => return Err(Fenced),
                Err(error) => error,
            };
            self.had_to_retry = true;
            if started.elapsed() > STALE_AFTER {
                // Another replica may be the owner by now, and gauges are summed over replicas.
                lane.metrics.owner(false);
            }
            lane.back_off(&error).await;
            // Asking for the bounds brings back a deleted stream, whose fence then settles the matter.
            if journal.bounds().await.is_ok_and(|bounds| bounds.last == self.sequence)
                && matches!(error, BusError::Full(_))
            {
                // Going on matters more than the history that subscribers could resume from.
                let _ = journal.purge(None, self.lease.checkpoint).await;
            }
            if matches!(error, BusError::TooLarge(_)) && chunk_bytes(lane) < self.chunk_bytes {
                // The limit has been lowered. The next owner, which may be this replica, cuts smaller chunks.
                return Err(Fenced);
            }
        }
        self.sequence += 1;
        Ok(())
    }

    /// After a conflict: was it with an earlier try of our own?
    async fn is_stored(&self, chunk: &Bytes) -> Result<bool, BusError> {
        let journal = &self.lane.bus.journal;
        match journal.get(self.sequence + 1).await? {
            Some(stored) => Ok(stored.payload == *chunk),
            None if journal.bounds().await?.last != self.sequence => Ok(false),
            None => Err(BusError::Unavailable(
                "another write to the journal is still under way".into(),
            )),
        }
    }

    /// An owner that dies in a checkpoint leaves chunks that a crash loop could fill the journal with.
    /// They are safe to delete only now that their writer is fenced.
    async fn delete_abandoned_checkpoint(&self, last: u64) {
        let journal = &self.lane.bus.journal;
        let Ok(Some(tail)) = journal.get(last).await else {
            return;
        };
        if *tail.subject != *self.lane.bus.layout.checkpoints {
            return;
        }
        let Some(chunk) = journal::peek(&tail.payload) else {
            return;
        };
        if chunk.index.saturating_add(1) < chunk.count {
            for sequence in last.saturating_sub(chunk.index.into())..=last {
                let _ = journal.delete(sequence).await;
            }
        }
    }
}

/// At most half of the largest message, which leaves room for headers and for the base64 in which one is fetched.
fn chunk_bytes(lane: &Lane) -> usize {
    let fitting = lane.bus.journal.message_bytes_max().div_ceil(2).max(1);
    lane.replica.settings.chunk_bytes.min(fitting)
}

/// An older release leaves out of its checkpoints what it does not know. So after it, a replica that started from one
/// has less than a replica that ran all along, and the new owner gives them all its own state.
fn first_frame_of_term(committed: &Committed) -> Frame {
    if committed.lease.state_format < FORMAT {
        return Frame {
            whole_state: true,
            ..committed.state.checkpoint()
        };
    }
    Frame {
        summary: Some(committed.state.summary),
        ..Frame::default()
    }
}
