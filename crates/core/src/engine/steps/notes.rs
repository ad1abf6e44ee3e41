//! A condition that does not stand keeps a note for each of its latest operations, and each note ends alone.
//!
//! When many notes come in one batch, they are stored only with their condition's next notice. So a crash can lose a
//! second of them, and those of a suppressed repeat are lost.

use faultgate_proto::{
    journal::{ConditionKind, Note},
    v1::{Notice, NoticeKind, OutcomeKind},
};

use crate::{
    engine::{
        Engine,
        admission::Budget,
        conditions::{Key, sample},
        notes::NewNote,
        operations::Identity,
        reach::Reach,
    },
    model::names::ConditionNumber,
};

/// Whether an outcome ends the notes of its operations. After any other, the work has still failed.
pub(super) fn ends_notes(outcome: OutcomeKind) -> bool {
    matches!(outcome, OutcomeKind::Recovered | OutcomeKind::Closed)
}

impl Engine {
    /// Gives an operation a note in the condition `number`, in place of any that it had there.
    pub(super) fn add_note(&mut self, number: ConditionNumber, key: &Key<'_>, note: NewNote<'_>) {
        if key.kind != ConditionKind::Passing || key.scope.as_str().is_empty() || note.correlation_id.is_empty() {
            return;
        }
        let operation = Identity::id_of(key.service, note.correlation_id, self.summary.salt);
        self.notes.add(number, operation, note, self.summary.time);
    }

    /// The notes of a condition, stored or waiting.
    pub(super) fn notes_of(&self, number: ConditionNumber) -> impl Iterator<Item = &Note> {
        let entry = self.conditions.get(number);
        let stored = entry.into_iter().flat_map(|entry| &entry.description.notes);
        stored.chain(self.notes.waiting_in(number))
    }

    pub(super) fn has_notes(&self, number: ConditionNumber) -> bool {
        self.notes_of(number).next().is_some()
    }

    /// Returns whether the operation had a note in the condition.
    pub(super) fn end_note(&mut self, number: ConditionNumber, operation: u64) -> bool {
        let was_waiting = self.notes.remove(number, operation);
        let is_stored = self.notes_of(number).any(|note| note.operation == operation);
        if is_stored {
            self.conditions.change_description(number, |description| {
                description.notes.retain(|note| note.operation != operation);
            });
            self.notes.mark_shortened(number);
        }
        was_waiting || is_stored
    }

    /// Ends the notes that an outcome names in exactly its scope, and returns their conditions. This is how it finds
    /// those without a tracked operation: warnings, and work that was tried again long after it failed.
    pub(super) fn end_notes_named_by(&mut self, reach: &Reach<'_>) -> Vec<ConditionNumber> {
        let has_scope = !reach.scope.scope().as_str().is_empty();
        if !(ends_notes(reach.kind) && reach.names_operations() && reach.stage.is_none() && has_scope) {
            return Vec::new();
        }
        let mut conditions = Vec::new();
        for number in self.conditions.passing_at(reach) {
            let operations = self.notes_of(number).map(|note| note.operation);
            let named: Vec<_> = operations.filter(|id| reach.ids.contains_key(id)).collect();
            for operation in named {
                if self.end_note(number, operation) {
                    conditions.push(number);
                }
            }
        }
        conditions
    }

    /// A person dismisses some notes, and with the last of them the condition. Their operations count as nothing.
    pub(in crate::engine) fn dismiss_notes(&mut self, number: ConditionNumber, correlation_ids: &[String], by: &str) {
        let Some(entry) = self.conditions.get(number).filter(|entry| !entry.standing()) else {
            return;
        };
        let hash = |id: &String| Identity::id_of(&entry.description.service, id, self.summary.salt);
        let hashes: Vec<_> = correlation_ids.iter().map(hash).collect();
        // A subscriber knows an id only as it is shown, which may be redacted.
        let is_meant =
            |note: &&Note| hashes.contains(&note.operation) || correlation_ids.contains(&note.correlation_id);
        let meant = self.notes_of(number).filter(is_meant);
        for operation in meant.map(|note| note.operation).collect::<Vec<_>>() {
            self.end_note(number, operation);
            self.operations.forget_in(number, operation);
        }
        if !self.has_notes(number) {
            self.dismiss_condition(number, by);
        }
    }

    /// Redacts the notes that were waiting, and adds them to their condition.
    pub(super) fn store_notes(&mut self, number: ConditionNumber) {
        let waiting = self.notes.take_waiting(number);
        if waiting.notes.is_empty() {
            return;
        }
        let notes_max = waiting.notes_max();
        self.conditions.change_description(number, |description| {
            let notes = &mut description.notes;
            for mut note in waiting.notes {
                self.policy.triage.sanitize_note(&mut note);
                notes.retain(|older| older.operation != note.operation);
                notes.push(note);
            }
            notes.drain(..notes.len().saturating_sub(notes_max));
            notes.shrink_to_fit();
        });
    }

    /// Subscribers put a condition without notes beside its sample's operation, whose note has just ended.
    pub(super) fn detach_sample_if_no_note_is_left(&mut self, number: ConditionNumber) {
        if !self.has_notes(number) {
            self.conditions.change_description(number, sample::forget_operation);
        }
    }

    /// Tells those who know a condition that it has lost a note. Its new failures go on gathering for their own notice.
    pub(super) fn tell_ended_notes(&mut self) {
        while let Some(number) = self.notes.pop_shortened() {
            self.detach_sample_if_no_note_is_left(number);
            let Some(entry) = self.conditions.get(number).cloned() else {
                continue;
            };
            let notice = Notice {
                kind: NoticeKind::Changed.into(),
                condition: Some(entry.view(self.summary.salt)),
                ..Notice::default()
            };
            self.deliver(&Key::of(&entry.description), notice, entry.description.announced);
        }
    }

    /// Conditions lose their notes and stay open. Nobody is told, since those notes have not ended.
    pub(super) fn keep_notes_within_their_share(&mut self) {
        while self.conditions.note_bytes() > Budget::limit_of_notes(&self.policy.limits)
            && let Some(number) = self.conditions.with_cheapest_notes()
        {
            self.conditions
                .change_description(number, |description| description.notes = Vec::new());
        }
    }
}
