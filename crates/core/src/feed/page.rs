//! The feed of one frame, and the events that a subscriber gets of it.

use faultgate_proto::{
    journal::{FeedItem, feed_item::Item},
    v1::{Update, subscribe_response::Event},
};

use super::{cursor::Cursor, filter::Filter, incidents::Touched};
use crate::{Millis, state::State};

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
    ///
    /// It lacks the incidents of a filter that [needs the state](Filter::needs_state_for_incidents) for them.
    pub fn next_event(&self, filter: &Filter, from: usize) -> (Option<Event>, Cursor) {
        self.next_event_with(filter, from, None)
    }

    /// The same, with those incidents as they are in `state`. That must include this page, and may be newer.
    pub fn next_event_with(&self, filter: &Filter, from: usize, state: Option<&State>) -> (Option<Event>, Cursor) {
        let before = |item| Cursor {
            next_item: Some(item),
            ..self.cursor
        };
        let state = state.filter(|_| filter.needs_state_for_incidents());
        let mut touched = Touched::default();
        let finish = |mut update: Update, touched: &mut Touched<'_>| {
            if let Some(state) = state {
                update.incidents.extend(touched.take_notices(filter, state));
            }
            (update != Update::default()).then_some(Event::Update(update))
        };
        let mut update = Update::default();
        let mut bytes = 0;
        for (at, feed_item) in self.items.iter().enumerate().skip(from) {
            let item = filter.select(feed_item);
            if item.is_some() && bytes >= filter.event_bytes {
                return (finish(update, &mut touched), before(at));
            }
            if state.is_some() {
                touched.note(filter, feed_item);
            }
            let Some(item) = item else { continue };
            bytes += item.encoded_len();
            match item {
                Item::Notice(notice) => update.notices.push(*notice),
                Item::Suppressed(entry) => update.suppressed.push(entry),
                Item::Action(action) => update.actions.push(action),
                Item::Feedback(feedback) => update.feedback.push(feedback),
                Item::Incident(notice) => update.incidents.push(*notice),
                // A gap is an event of its own, so what came before it goes first.
                Item::Gap(gap) => {
                    return match finish(update, &mut touched) {
                        Some(earlier) => (Some(earlier), before(at)),
                        None => (Some(Event::Gap(gap)), before(at + 1)),
                    };
                }
            }
        }
        (finish(update, &mut touched), self.cursor)
    }

    /// The service and scope that each item concerns, and whether subscribers of the scopes below may get it too.
    /// A gap concerns every service. A whole incident is left out, since it is only for those who take every place.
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
