//! What one subscriber sees of a lane: a snapshot, then the part of each frame that passes its filter.

pub mod access;
mod cursor;
mod filter;
mod position;

use std::sync::Arc;

pub use cursor::{Cursor, InvalidCursor};
use faultgate_proto::{
    journal::{FeedItem, feed_item::Item},
    v1::{Snapshot, Status, Update, subscribe_response::Event},
};
pub use filter::{Filter, InvalidFilter};
pub use position::{Position, Positions};
use prost::Message;

use crate::{
    Millis,
    state::{Entry, State},
};

/// The feed of one frame.
#[derive(Debug, Default)]
pub struct Page {
    /// The place just after it.
    pub cursor: Cursor,
    /// The lane's time when it was written.
    pub time: Millis,
    /// What it tells.
    pub items: Vec<FeedItem>,
}

impl Page {
    /// The next event for `filter` from item `from` on, if any, and the place after it.
    pub fn next_event(&self, filter: &Filter, from: usize) -> (Option<Event>, Cursor) {
        let selected = self
            .items
            .iter()
            .enumerate()
            .skip(from)
            .filter_map(|(at, item)| Some((at, filter.select(item)?)));
        let before = |item| Cursor {
            next_item: Some(item),
            ..self.cursor
        };
        let (mut update, mut bytes) = (Update::default(), 0);
        for (at, item) in selected {
            if bytes >= filter.event_bytes || (bytes > 0 && matches!(item, Item::Gap(_))) {
                return (Some(Event::Update(update)), before(at));
            }
            bytes += item.encoded_len();
            match item {
                Item::Notice(notice) => update.notices.push(*notice),
                Item::Suppressed(entry) => update.suppressed.push(entry),
                Item::Action(action) => update.actions.push(action),
                Item::Feedback(feedback) => update.feedback.push(feedback),
                Item::Gap(gap) => return (Some(Event::Gap(gap)), before(at + 1)),
            }
        }
        ((bytes > 0).then_some(Event::Update(update)), self.cursor)
    }

    /// The service and scope that each item concerns, and whether it weighs on the scopes below.
    /// A gap concerns every service.
    pub fn places(&self) -> impl Iterator<Item = (Option<&str>, &str, bool)> {
        self.items.iter().filter_map(|item| match item.item.as_ref()? {
            Item::Notice(notice) => notice
                .condition
                .as_ref()
                .map(|it| (Some(&*it.service), &*it.scope, it.standing)),
            Item::Suppressed(entry) => Some((Some(&*entry.service), &*entry.scope, false)),
            Item::Action(action) => Some((Some(&*action.service), &*action.scope, false)),
            Item::Feedback(feedback) => Some((Some(&*feedback.service), &*feedback.scope, false)),
            Item::Gap(_) => Some((None, "", true)),
        })
    }
}

/// The standing conditions at one place in the feed, to be sent in chunks.
#[derive(Debug)]
pub struct Snapshots {
    entries: std::vec::IntoIter<Arc<Entry>>,
    salt: u64,
    event_bytes: usize,
    last: Option<(Cursor, Status)>,
}

impl Snapshots {
    /// What `filter` takes of `state`, which is that at `cursor`.
    pub fn new(state: &State, filter: &Filter, cursor: Cursor, status: Status) -> Self {
        // Boxed, so that a slow subscriber holds no spare capacity.
        let entries: Box<[_]> = state
            .shared_entries()
            .filter(|entry| entry.standing() && filter.takes(entry))
            .cloned()
            .collect();
        Self {
            entries: entries.into_iter(),
            salt: state.summary.salt,
            event_bytes: filter.event_bytes,
            last: Some((cursor, status)),
        }
    }
}

impl Iterator for Snapshots {
    type Item = (Event, Option<Cursor>);

    fn next(&mut self) -> Option<Self::Item> {
        let (mut snapshot, mut bytes) = (Snapshot::default(), 0);
        for entry in self.entries.by_ref() {
            let condition = entry.view(self.salt);
            bytes += condition.encoded_len();
            snapshot.conditions.push(condition);
            if bytes >= self.event_bytes {
                return Some((Event::Snapshot(snapshot), None));
            }
        }
        let (cursor, status) = self.last.take()?;
        Some((
            Event::Snapshot(Snapshot {
                last: true,
                status: Some(status),
                ..snapshot
            }),
            Some(cursor),
        ))
    }
}
