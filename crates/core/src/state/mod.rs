//! What a lane's frames add up to. Every replica holds one, and a new owner builds its engine from it.

mod by_dependency;
mod conditions;
pub(crate) mod counts;
mod entry;
mod environment;
mod incident_members;
mod incident_view;
mod incidents;
pub(crate) mod operation_groups;
mod operations;
mod packed_map;
mod pieces;
mod table;
mod worst;

use std::sync::Arc;

pub(crate) use conditions::ConditionTable;
pub use entry::Entry;
pub(crate) use entry::{
    bytes as description_bytes, incident_id, incident_number as number_of_incident_id, note_bytes,
    number as number_of_id, timestamp,
};
pub(crate) use environment::Environment;
use faultgate_proto::{
    journal::{ErrorRate, Frame, HistoryEntry, OpenSuggestions, Outage, PendingCount, SenderRow, Summary, Tracker},
    v1::{Condition, Status, StatusLevel, Tier},
};
pub(crate) use incident_members::Member;
pub use incident_view::IncidentDetail;
pub(crate) use incident_view::{set_end, worst_tier};
pub use incidents::IncidentTables;
pub(crate) use operations::{GroupKey, LONE_OPERATION_BYTES, OperationTable, Tracked, operation_id};
pub(crate) use packed_map::PackedMap;
pub(crate) use table::{Row, Table};

use self::counts::CountTable;
use crate::{
    ingest::calls::{Standing, Target},
    model::names::{ConditionNumber, Scope},
};

/// A lane's conditions, operations, suppressed counts, history and input position.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The time, the input position and the totals.
    pub summary: Summary,
    /// The incidents, open and ended.
    pub incidents: IncidentTables,
    pub(crate) conditions: ConditionTable,
    pub(crate) operations: OperationTable,
    pub(crate) counts: CountTable,
    pub(crate) pending_counts: Table<PendingCount>,
    pub(crate) trackers: Table<Tracker>,
    pub(crate) outages: Table<Outage>,
    pub(crate) error_rates: Table<ErrorRate>,
    pub(crate) history: Table<HistoryEntry>,
    pub(crate) open_suggestions: Table<OpenSuggestions>,
    pub(crate) senders: Table<SenderRow>,
}

impl State {
    /// The state of a new journal. `salt` should be random.
    pub fn new(salt: u64) -> Self {
        Self {
            summary: Summary {
                salt,
                ..Summary::default()
            },
            ..Self::default()
        }
    }

    /// Applies the next frame, or a checkpoint if the state is new.
    pub fn apply(&mut self, frame: &Frame) {
        if frame.whole_state {
            *self = Self::default();
        }
        self.summary = frame.summary.unwrap_or(self.summary);
        self.conditions.apply(frame);
        self.incidents.apply(frame);
        self.operations.apply(frame);
        self.counts.apply(frame, self.summary.time);
        self.pending_counts
            .apply(&frame.pending_counts, &frame.dropped_pending_counts);
        self.trackers.apply(&frame.trackers, &frame.dropped_trackers);
        self.outages.apply(&frame.outages, &frame.dropped_outages);
        self.error_rates.apply(&frame.error_rates, &frame.dropped_error_rates);
        self.senders.apply(&frame.senders, &frame.dropped_senders);
        self.history.apply(&frame.history, &frame.dropped_history);
        self.open_suggestions
            .apply(&frame.open_suggestions, &frame.dropped_open_suggestions);
    }

    /// The frame that builds this state from nothing.
    pub fn checkpoint(&self) -> Frame {
        let mut checkpoint = Frame {
            summary: Some(self.summary),
            ..Frame::default()
        };
        self.conditions.write_all(&mut checkpoint);
        self.incidents.write_all(&mut checkpoint);
        self.operations.write_all(&mut checkpoint);
        self.counts.write_all(&mut checkpoint);
        self.pending_counts.write_all(&mut checkpoint.pending_counts);
        self.trackers.write_all(&mut checkpoint.trackers);
        self.outages.write_all(&mut checkpoint.outages);
        self.error_rates.write_all(&mut checkpoint.error_rates);
        self.senders.write_all(&mut checkpoint.senders);
        self.history.write_all(&mut checkpoint.history);
        self.open_suggestions.write_all(&mut checkpoint.open_suggestions);
        checkpoint
    }

