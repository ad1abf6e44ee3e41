//! Pages that were read from the journal for subscribers that are behind, and are not sent yet.
//!
//! The lane holds them, so that any number of slow subscribers take bounded memory. When it has too many,
//! the subscriber that has waited longest loses its pages and must read them again.

use std::collections::VecDeque;

use faultgate_core::feed::Page;
use parking_lot::Mutex;

use super::hub::SubscriberId;

pub(super) struct Unsent {
    /// Oldest first.
    kept: Mutex<VecDeque<(SubscriberId, VecDeque<Page>)>>,
    subscribers_max: usize,
}

impl Unsent {
    pub(super) fn new(subscribers_max: usize) -> Self {
        Self {
            kept: Mutex::default(),
            subscribers_max,
        }
    }

    pub(super) fn keep(&self, subscriber: SubscriberId, pages: VecDeque<Page>) {
        let mut kept = self.kept.lock();
        kept.push_back((subscriber, pages));
        if kept.len() > self.subscribers_max {
            kept.pop_front();
        }
    }

    pub(super) fn take(&self, subscriber: SubscriberId) -> VecDeque<Page> {
        let mut kept = self.kept.lock();
        let index = kept.iter().position(|(id, _)| *id == subscriber);
        match index.and_then(|index| kept.remove(index)) {
            Some((_, pages)) => pages,
            None => VecDeque::new(),
        }
    }
}
