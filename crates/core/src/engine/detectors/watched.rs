//! Rows that a detector changes with every failure, and so finds by a hash and changes in place.

use crate::{
    Millis,
    engine::timers::Timers,
    state::{Row, Table},
};

#[derive(Debug)]
pub(super) struct Watched<R: Row> {
    pub table: Table<R>,
    /// No later than each row's next deadline. One that fires early is set again.
    pub timers: Timers<u64>,
}

impl<R: Row<Key = u64>> Watched<R> {
    pub(super) fn new(table: Table<R>, due: impl Fn(&R) -> Millis) -> Self {
        let mut timers = Timers::default();
        for row in table.range(..) {
            timers.set(row.key(), due(row));
        }
        Self { table, timers }
    }

    /// Adds a row. If the rows have more than `budget` bytes, those of least `worth` make way first.
    pub(super) fn add<Worth: Ord>(&mut self, row: R, due: Millis, budget: usize, worth: impl Fn(&R) -> Worth) {
        for dropped in self.table.trim(budget.saturating_sub(row.bytes()), worth) {
            self.timers.cancel(&dropped);
        }
        self.timers.set(row.key(), due);
        self.table.put(row);
    }

    pub(super) fn forget(&mut self, key: u64) -> Option<R> {
        self.timers.cancel(&key);
        self.table.take(&key)
    }
}

/// The key of a row. It is in the journal, so it must never change.
pub(super) fn key_of(parts: [&str; 4], salt: u64) -> u64 {
    parts.into_iter().fold(salt, |hash, part| {
        xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), hash)
    })
}
