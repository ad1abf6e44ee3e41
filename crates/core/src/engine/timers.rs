//! What is due when. Each part of the engine keeps its own, and the engine fires the earliest.

use std::{borrow::Borrow, collections::BTreeSet, hash::Hash};

use crate::{Millis, model::work};

/// At most one deadline for each key.
#[derive(Debug)]
pub(super) struct Timers<Key> {
    in_order: BTreeSet<(Millis, Key)>,
    by_key: foldhash::HashMap<Key, Millis>,
}

impl<Key> Default for Timers<Key> {
    fn default() -> Self {
        Self {
            in_order: BTreeSet::new(),
            by_key: Default::default(),
        }
    }
}

impl<Key: Clone + Ord + Hash> Timers<Key> {
    pub(super) fn next(&self) -> Option<Millis> {
        self.in_order.first().map(|&(due, _)| due)
    }

    pub(super) fn set(&mut self, key: Key, due: Millis) {
        self.cancel(&key);
        self.by_key.insert(key.clone(), due);
        self.in_order.insert((due, key));
    }

    /// Leaves an earlier deadline as it is. For keys that are postponed too often to move each time,
    /// and that are set again when they fire early.
    pub(super) fn set_no_later_than(&mut self, key: Key, due: Millis) {
        if self.by_key.get(&key).is_none_or(|&set_for| due < set_for) {
            self.set(key, due);
        }
    }

    pub(super) fn cancel<Borrowed: Hash + Eq>(&mut self, key: &Borrowed)
    where
        Key: Borrow<Borrowed>,
    {
        work::step();
        if let Some((key, due)) = self.by_key.remove_entry(key) {
            self.in_order.remove(&(due, key));
        }
    }

    /// Takes the key that is due first, if it is due by `now`.
    pub(super) fn pop(&mut self, now: Millis) -> Option<Key> {
        if self.next()? > now {
            return None;
        }
        let (_, key) = self.in_order.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_one_deadline_and_fires_once() {
        let mut timers = Timers::default();
        timers.set("moved", 10);
        timers.set("moved", 30);
        timers.set_no_later_than("kept", 20);
        timers.set_no_later_than("kept", 40);
        timers.set("cancelled", 5);
        timers.cancel(&"cancelled");
        assert_eq!((timers.next(), timers.pop(19)), (Some(20), None));
        assert_eq!(
            [timers.pop(99), timers.pop(99), timers.pop(99)],
            [Some("kept"), Some("moved"), None]
        );
    }
}
