//! Batching: turns what has gathered into notices and suppressed entries.

use std::{mem::take, sync::Arc};

use faultgate_proto::{
    journal::{Audience, FeedItem, Head, Held, HeldKey, Nature, Progress, feed_item::Item},
    v1::{EndReason, Notice, NoticeKind, Suppressed},
};

use super::{Engine, Local, index::Key, lifecycle, sample, timers::Timer};
use crate::{
    Millis, scope,
    state::{Entry, Row, timestamp},
    tally::Counter,
};

/// A key has at most one suppressed entry in this time.
const SUPPRESSED_WINDOW: Millis = 1000;
/// A block's `reset_at` must move by this much to be news, since a wait read from text drifts.
const RESET_DRIFT: Millis = 60_000;

/// Whether subscribers should be told of a condition's new `reset_at`.
pub(super) fn reset_moved(entry: &Entry) -> bool {
    let [told, latest] = [entry.head.timing, entry.progress.timing].map(|timing| timing.unwrap_or_default().reset_at);
    told.abs_diff(latest) > RESET_DRIFT
}

impl Engine {
    /// Makes sure that a batch closes within `window`. Its deadline never slides.
    pub(super) fn open_batch(&mut self, window: Millis) {
        let due = self.now() + window;
        if self.batch_due.is_none_or(|open| due < open) {
            if let Some(open) = self.batch_due.replace(due) {
                self.timers.cancel(open, Timer::Batch);
            }
            self.timers.set(due, Timer::Batch);
        }
    }

    pub(super) fn close_batch(&mut self) {
        for number in take(&mut self.queue) {
            self.announce(number);
        }
        self.make_room();
        if let Some(open) = self.batch_due.take() {
            self.timers.cancel(open, Timer::Batch);
            self.draft.due = true;
        }
    }

    /// Tells every held count now, for an owner that is about to stop.
    pub fn flush(&mut self) {
        let holding = self.state.entries(0).filter(|entry| entry.progress.held > 0).map(|entry| entry.head.number);
        for number in holding.collect::<Vec<_>>() {
            self.enqueue(number, NoticeKind::Repeated);
        }
        self.close_batch();
        for held in self.state.held.range(..).cloned().collect::<Vec<_>>() {
            self.timers.cancel(held.due, Timer::Held(held.key().into()));
            self.flush_held(&held.key());
        }
    }

    /// Gives a condition a notice when the batch closes. An opening beats a change, and that a repeat.
    pub(super) fn enqueue(&mut self, number: u64, kind: NoticeKind) {
        let queued = &mut self.locals.entry(number).or_default().queued;
        match *queued {
            None => self.queue.push(number),
            Some(NoticeKind::Repeated) => {}
            Some(_) => return,
        }
        *queued = Some(kind);
        self.open_batch(self.policy.rules.batch_window.0);
    }

    /// Ends a condition now. The limit does not apply: a lost end would leave it showing for good.
    pub(super) fn end(&mut self, number: u64, reason: EndReason) {
        if self.locals.get(&number).is_some_and(|local| local.queued == Some(NoticeKind::Opened)) {
            self.announce(number);
        }
        let Some(mut notice) = self.take_notice(number, NoticeKind::Ended) else { return };
        self.tally_failures(number);
        self.drop_operations(number, reason);
        let Some(entry) = self.state.remove(number) else { return };
        self.index.remove(&entry.head);
        self.draft.heads.insert(number);
        if let Some(armed) = self.locals.remove(&number).and_then(|local| local.armed) {
            self.timers.cancel(armed, Timer::Condition(number));
        }
        self.note_ending(&entry.head, reason);
        if let Some(condition) = &mut notice.condition {
            (condition.ended_at, condition.end_reason) = (timestamp(self.now()), reason.into());
        }
        self.deliver(&entry.head, notice, entry.head.announced);
    }

    fn announce(&mut self, number: u64) {
        let Some(mut kind) = self.locals.get_mut(&number).and_then(|local| local.queued.take()) else { return };
        let Some(entry) = self.state.get(number) else { return };
        let head = entry.head.clone();
        if kind == NoticeKind::Repeated && head.nature() == Nature::Block && reset_moved(entry) {
            kind = NoticeKind::Changed;
        }

        let mut to_all = head.announced || kind == NoticeKind::Changed;
        if kind == NoticeKind::Repeated {
            let checked = self.limiter.check(&Key::of(&head), &self.policy.limits, self.state.summary.time);
            to_all = checked.is_ok();
            if let Err(flood) = checked
                && !(head.nature() == Nature::Passing && self.limiter.check_own_scope())
            {
                let (count, _) = self.take_held(number);
                self.take_latest(number);
                return self.suppress(&flood, count, false);
            }
        }
        let Some(notice) = self.take_notice(number, kind) else { return };
        if to_all && !head.announced {
            self.change_head(number, |head| head.announced = true);
            self.push(Item::Notice(notice.clone().into()), Audience::OwnScope);
            self.push(Item::Notice(Notice { kind: NoticeKind::Opened.into(), ..notice }.into()), Audience::Others);
        } else {
            self.deliver(&head, notice, to_all);
        }
    }

