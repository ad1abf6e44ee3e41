//! What a lane's frames add up to. Every replica holds one; the owner's engine holds the next.

mod entry;
mod table;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
    sync::Arc,
};

pub use entry::Entry;
pub(crate) use entry::{bytes as head_bytes, timestamp};
use faultgate_proto::{
    journal::{Case, Frame, Head, Held, Operation, Past, Progress, Summary, Tracker},
    v1::{Condition, Status, StatusLevel, Tier},
};
pub(crate) use table::{OPERATION_BYTES, Row, Table};

use crate::scope;

/// A lane's conditions, operations, held counts, history and input position.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The time, the input position and the totals.
    pub summary: Summary,
    pub(crate) operations: Table<Operation>,
    pub(crate) held: Table<Held>,
    pub(crate) trackers: Table<Tracker>,
    pub(crate) pasts: Table<Past>,
    pub(crate) cases: Table<Case>,
    /// Shared with the snapshots under way, and copied if it changes meanwhile.
    conditions: foldhash::HashMap<u64, Arc<Entry>>,
    /// Their numbers, in order.
    numbers: BTreeSet<u64>,
    condition_bytes: usize,
    /// Standing conditions, worst first, under a hash of each question that they answer:
    /// their service or any, and their scope or any.
    worst: BTreeSet<(u64, Reverse<i32>, u64)>,
    hasher: foldhash::quality::RandomState,
    standing: BTreeMap<(String, Tier), usize>,
}

/// States are equal if their checkpoints are, and what they derive from that.
impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (self.summary, &self.conditions, &self.standing) == (other.summary, &other.conditions, &other.standing)
            && self.operations.range(..).eq(other.operations.range(..))
            && self.held.range(..).eq(other.held.range(..))
            && self.trackers.range(..).eq(other.trackers.range(..))
            && self.pasts.range(..).eq(other.pasts.range(..))
            && self.cases.range(..).eq(other.cases.range(..))
            && self.bytes() == other.bytes()
    }
}

impl State {
    /// The state of a new journal. `salt` should be random.
    pub fn new(salt: u64) -> Self {
        Self { summary: Summary { salt, ..Summary::default() }, ..Self::default() }
    }

    /// Folds in the next frame, or a checkpoint if the state is new.
    pub fn apply(&mut self, frame: &Frame) {
        self.summary = frame.summary.unwrap_or(self.summary);
        for &number in &frame.ended {
            self.remove(number);
        }
        for head in &frame.heads {
            self.put(head.clone());
        }
        for progress in &frame.progress {
            if let Some(slot) = self.progress_mut(progress.number) {
                slot.clone_from(progress);
            }
        }
        self.operations.apply(&frame.operations, &frame.dropped_operations);
        self.held.apply(&frame.held, &frame.dropped_held);
        self.trackers.apply(&frame.trackers, &frame.dropped_trackers);
        self.pasts.apply(&frame.pasts, &frame.dropped_pasts);
        self.cases.apply(&frame.cases, &frame.dropped_cases);
    }

    /// The frame that builds this state from nothing.
    pub fn checkpoint(&self) -> Frame {
        Frame {
            summary: Some(self.summary),
            heads: self.entries(0).map(|entry| entry.head.clone()).collect(),
            progress: self.entries(0).map(|entry| entry.progress.clone()).collect(),
            operations: self.operations.range(..).cloned().collect(),
            held: self.held.range(..).cloned().collect(),
            trackers: self.trackers.range(..).cloned().collect(),
            pasts: self.pasts.range(..).cloned().collect(),
            cases: self.cases.range(..).cloned().collect(),
            ..Frame::default()
        }
    }

    /// The conditions numbered `from` and up, oldest first.
    pub fn entries(&self, from: u64) -> impl Iterator<Item = &Entry> {
        self.shared_entries(from).map(|entry| &**entry)
    }

    pub(crate) fn shared_entries(&self, from: u64) -> impl Iterator<Item = &Arc<Entry>> {
        self.numbers.range(from..).filter_map(|number| self.conditions.get(number))
    }

