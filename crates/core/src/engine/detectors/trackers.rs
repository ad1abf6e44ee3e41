//! What a detector remembers between records: rows that are kept in the journal until they are due.

use std::sync::Arc;

use faultgate_proto::journal::{Frame, Tracker, TrackerKey, TrackerKind};
use xxhash_rust::xxh3::xxh3_64_with_seed as xxh3;

use super::context::Context;
use crate::{
    Millis,
    engine::{
        lookup::{Filing, Finder, Holders, Labels, ScopePath, Shelf},
        timers::Timers,
    },
    model::names::Scope,
    state::{Row, Table},
};

/// A tenant with fewer trackers than this may use the reserve.
const MANY: usize = 16;

#[derive(Debug)]
pub(super) struct Trackers {
    kind: TrackerKind,
    table: Table<Tracker>,
    timers: Timers<Arc<TrackerKey>>,
    /// Their names, by service and scope.
    finder: Finder<Arc<str>>,
    holders: Holders,
    /// What a tracker can be found by, given its name.
    labels_of: fn(&str) -> Labels,
}

impl Trackers {
    /// Takes those of `stored` that are of `kind`.
    pub(super) fn new(kind: TrackerKind, stored: &Table<Tracker>, salt: u64, labels_of: fn(&str) -> Labels) -> Self {
        let table = stored.filtered(|tracker| tracker.key().kind() == kind);
        let rows: Vec<_> = table.range(..).map(|tracker| (tracker.key(), tracker.due)).collect();
        let mut trackers = Self {
            kind,
            table,
            timers: Timers::default(),
            finder: Finder::default(),
            holders: Holders::new(salt),
            labels_of,
        };
        for (key, due) in rows {
            trackers.add_to_indexes(&key);
            trackers.timers.set(key.into(), due);
        }
        trackers
    }

    pub(super) fn key(&self, service: &str, scope: Scope<&str>, name: &str) -> TrackerKey {
        TrackerKey {
            kind: self.kind.into(),
            service: service.into(),
            scope: scope.as_str().into(),
            name: name.into(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.table.bytes()
    }

    pub(super) fn get(&self, key: &TrackerKey) -> Option<&Tracker> {
        self.table.get(key)
    }

    /// A copy of the tracker with `key`, or a blank one, to be changed and kept.
    pub(super) fn get_or_blank(&self, key: TrackerKey) -> Tracker {
        self.get(&key).cloned().unwrap_or(Tracker {
            key: Some(key),
            ..Tracker::default()
        })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Tracker> {
        self.table.range(..)
    }

    /// Stores a tracker until it is due. Returns false if it is new and there is no room.
    pub(super) fn keep(&mut self, tracker: Tracker, context: &Context<'_>) -> bool {
        let key = tracker.key();
        let fits = self.get(&key).is_some() || self.has_room_for(&key, tracker.bytes(), context);
        if fits {
            self.put(tracker);
        }
        fits
    }

    /// Stores a tracker that takes the place of another, and so needs no room.
    pub(super) fn put(&mut self, tracker: Tracker) {
        let key = tracker.key();
        if self.get(&key).is_none() {
            self.add_to_indexes(&key);
        }
        self.timers.set(key.into(), tracker.due);
        self.table.put(tracker);
    }

    pub(super) fn forget(&mut self, key: &TrackerKey) -> Option<Tracker> {
        let tracker = self.table.take(key)?;
        self.timers.cancel(key);
        self.finder.remove(&self.filing(key), &key.name.as_str().into());
        self.holders.remove(&key.service, Scope::stored(&key.scope), item(key));
        Some(tracker)
    }

    /// Those of `service` at or below `scope` that have all of `labels`, in the order of their scopes.
    pub(super) fn find(&self, service: &str, scope: &ScopePath, labels: Labels) -> impl Iterator<Item = TrackerKey> {
        let found = self.finder.find(Shelf::new(service, ()), scope, labels);
        found.map(move |(scope, name)| self.key(service, scope.scope(), &name))
    }

    pub(super) fn forget_within(&mut self, service: &str, scope: &ScopePath, labels: Labels) -> Vec<Tracker> {
        let keys: Vec<_> = self.find(service, scope, labels).collect();
        keys.iter().filter_map(|key| self.forget(key)).collect()
    }

    /// Moves the tracker that is stored under `old_name`, if there is one, to `key`.
    pub(super) fn rename(&mut self, old_name: &str, key: &TrackerKey) {
        if old_name != key.name
            && let Some(old) = self.forget(&TrackerKey {
                name: old_name.into(),
                ..key.clone()
            })
        {
            self.put(Tracker {
                key: Some(key.clone()),
                ..old
            });
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.timers.next()
    }

    /// Forgets the first tracker that is due, and returns it.
    pub(super) fn pop_due(&mut self, now: Millis) -> Option<Tracker> {
        let key = self.timers.pop(now)?;
        self.forget(&key)
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.table.write_all(&mut checkpoint.trackers);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.table
            .write_changes(&mut frame.trackers, &mut frame.dropped_trackers);
    }

    fn has_room_for(&self, key: &TrackerKey, bytes: usize, context: &Context<'_>) -> bool {
        let room = match self.kind {
            TrackerKind::Beat | TrackerKind::Quota => context.room.requested,
            _ => context.room.incidental,
        };
        let scope = Scope::stored(&key.scope);
        let is_flooding = || {
            self.holders.held_by_tenant(&key.service, scope) >= MANY
                && self.holders.larger_scope(&key.service, scope, MANY).is_none()
        };
        bytes + context.room.reserve <= room || (bytes <= room && !is_flooding())
    }

    fn add_to_indexes(&mut self, key: &TrackerKey) {
        self.finder.add(&self.filing(key), &key.name.as_str().into());
        self.holders.add(&key.service, Scope::stored(&key.scope), item(key));
    }

    fn filing(&self, key: &TrackerKey) -> Filing {
        Filing {
            shelf: Shelf::new(&key.service, ()),
            scope: ScopePath::of(Scope::stored(&key.scope)),
            labels: (self.labels_of)(&key.name),
        }
    }
}

/// For trackers that are found by service and scope alone.
pub(super) fn unlabelled(_name: &str) -> Labels {
    Labels::default()
}

fn item(key: &TrackerKey) -> u64 {
    [&key.service, &key.scope, &key.name]
        .into_iter()
        .fold(0, |seed, part| xxh3(part.as_bytes(), seed))
}