    /// Sends a notice to everyone, or only to its own scope while the others get its count.
    fn deliver(&mut self, head: &Head, notice: Notice, to_all: bool) {
        if !to_all && notice.count > 0 {
            self.suppress(&Key::of(head), notice.count, true);
        }
        self.push(Item::Notice(notice.into()), if to_all { Audience::Unspecified } else { Audience::OwnScope });
    }

    /// Brings a condition's head up to date, and puts what has gathered into a notice.
    fn take_notice(&mut self, number: u64, kind: NoticeKind) -> Option<Notice> {
        let (latest, correlation_ids) = self.take_latest(number);
        let entry = self.state.get(number)?;
        let (timing, last_seen, policy) = (entry.progress.timing, entry.progress.last_seen, Arc::clone(&self.policy));
        if !latest.is_empty() || entry.head.timing != timing {
            let room = if entry.head.nature() == Nature::Block { self.room_for_blocks() } else { usize::MAX };
            self.change_head(number, |head| {
                head.timing = timing;
                if !latest.is_empty() {
                    sample::replace(&policy, head, &latest, room);
                }
            });
        }
        let (count, since) = self.take_held(number);
        Some(Notice {
            kind: kind.into(),
            count,
            condition: Some(self.state.view(self.state.get(number)?)),
            first_seen: timestamp(since),
            last_seen: timestamp(if count > 0 { last_seen } else { 0 }),
            correlation_ids: correlation_ids.iter().map(|id| policy.triage.sanitize_text(id, 256)).collect(),
        })
    }

    /// Moves the held failures into the total and into history. Returns their count, and when the first came.
    fn take_held(&mut self, number: u64) -> (u64, Millis) {
        let now = self.now();
        let Some((progress, _)) = self.touch(number) else { return (0, 0) };
        let (count, since, last_seen) = (take(&mut progress.held), take(&mut progress.held_since), progress.last_seen);
        (progress.total, progress.noticed_at) = (progress.total + count, now);
        self.remember(number, count, since, last_seen);
        (count, since)
    }

    fn take_latest(&mut self, number: u64) -> (Vec<u8>, Vec<String>) {
        let Some(local) = self.locals.get_mut(&number) else { return Default::default() };
        self.latest_bytes -= local.latest.capacity();
        (take(&mut local.latest), take(&mut local.correlation_ids))
    }

    /// Holds `count` failures for the next suppressed entry. `told` says that their own scope got a notice.
    pub(super) fn suppress(&mut self, key: &Key<'_>, count: u64, told: bool) {
        let held_key = HeldKey {
            service: key.service.into(),
            category: key.category.into(),
            code: key.code.into(),
            tier: key.tier.into(),
            loudness: lifecycle::loudness(key.nature, key.silent).into(),
        };
        let mut held = self.state.held.get(&held_key).cloned().unwrap_or_else(|| {
            let due = self.state.summary.time + SUPPRESSED_WINDOW;
            self.timers.set(due, Timer::Held(held_key.clone().into()));
            Held { key: Some(held_key), scope: key.scope.into(), due, ..Held::default() }
        });
        if !scope::contains(&held.scope, key.scope) {
            held.scope.truncate(scope::shared(&held.scope, key.scope).len());
            held.told = 0;
        }
        held.count += count;
        if told && held.scope == key.scope {
            held.told += count;
        }
        self.state.held.put(held);
    }

    pub(super) fn flush_held(&mut self, key: &HeldKey) {
        let Some(Held { count, scope, told, .. }) = self.state.held.take(key) else { return };
        let HeldKey { service, category, code, tier, loudness } = key.clone();
        self.totals().suppressed += count;
        let counter = Counter::Suppressed { service: service.clone(), category: key.category(), code: code.clone() };
        self.draft.tally.add(counter, count as f64);
        let item = Item::Suppressed(Suppressed { service, category, code, count, tier, loudness, scope });
        self.draft.feed.push(FeedItem { item: Some(item), told, ..FeedItem::default() });
        self.open_batch(self.policy.rules.batch_window.0);
    }

    pub(super) fn tell(&mut self, item: Item) {
        self.push(item, Audience::Unspecified);
    }

    fn push(&mut self, item: Item, audience: Audience) {
        if let Item::Notice(notice) = &item
            && audience != Audience::OwnScope
        {
            self.draft.tally.add(Counter::Notices { kind: notice.kind() }, 1.0);
        }
        self.draft.feed.push(FeedItem { item: Some(item), audience: audience.into(), told: 0 });
        self.open_batch(self.policy.rules.batch_window.0);
    }

    /// A condition's progress, marked for the next frame.
    pub(super) fn touch(&mut self, number: u64) -> Option<(&mut Progress, &mut Local)> {
        let progress = self.state.progress_mut(number)?;
        let local = self.locals.entry(number).or_default();
        if !std::mem::replace(&mut local.touched, true) {
            self.draft.progress.push(number);
        }
        Some((progress, local))
    }

    pub(super) fn change_head(&mut self, number: u64, change: impl FnOnce(&mut Head)) {
        let Some(mut head) = self.state.get(number).map(|entry| entry.head.clone()) else { return };
        self.index.remove(&head);
        change(&mut head);
        self.index.add(&head);
        self.state.put(head);
        self.draft.heads.insert(number);
    }
}
