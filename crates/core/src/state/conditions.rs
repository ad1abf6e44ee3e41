//! The table of conditions, and the status that they give each scope.

use std::{collections::BTreeSet, sync::Arc};

use faultgate_proto::journal::{Description, Frame, Progress};

use super::{
    by_dependency::DependencyIndex,
    entry::{self, Entry},
    worst::WorstIndex,
};
use crate::model::{
    names::{ConditionNumber, Scope},
    work,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct ConditionTable {
    /// Shared between the owner's two states and with the snapshots under way, and copied if it changes meanwhile.
    entries: foldhash::HashMap<ConditionNumber, Arc<Entry>>,
    in_order: BTreeSet<ConditionNumber>,
    /// Those that have an incident, under its number.
    by_incident: BTreeSet<(u64, ConditionNumber)>,
    bytes: usize,
    worst: WorstIndex,
    pub(super) by_dependency: DependencyIndex,
}

impl PartialEq for ConditionTable {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries && self.bytes == other.bytes
    }
}

impl ConditionTable {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn get(&self, number: ConditionNumber) -> Option<&Entry> {
        work::step();
        self.entries.get(&number).map(|entry| &**entry)
    }

    /// The conditions numbered `first` and up, oldest first.
    pub(crate) fn starting_at(&self, first: ConditionNumber) -> impl Iterator<Item = &Arc<Entry>> {
        let numbers = self.in_order.range(first..).inspect(|_| work::step());
        numbers.filter_map(|number| self.entries.get(number))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.starting_at(ConditionNumber(0)).map(|entry| &**entry)
    }

    /// The conditions of an incident, oldest first.
    pub(crate) fn of_incident(&self, incident: u64) -> impl Iterator<Item = &Entry> {
        let keys = (incident, ConditionNumber(0))..=(incident, ConditionNumber(u64::MAX));
        self.by_incident.range(keys).filter_map(|&(_, number)| self.get(number))
    }

    /// The worst that stands at or above `scope`, or anywhere without one. An empty list stands for any.
    pub(crate) fn worst(
        &self,
        services: &[String],
        scope: Option<Scope<&str>>,
        environments: &[String],
    ) -> Option<&Entry> {
        self.get(self.worst.find(services, scope, environments)?)
    }

    pub(crate) fn progress_mut(&mut self, number: ConditionNumber) -> Option<&mut Progress> {
        work::step();
        self.entries
            .get_mut(&number)
            .map(|entry| &mut Arc::make_mut(entry).progress)
    }

    /// Keeps one copy of a condition that is the same in `other`, until either changes it.
    pub(crate) fn share(&mut self, number: ConditionNumber, other: &Self) {
        if let Some(own) = self.entries.get_mut(&number)
            && let Some(same) = other.entries.get(&number).filter(|entry| **entry == *own)
        {
            *own = Arc::clone(same);
        }
    }

    /// Adds a condition, or replaces its description.
    pub(crate) fn put(&mut self, description: Description) {
        let number = ConditionNumber(description.number);
        let progress = match self.remove(number) {
            Some(old) => old.progress,
            None => Progress {
                number: number.0,
                ..Progress::default()
            },
        };
        let entry = Arc::new(Entry { description, progress });
        self.bytes += entry::bytes(&entry.description);
        if entry.standing() {
            self.worst.insert(&entry.description);
            self.by_dependency.insert(&entry.description);
        }
        if entry.description.incident != 0 {
            self.by_incident.insert((entry.description.incident, number));
        }
        self.in_order.insert(number);
        self.entries.insert(number, entry);
    }

    pub(crate) fn remove(&mut self, number: ConditionNumber) -> Option<Entry> {
        work::step();
        let entry = Arc::unwrap_or_clone(self.entries.remove(&number)?);
        self.in_order.remove(&number);
        self.by_incident.remove(&(entry.description.incident, number));
        self.bytes -= entry::bytes(&entry.description);
        if entry.standing() {
            self.worst.remove(&entry.description);
            self.by_dependency.remove(&entry.description);
        }
        Some(entry)
    }

    pub(super) fn apply(&mut self, frame: &Frame) {
        for &number in &frame.ended {
            self.remove(ConditionNumber(number));
        }
        for description in &frame.descriptions {
            self.put(description.clone());
        }
        for progress in &frame.progress {
            if let Some(slot) = self.progress_mut(ConditionNumber(progress.number)) {
                slot.clone_from(progress);
            }
        }
    }

    pub(crate) fn write_all(&self, checkpoint: &mut Frame) {
        checkpoint.descriptions = self.all().map(|entry| entry.description.clone()).collect();
        checkpoint.progress = self.all().map(|entry| entry.progress.clone()).collect();
    }
}
