//! When a batch closes, what has gathered in each queued condition becomes a notice.

use faultgate_proto::{
    journal::{Audience, ConditionKind, feed_item::Item},
    v1::{Notice, NoticeKind},
};

use crate::{
    Millis,
    engine::{
        Engine,
        admission::Allowance,
        conditions::{Gathered, Key, Pending, lifecycle, sample},
    },
    model::names::ConditionNumber,
    state::timestamp,
};

const CORRELATION_ID_BYTES_MAX: usize = 256;

impl Engine {
    pub(in crate::engine) fn close_batch(&mut self) {
        for number in self.notes.take_calm_batch() {
            self.store_notes(number);
        }
        for number in self.outbox.take_queue() {
            self.announce(number);
        }
        self.tell_ended_notes();
        self.make_room();
        self.announce_incidents();
        self.outbox.close_batch();
    }

    /// Schedules a `Repeated` notice for the end of the condition's repeat window.
    pub(in crate::engine) fn schedule_repeat(&mut self, number: ConditionNumber) {
        if let Some(entry) = self.conditions.get(number) {
            self.outbox
                .repeat_at(number, entry.progress.noticed_at + self.policy.rules.repeat_window.0);
        }
    }

    /// The conditions with failures that wait for a notice.
    pub(in crate::engine) fn with_pending_failures(&self) -> Vec<ConditionNumber> {
        self.conditions
            .all()
            .filter(|entry| entry.progress.pending > 0)
            .map(|entry| entry.number())
            .collect()
    }

    /// Tells the first suppressed entry that is due by `due_by`. Returns false if there is none.
    pub(in crate::engine) fn tell_suppressed(&mut self, due_by: Millis) -> bool {
        let count = self.outbox.tell_suppressed(due_by, self.summary.time);
        self.totals().suppressed += count.unwrap_or(0);
        count.is_some()
    }

    /// Writes the notice that a condition is queued for, if the rate limit allows.
    pub(super) fn announce(&mut self, number: ConditionNumber) {
        let now = self.now();
        let Some(queued) = self.outbox.dequeue(number) else {
            return;
        };
        let Some(entry) = self.conditions.get(number) else {
            return;
        };
        let kind = if queued == NoticeKind::Repeated && lifecycle::has_news(entry) {
            NoticeKind::Changed
        } else {
            queued
        };
        let description = entry.description.clone();
        let key = Key::of(&description);

        let to_everyone = match kind {
            NoticeKind::Changed => true,
            NoticeKind::Repeated => match self.admission.allow(&key, &self.policy.limits, now) {
                Allowance::Everyone => true,
                Allowance::OwnScope => false,
                Allowance::Nobody(flood) => {
                    self.conditions.take_gathered(number);
                    self.notes.take_waiting(number);
                    let pending = self.take_pending(number);
                    return self.outbox.suppress(&flood, pending.count, None, now);
                }
            },
            _ => description.announced,
        };
        let Some(notice) = self.take_notice(number, kind) else {
            return;
        };
        if to_everyone && !description.announced {
            // Only its own scope has heard of it, so to the others this is its opening.
            self.conditions
                .change_description(number, |description| description.announced = true);
            let opening = Notice {
                kind: NoticeKind::Opened.into(),
                ..notice.clone()
            };
            self.outbox.tell(Item::Notice(notice.into()), Audience::OwnScope, now);
            self.outbox.tell(Item::Notice(opening.into()), Audience::Others, now);
        } else {
            self.deliver(&key, notice, to_everyone);
        }
    }

    /// Sends a notice to everyone, or only to its own scope while the others get its count.
    pub(super) fn deliver(&mut self, key: &Key<'_>, notice: Notice, to_everyone: bool) {
        let audience = if to_everyone {
            Audience::Unspecified
        } else {
            Audience::OwnScope
        };
        if !to_everyone && notice.count > 0 {
            self.outbox
                .suppress(key, notice.count, Some(audience), self.summary.time);
        }
        self.outbox
            .tell(Item::Notice(notice.into()), audience, self.summary.time);
    }

    /// Brings a condition's description up to date, and puts what has gathered into a notice.
    pub(super) fn take_notice(&mut self, number: ConditionNumber, kind: NoticeKind) -> Option<Notice> {
        let Gathered {
            latest_failure,
            correlation_ids,
        } = self.conditions.take_gathered(number);
        let entry = self.conditions.get(number)?;
        let timing = entry.progress.timing;
        let status = lifecycle::next_status(entry);
        if !latest_failure.is_empty() || entry.description.timing != timing || entry.description.status() != status {
            let room = if entry.description.kind() == ConditionKind::Block {
                self.budget().room_for_blocks()
            } else {
                usize::MAX
            };
            self.conditions.change_description(number, |description| {
                description.timing = timing;
                description.set_status(status);
                if !latest_failure.is_empty() {
                    sample::replace(&self.policy, description, &latest_failure, room);
                }
            });
        }
        let lost_a_note = self.notes.unmark_shortened(number);
        if kind == NoticeKind::Ended {
            self.notes.take_waiting(number);
        } else {
            self.store_notes(number);
            if lost_a_note {
                self.detach_sample_if_no_note_is_left(number);
            }
        }
        let pending = self.take_pending(number);
        let shown = |id: &String| self.policy.triage.sanitize_text(id, CORRELATION_ID_BYTES_MAX);
        Some(Notice {
            kind: kind.into(),
            count: pending.count,
            condition: Some(self.conditions.get(number)?.view(self.summary.salt)),
            first_seen: timestamp(pending.first_seen),
            last_seen: timestamp(pending.last_seen),
            correlation_ids: correlation_ids.iter().map(shown).collect(),
        })
    }

    /// Moves the failures that were waiting for a notice into the condition's total, and into history.
    fn take_pending(&mut self, number: ConditionNumber) -> Pending {
        let pending = self.conditions.take_pending(number, self.summary.time);
        if let Some(entry) = self.conditions.get(number) {
            self.history
                .count(&entry.description, pending, &self.policy, self.summary.time);
        }
        pending
    }
}