    /// The conditions, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.conditions.all()
    }

    /// The conditions numbered `first` and up, oldest first.
    pub fn entries_from(&self, first: ConditionNumber) -> impl Iterator<Item = &Entry> {
        self.conditions.starting_at(first).map(|entry| &**entry)
    }

    pub(crate) fn shared_entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.conditions.starting_at(ConditionNumber::default())
    }

    /// The condition with this public id.
    pub fn find(&self, id: &str) -> Option<&Entry> {
        self.conditions.get(self.number(id)?)
    }

    /// The conditions of an incident that stand, and then the ended ones that are kept.
    pub(crate) fn members(&self, incident: u64) -> impl Iterator<Item = Member<'_>> {
        let standing = self.conditions.of_incident(incident).map(Member::of_standing);
        let ended = self.incidents.ended_conditions(incident).filter_map(Member::of_ended);
        standing.chain(ended)
    }

    /// The condition with this id, if it has ended and its incident still keeps it.
    pub fn find_ended(&self, id: &str) -> Option<Condition> {
        let ended = self.incidents.ended_condition(self.number(id)?)?;
        Some(Member::of_ended(ended)?.view(self.summary.salt))
    }

    /// The number behind an id that this journal gave out, whether or not its condition has ended.
    pub fn number(&self, id: &str) -> Option<ConditionNumber> {
        let number = entry::number(id, self.summary.salt)?;
        (number <= self.summary.last_condition).then_some(ConditionNumber(number))
    }

    /// The public id of an incident.
    pub fn incident_id(&self, number: u64) -> String {
        incident_id(number, self.summary.salt)
    }

    /// The number behind an incident's id that this journal gave out, whether or not the incident is still kept.
    pub fn incident_number(&self, id: &str) -> Option<u64> {
        number_of_incident_id(id, self.summary.salt).filter(|&number| number <= self.summary.last_condition)
    }

    /// A condition as subscribers see it.
    pub fn view(&self, entry: &Entry) -> Condition {
        entry.view(self.summary.salt)
    }

    /// The worst that stands at or above `scope`, or anywhere without one. An empty list stands for any.
    pub fn status(&self, services: &[String], scope: Option<Scope<&str>>, environments: &[String]) -> Status {
        match self.conditions.worst(services, scope, environments) {
            Some(cause) => Status {
                level: cause.description.status,
                condition_id: entry::id(cause.description.number, self.summary.salt),
                code: cause.description.code.clone(),
                resume_at: timestamp(cause.resume_at()),
            },
            None => Status {
                level: StatusLevel::Ok.into(),
                ..Status::default()
            },
        }
    }

    /// Whether anything stands on a dependency of `service`.
    pub fn stands_on_a_dependency(&self, service: &str) -> bool {
        self.conditions.by_dependency.has_service(service)
    }

    /// What stands on `target` at and above `scope`, or else one outage of it from any other scope.
    pub fn bearing_on_calls(&self, target: &Target, scope: &str) -> Vec<Standing<'_>> {
        let numbers = self.conditions.by_dependency.bearing_on(target, scope);
        let entries = numbers.into_iter().filter_map(|number| self.conditions.get(number));
        entries
            .map(|Entry { description, progress }| Standing {
                scope: &description.scope,
                code: &description.code,
                is_tier_b: description.tier() == Tier::B,
                first_seen: description.first_seen,
                last_seen: progress.last_seen,
            })
            .collect()
    }

    /// An estimate of the memory that it takes, but for history, incidents and senders, which have their own budgets.
    pub fn bytes(&self) -> usize {
        let detectors = self.trackers.bytes() + self.outages.bytes() + self.error_rates.bytes();
        self.conditions.bytes() + self.operations.bytes() + self.pending_counts.bytes() + detectors
    }
}
