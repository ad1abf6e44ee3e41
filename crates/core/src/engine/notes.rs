//! Notes that have yet to be stored. A note is what is shown beside one operation that failed.
//!
//! Stored notes are in their condition's description. New ones wait here as they came, so that of a storm
//! only the latest few are ever redacted and stored.

use std::{
    collections::{BTreeSet, VecDeque},
    mem::take,
};

use faultgate_proto::journal::Note;

use crate::{
    Millis,
    model::{names::ConditionNumber, text},
};

/// A condition keeps the notes of this many operations.
const NOTES_MAX: usize = 50;
/// A condition with more new notes than this between two notices is in a storm, which nobody reads note by note.
const STORM_NOTES: usize = 100;
/// It then keeps only this many, since every notice repeats them all.
const NOTES_MAX_IN_A_STORM: usize = 5;
/// A batch with no more new notes than this is calm: they are stored with it, and do not wait for a notice.
const CALM_BATCH_MAX: usize = 20;
/// Past this, a new note replaces an older one of its condition. Past twice this, it is left out.
const WAITING_BYTES: usize = 1 << 20;
/// A longer message is left out, since cutting it before it is redacted could bare part of a secret.
const RAW_MESSAGE_BYTES_MAX: usize = 4096;

/// What a note takes from its failure.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NewNote<'a> {
    pub correlation_id: &'a str,
    pub user_message: &'a str,
    pub unsafe_to_retry: bool,
}

/// The new notes of one condition.
#[derive(Debug, Default)]
pub(super) struct Waiting {
    /// Oldest first, and not redacted.
    pub notes: VecDeque<Note>,
    /// How many came, with those that have been replaced.
    added: usize,
}

impl Waiting {
    /// How many notes their condition keeps.
    pub(super) fn notes_max(&self) -> usize {
        if self.added > STORM_NOTES {
            NOTES_MAX_IN_A_STORM
        } else {
            NOTES_MAX
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Notes {
    waiting: foldhash::HashMap<ConditionNumber, Waiting>,
    waiting_bytes: usize,
    /// The condition of each new note in this batch, until the batch is no longer calm.
    in_this_batch: Vec<ConditionNumber>,
    /// The conditions that have lost a stored note since their last notice.
    shortened: BTreeSet<ConditionNumber>,
}

impl Notes {
    pub(super) fn add(&mut self, number: ConditionNumber, operation: u64, new: NewNote<'_>, now: Millis) {
        let waiting = self.waiting.entry(number).or_default();
        waiting.added += 1;
        let notes_max = waiting.notes_max();
        let waiting = &mut waiting.notes;
        for dropped in waiting.drain(..waiting.len().saturating_sub(notes_max)) {
            self.waiting_bytes -= bytes(&dropped);
        }
        let is_full = waiting.len() == notes_max || self.waiting_bytes >= WAITING_BYTES;
        let own = waiting.iter().position(|note| note.operation == operation);
        let replaced = own.or(is_full.then_some(0)).and_then(|place| waiting.remove(place));
        self.waiting_bytes -= replaced.as_ref().map_or(0, bytes);
        if self.waiting_bytes >= 2 * WAITING_BYTES {
            return;
        }

        // It takes over the buffers of the one that it replaces, so a storm allocates nothing.
        let mut note = replaced.unwrap_or_default();
        note.operation = operation;
        note.failed_at = now;
        note.unsafe_to_retry = new.unsafe_to_retry;
        text::name(new.correlation_id)
            .as_ref()
            .clone_into(&mut note.correlation_id);
        note.user_message.clear();
        if new.user_message.len() <= RAW_MESSAGE_BYTES_MAX {
            note.user_message.push_str(new.user_message);
        }
        self.waiting_bytes += bytes(&note);
        waiting.push_back(note);
        if self.in_this_batch.len() <= CALM_BATCH_MAX {
            self.in_this_batch.push(number);
        }
    }

    pub(super) fn waiting_in(&self, number: ConditionNumber) -> impl Iterator<Item = &Note> {
        self.waiting.get(&number).into_iter().flat_map(|waiting| &waiting.notes)
    }

    pub(super) fn take_waiting(&mut self, number: ConditionNumber) -> Waiting {
        let waiting = self.waiting.remove(&number).unwrap_or_default();
        self.waiting_bytes -= waiting.notes.iter().map(bytes).sum::<usize>();
        waiting
    }

    /// Returns whether the operation had a note waiting.
    pub(super) fn remove(&mut self, number: ConditionNumber, operation: u64) -> bool {
        let removed = self.waiting.get_mut(&number).and_then(|Waiting { notes, .. }| {
            let place = notes.iter().position(|note| note.operation == operation)?;
            notes.remove(place)
        });
        self.waiting_bytes -= removed.as_ref().map_or(0, bytes);
        removed.is_some()
    }

    /// Starts the next batch. Returns the conditions that got notes in this one, if it was calm.
    pub(super) fn take_calm_batch(&mut self) -> Vec<ConditionNumber> {
        let numbers = take(&mut self.in_this_batch);
        if numbers.len() <= CALM_BATCH_MAX {
            numbers
        } else {
            Vec::new()
        }
    }

    pub(super) fn mark_shortened(&mut self, number: ConditionNumber) {
        self.shortened.insert(number);
    }

    /// Returns whether it was marked.
    pub(super) fn unmark_shortened(&mut self, number: ConditionNumber) -> bool {
        self.shortened.remove(&number)
    }

    pub(super) fn pop_shortened(&mut self) -> Option<ConditionNumber> {
        self.shortened.pop_first()
    }
}

fn bytes(note: &Note) -> usize {
    2 * size_of::<Note>() + note.correlation_id.capacity() + note.user_message.capacity()
}