    /// The condition with this public id.
    pub fn find(&self, id: &str) -> Option<&Entry> {
        self.get(self.number(id)?)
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
        let services = services.iter().map(|service| Some(service.as_str())).chain(services.is_empty().then_some(None));
        let scopes =
            || scope.into_iter().flat_map(scope::at_and_above).map(Some).chain(scope.is_none().then_some(None));
        let questions = services.flat_map(|service| scopes().map(move |scope| self.hasher.hash_one((service, scope))));
        let answers = questions.filter_map(|question| {
            let &(found, level, number) = self.worst.range((question, Reverse(i32::MAX), 0)..).next()?;
            (found == question).then_some((level, number))
        });
        match answers.min().and_then(|(_, number)| self.get(number)) {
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
        self.standing.iter().map(|((service, tier), &count)| (service.as_str(), *tier, count))
    }

    /// An estimate of the memory that it takes, but for history, which has a budget of its own.
    pub fn bytes(&self) -> usize {
        self.condition_bytes + self.operations.bytes() + self.held.bytes() + self.trackers.bytes()
    }

    /// The bytes of the operations beyond one for each condition.
    pub(crate) fn spare_operation_bytes(&self) -> usize {
        self.operations.bytes().saturating_sub(self.conditions.len() * OPERATION_BYTES)
    }

    pub(crate) fn get(&self, number: u64) -> Option<&Entry> {
        self.conditions.get(&number).map(|entry| &**entry)
    }

    pub(crate) fn progress_mut(&mut self, number: u64) -> Option<&mut Progress> {
        self.conditions.get_mut(&number).map(|entry| &mut Arc::make_mut(entry).progress)
    }

    /// Adds a condition, or replaces its head.
    pub(crate) fn put(&mut self, head: Head) {
        let number = head.number;
        let progress = self.remove(number).map_or(Progress { number, ..Progress::default() }, |old| old.progress);
        let entry = Arc::new(Entry { head, progress });
        self.condition_bytes += head_bytes(&entry.head);
        if entry.standing() {
            self.worst.extend(self.answers(&entry.head));
            *self.standing.entry((entry.head.service.clone(), entry.head.tier())).or_default() += 1;
        }
        self.numbers.insert(number);
        self.conditions.insert(number, entry);
    }

    pub(crate) fn remove(&mut self, number: u64) -> Option<Entry> {
        let entry = Arc::unwrap_or_clone(self.conditions.remove(&number)?);
        self.numbers.remove(&number);
        self.condition_bytes -= head_bytes(&entry.head);
        if entry.standing() {
            for answer in self.answers(&entry.head) {
                self.worst.remove(&answer);
            }
            let key = (entry.head.service.clone(), entry.head.tier());
            if let Some(count) = self.standing.remove(&key).filter(|&count| count > 1) {
                self.standing.insert(key, count - 1);
            }
        }
        Some(entry)
    }

    /// A frame with the summary, these conditions, and the other rows that changed since the last call.
    pub(crate) fn take_changes(&mut self, heads: BTreeSet<u64>, progress: Vec<u64>) -> Frame {
        let (operations, dropped_operations) = self.operations.take_changes();
        let (held, dropped_held) = self.held.take_changes();
        let (trackers, dropped_trackers) = self.trackers.take_changes();
        let (pasts, dropped_pasts) = self.pasts.take_changes();
        let (cases, dropped_cases) = self.cases.take_changes();
        Frame {
            summary: Some(self.summary),
            ended: heads.iter().copied().filter(|&number| self.get(number).is_none()).collect(),
            heads: heads.iter().filter_map(|&number| Some(self.get(number)?.head.clone())).collect(),
            progress: progress.iter().filter_map(|&number| Some(self.get(number)?.progress.clone())).collect(),
            operations,
            dropped_operations,
            held,
            dropped_held,
            trackers,
            dropped_trackers,
            pasts,
            dropped_pasts,
            cases,
            dropped_cases,
            ..Frame::default()
        }
    }

    fn answers(&self, head: &Head) -> Vec<(u64, Reverse<i32>, u64)> {
        let (service, scope) = (Some(head.service.as_str()), Some(head.scope.as_str()));
        let questions = [(service, scope), (service, None), (None, scope), (None, None)];
        let answer = |question| (self.hasher.hash_one(question), Reverse(head.status), head.number);
        if head.status() > StatusLevel::Ok { questions.map(answer).into() } else { Vec::new() }
    }
}
