//! What a lane's frames add up to. Every replica holds one, and a new owner builds its engine from it.

mod conditions;
mod entry;
mod table;

use std::sync::Arc;

pub(crate) use conditions::ConditionTable;
pub use entry::Entry;
pub(crate) use entry::{bytes as head_bytes, number as number_of_id, timestamp};
use faultgate_proto::{
    journal::{Case, Frame, Held, Operation, Past, Summary, Tracker},
    v1::{Condition, Status, StatusLevel, Tier},
};
pub(crate) use table::{OPERATION_BYTES, Row, Table};

use crate::names::ConditionNumber;

/// A lane's conditions, operations, suppressed counts, history and input position.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The time, the input position and the totals.
    pub summary: Summary,
    pub(crate) conditions: ConditionTable,
    pub(crate) operations: Table<Operation>,
    pub(crate) held: Table<Held>,
    pub(crate) trackers: Table<Tracker>,
    pub(crate) pasts: Table<Past>,
    pub(crate) cases: Table<Case>,
}

impl State {
    /// The state of a new journal. `salt` should be random.
    pub fn new(salt: u64) -> Self {
        Self { summary: Summary { salt, ..Summary::default() }, ..Self::default() }
    }

    /// Applies the next frame, or a checkpoint if the state is new.
    pub fn apply(&mut self, frame: &Frame) {
        self.summary = frame.summary.unwrap_or(self.summary);
        self.conditions.apply(frame);
        self.operations.apply(&frame.operations, &frame.dropped_operations);
        self.held.apply(&frame.held, &frame.dropped_held);
        self.trackers.apply(&frame.trackers, &frame.dropped_trackers);
        self.pasts.apply(&frame.pasts, &frame.dropped_pasts);
        self.cases.apply(&frame.cases, &frame.dropped_cases);
    }

    /// The frame that builds this state from nothing.
    pub fn checkpoint(&self) -> Frame {
        let mut checkpoint = Frame { summary: Some(self.summary), ..Frame::default() };
        self.conditions.write_all(&mut checkpoint);
        self.operations.write_all(&mut checkpoint.operations);
        self.held.write_all(&mut checkpoint.held);
        self.trackers.write_all(&mut checkpoint.trackers);
        self.pasts.write_all(&mut checkpoint.pasts);
        self.cases.write_all(&mut checkpoint.cases);
        checkpoint
    }

    /// The conditions numbered `from` and up, oldest first.
    pub fn entries(&self, from: u64) -> impl Iterator<Item = &Entry> {
        self.shared_entries(from).map(|entry| &**entry)
    }

    pub(crate) fn shared_entries(&self, from: u64) -> impl Iterator<Item = &Arc<Entry>> {
        self.conditions.starting_at(ConditionNumber(from))
    }

    /// The condition with this public id.
    pub fn find(&self, id: &str) -> Option<&Entry> {
        self.conditions.get(ConditionNumber(self.number(id)?))
    }

    /// The number behind an id that this journal gave out, whether or not its condition has ended.
    pub fn number(&self, id: &str) -> Option<u64> {
        entry::number(id, self.summary.salt).filter(|&number| number <= self.summary.last_condition)
    }

    /// A condition as subscribers see it.
    pub fn view(&self, entry: &Entry) -> Condition {
        entry.view(self.summary.salt)
    }

    /// The worst that stands at or above `scope`, or anywhere without one, in `services` or in any.
    pub fn status(&self, services: &[String], scope: Option<&str>) -> Status {
        match self.conditions.worst(services, scope) {
            Some(cause) => Status {
                level: cause.head.status,
                condition_id: entry::id(cause.head.number, self.summary.salt),
                code: cause.head.code.clone(),
                resume_at: timestamp(cause.resume_at()),
            },
            None => Status { level: StatusLevel::Ok.into(), ..Status::default() },
        }
    }

    /// How many conditions stand, by service and tier.
    pub fn standing(&self) -> impl Iterator<Item = (&str, Tier, usize)> {
        self.conditions.standing()
    }

    /// An estimate of the memory that it takes, but for history, which has a budget of its own.
    pub fn bytes(&self) -> usize {
        self.conditions.bytes() + self.operations.bytes() + self.held.bytes() + self.trackers.bytes()
    }
}
