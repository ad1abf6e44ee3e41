//! A table of rows that knows its size and what has changed in it.

use std::{collections::BTreeMap, ops::RangeBounds};

use faultgate_proto::journal::{
    ErrorRate, HistoryEntry, HistoryKey, Outage, PendingCount, PendingCountKey, SenderRow, Tracker, TrackerKey,
};

use crate::model::work;

pub(crate) trait Row: Clone {
    type Key: Clone + Ord + std::hash::Hash + std::fmt::Debug;
    fn key(&self) -> Self::Key;
    /// The memory that the row takes, with its share of maps and indexes.
    fn bytes(&self) -> usize;
}

#[derive(Clone, Debug)]
pub(crate) struct Table<R: Row> {
    /// Boxed, since nearly half of the places in a tree are empty, and each would be as large as a row.
    rows: BTreeMap<R::Key, Box<R>>,
    changed: foldhash::HashSet<R::Key>,
    bytes: usize,
}

impl<R: Row> Default for Table<R> {
    fn default() -> Self {
        Self {
            rows: BTreeMap::new(),
            changed: Default::default(),
            bytes: 0,
        }
    }
}

impl<R: Row + PartialEq> PartialEq for Table<R> {
    fn eq(&self, other: &Self) -> bool {
        self.rows == other.rows && self.bytes == other.bytes
    }
}

impl<R: Row> Table<R> {
    /// A table of those rows of this one that are `wanted`.
    pub(crate) fn filtered(&self, wanted: impl Fn(&R) -> bool) -> Self {
        let mut table = Self::default();
        for row in self.all().filter(|row| wanted(row)) {
            table.insert(row.clone());
        }
        table
    }

    pub(crate) fn get(&self, key: &R::Key) -> Option<&R> {
        work::step();
        self.rows.get(key).map(Box::as_ref)
    }

    pub(crate) fn range(&self, keys: impl RangeBounds<R::Key>) -> impl Iterator<Item = &R> {
        self.rows.range(keys).inspect(|_| work::step()).map(|(_, row)| &**row)
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn put(&mut self, row: R) {
        self.changed.insert(row.key());
        self.insert(row);
    }

    pub(crate) fn take(&mut self, key: &R::Key) -> Option<R> {
        let row = self.remove(key)?;
        self.changed.insert(key.clone());
        Some(row)
    }

    /// A row to change in place, in a way that leaves its key and its size alone.
    pub(crate) fn get_mut(&mut self, key: &R::Key) -> Option<&mut R> {
        work::step();
        let row = self.rows.get_mut(key)?;
        self.changed.insert(key.clone());
        Some(row)
    }

    /// Changes a row in a way that leaves its key alone.
    pub(crate) fn change(&mut self, key: &R::Key, change: impl FnOnce(&mut R)) {
        if let Some(mut row) = self.remove(key) {
            change(&mut row);
            self.put(row);
        }
    }

    /// Takes out all rows with these keys.
    pub(crate) fn take_range(&mut self, keys: impl RangeBounds<R::Key>) {
        for key in self.range(keys).map(Row::key).collect::<Vec<_>>() {
            self.take(&key);
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// If it is over `budget`, drops the rows of least worth, and an eighth more so that this is rare.
    /// Returns their keys.
    pub(crate) fn trim<W: Ord>(&mut self, budget: usize, worth: impl Fn(&R) -> W) -> Vec<R::Key> {
        let mut dropped = Vec::new();
        if self.bytes <= budget {
            return dropped;
        }
        let mut rows: Vec<_> = self.all().map(|row| (worth(row), row)).collect();
        // Rows of equal worth stay in the order of their keys.
        rows.sort_by(|(one, _), (other, _)| one.cmp(other));
        let mut bytes_left = self.bytes;
        for (_, row) in rows {
            if bytes_left <= budget / 8 * 7 {
                break;
            }
            bytes_left -= row.bytes();
            dropped.push(row.key());
        }
        for key in &dropped {
            self.take(key);
        }
        dropped
    }

    pub(crate) fn write_all(&self, checkpoint: &mut Vec<R>) {
        checkpoint.extend(self.all().cloned());
    }

    /// Adds to a frame the rows that were written and the keys that were dropped since the last call.
    pub(crate) fn write_changes(&mut self, written: &mut Vec<R>, dropped: &mut Vec<R::Key>) {
        let mut keys = Vec::from_iter(std::mem::take(&mut self.changed));
        keys.sort_unstable();
        for key in keys {
            match self.rows.get(&key) {
                Some(row) => written.push(R::clone(row)),
                None => dropped.push(key),
            }
        }
    }

    pub(super) fn apply(&mut self, written: &[R], dropped: &[R::Key]) {
        for key in dropped {
            self.remove(key);
        }
        for row in written {
            self.insert(row.clone());
        }
    }

    fn all(&self) -> impl Iterator<Item = &R> {
        self.rows.values().map(Box::as_ref)
    }

    fn insert(&mut self, row: R) {
        work::step();
        self.bytes += row.bytes();
        self.bytes -= self.rows.insert(row.key(), Box::new(row)).map_or(0, |old| old.bytes());
    }

    fn remove(&mut self, key: &R::Key) -> Option<R> {
        work::step();
        let old = self.rows.remove(key)?;
        self.bytes -= old.bytes();
        Some(*old)
    }
}

impl Table<HistoryEntry> {
    /// Those with the service and code of `key`.
    pub(crate) fn of_code(&self, key: &HistoryKey) -> impl Iterator<Item = &HistoryEntry> + use<'_> {
        let first = HistoryKey {
            fingerprint: String::new(),
            ..key.clone()
        };
        let next = HistoryKey {
            code: format!("{}\0", key.code),
            ..first.clone()
        };
        self.rows.range(first..next).map(|(_, row)| &**row)
    }
}

impl Row for PendingCount {
    type Key = PendingCountKey;

    fn key(&self) -> PendingCountKey {
        self.key.clone().unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        384 + self.scope.len()
            + self.key.as_ref().map_or(0, |key| {
                3 * (key.service.len() + key.code.len() + key.dependency.len() + key.environment.len())
            })
    }
}

impl Row for Tracker {
    type Key = TrackerKey;

    fn key(&self) -> TrackerKey {
        self.key.clone().unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        448 + self
            .key
            .as_ref()
            .map_or(0, |key| 3 * (key.service.len() + key.scope.len() + key.name.len()))
    }
}

impl Row for Outage {
    type Key = u64;

    fn key(&self) -> u64 {
        self.key
    }

    /// Fixed, so that a row can change in place. It allows for a scope of the usual length.
    fn bytes(&self) -> usize {
        320
    }
}

impl Row for ErrorRate {
    type Key = u64;

    fn key(&self) -> u64 {
        self.key
    }

    fn bytes(&self) -> usize {
        256
    }
}

impl Row for SenderRow {
    type Key = u64;

    fn key(&self) -> u64 {
        self.key
    }

    fn bytes(&self) -> usize {
        128 + size_of_val(self.runs.as_slice())
    }
}
