//! The feed of one frame, and the events that a subscriber gets of it.

use faultgate_proto::{
    journal::{FeedItem, feed_item::Item},
    v1::{Update, subscribe_response::Event},
};

use super::{cursor::Cursor, filter::Filter};
use crate::Millis;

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
        let before = |item| Cursor {
            next_item: Some(item),
            ..self.cursor
        };
        let mut update = Update::default();
        let mut bytes = 0;
        for (at, item) in self.items.iter().enumerate().skip(from) {
            let Some(item) = filter.select(item) else { continue };
            // A gap is an event of its own, so what came before it goes first.
            let gap_follows = bytes > 0 && matches!(item, Item::Gap(_));
            if bytes >= filter.event_bytes || gap_follows {
                return (Some(Event::Update(update)), before(at));
            }
            bytes += item.encoded_len();
            match item {
                Item::Notice(notice) => update.notices.push(*notice),
                Item::Suppressed(entry) => update.suppressed.push(entry),
                Item::Action(action) => update.actions.push(action),
                Item::Feedback(feedback) => update.feedback.push(feedback),
                Item::Incident(notice) => update.incidents.push(*notice),
                Item::Gap(gap) => return (Some(Event::Gap(gap)), before(at + 1)),
            }
        }
        ((bytes > 0).then_some(Event::Update(update)), self.cursor)
    }

    /// The service and scope that each item concerns, and whether subscribers of the scopes below may get it too.
    /// A gap concerns every service.
    pub fn places(&self) -> impl Iterator<Item = (Option<&str>, &str, bool)> {
        self.items.iter().filter_map(|item| match item.item.as_ref()? {
            Item::Notice(notice) => {
                let condition = notice.condition.as_ref()?;
                Some((Some(&*condition.service), &*condition.scope, condition.standing))
            }
            Item::Suppressed(entry) => Some((Some(&*entry.service), &*entry.scope, false)),
            Item::Action(action) => Some((Some(&*action.service), &*action.scope, false)),
            Item::Feedback(feedback) => Some((Some(&*feedback.service), &*feedback.scope, false)),
            Item::Gap(_) => Some((None, "", true)),
            Item::Incident(_) => None,
        })
    }
}
