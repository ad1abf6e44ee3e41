//! One subscriber's way through the feed: a snapshot or a resume, then pages as they come.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use faultgate_core::feed::{self, Cursor, Filter, Page, Snapshots};
use faultgate_proto::v1::{Gap, GapReason, Status, SubscribeResponse, Trouble, Update, subscribe_response::Event};
use futures_util::{Stream, stream};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep_until},
};

use super::{
    Lane, RETRY,
    hub::{Next, Seat},
    replay,
};

const HEARTBEAT_EVERY: Duration = Duration::from_secs(5);

struct Subscription {
    lane: Arc<Lane>,
    filter: Filter,
    seat: Seat,
    wake: Arc<Notify>,
    troubles: watch::Receiver<Vec<Trouble>>,
    /// `None` until a snapshot has been sent.
    cursor: Option<Cursor>,
    snapshot: Option<Snapshots>,
    /// Pages read from the journal, the cursor's own first.
    replayed: VecDeque<Page>,
    /// As last sent.
    status: Option<Status>,
    heartbeat_at: Instant,
    /// The last heartbeat said stale because the journal had not been read.
    told_unread: bool,
}

/// The events for `filter` after `cursor`. The stream ends when the lane has stopped and all is sent.
pub(crate) fn subscribe(
    lane: Arc<Lane>,
    filter: Filter,
    cursor: Option<Cursor>,
) -> impl Stream<Item = SubscribeResponse> {
    let (seat, wake) = lane.hub.join(&filter);
    lane.metrics.subscribers(lane.hub.subscribers());
    let mut troubles = lane.health.changes();
    if !troubles.borrow().is_empty() {
        troubles.mark_changed();
    }
    let heartbeat_at = Instant::now() + HEARTBEAT_EVERY;
    let (snapshot, replayed, status, told_unread) = Default::default();
    let start = Subscription {
        lane,
        filter,
        seat,
        wake,
        troubles,
        cursor,
        snapshot,
        replayed,
        status,
        heartbeat_at,
        told_unread,
    };
    stream::unfold(start, |mut subscription| async {
        let (event, cursor) = subscription.next().await?;
        subscription.heartbeat_at = Instant::now() + HEARTBEAT_EVERY;
        let lane_time = subscription.lane.hub.read(|folded| folded.state.summary.time).unwrap_or(0);
        Some((feed::response(event, cursor, lane_time.max(subscription.lane.replica.clock.now())), subscription))
    })
}

impl Subscription {
    async fn next(&mut self) -> Option<(Event, Option<Cursor>)> {
        loop {
            let stopped = self.lane.stopped.is_cancelled();
            if self.cursor.is_none() && self.snapshot.is_none() {
                self.snapshot = self.lane.hub.snapshot(&self.filter);
            }
            if let Some((event, cursor)) = self.snapshot.as_mut().and_then(Iterator::next) {
                if let (Event::Snapshot(last), Some(_)) = (&event, cursor) {
                    (self.cursor, self.snapshot, self.status) = (cursor, None, last.status.clone());
                }
                return Some((event, cursor));
            }
            if self.troubles.has_changed().unwrap_or(false) || (self.told_unread && self.journal_is_read()) {
                return Some(self.heartbeat());
            }

            let mut wake_at = self.heartbeat_at;
            match self.next_in_feed() {
                Ok(event) => return Some((event, self.cursor)),
                Err(Idle::Current) => {}
                Err(Idle::Behind(cursor)) => match replay::pages(&self.lane, cursor).await {
                    Ok(Err(reason)) => return Some((self.reset(reason), None)),
                    Ok(Ok(pages)) if pages.len() > usize::from(cursor.next_item.is_none()) => {
                        self.replayed = pages.into();
                        continue;
                    }
                    // The cursor is ahead of this replica, or the journal cannot be read just now.
                    _ => wake_at = wake_at.min(Instant::now() + RETRY),
                },
            }
            if stopped {
                return None;
            }
            if self.heartbeat_at <= Instant::now() {
                return Some(self.heartbeat());
            }
            tokio::select! {
                biased;
                () = self.wake.notified() => {}
                () = self.lane.stopped.cancelled() => {}
                () = sleep_until(wake_at) => {}
                Ok(()) = self.troubles.changed() => return Some(self.heartbeat()),
            }
        }
    }

    /// The next event that is at hand, moving the cursor past it.
    fn next_in_feed(&mut self) -> Result<Event, Idle> {
        let cursor = self.cursor.as_mut().ok_or(Idle::Current)?;
        while let Some(page) = self.replayed.front() {
            let from = if page.cursor.frame == cursor.frame { cursor.next_item.unwrap_or(usize::MAX) } else { 0 };
            let event;
            (event, *cursor) = page.next_event(&self.filter, from);
            match event {
                Some(event) => return Ok(event),
                None => drop(self.replayed.pop_front()),
            }
        }
        loop {
            let (event, status, more) =
                match self.lane.hub.next(&self.seat, &self.filter, cursor).ok_or(Idle::Current)? {
                    Next::Replay => return Err(Idle::Behind(*cursor)),
                    Next::Wait(status) => (None, Some(status), false),
                    Next::Page(page, from, status) => {
                        let event;
                        (event, *cursor) = page.next_event(&self.filter, from);
                        (event, status.filter(|_| cursor.next_item.is_none()), true)
                    }
                };
            let status = status.filter(|status| self.status.as_ref() != Some(status));
            let update = match event {
                Some(Event::Update(update)) => update,
                Some(gap) => return Ok(gap),
                None if status.is_some() => Update::default(),
                None if more => continue,
                None => return Err(Idle::Current),
            };
            self.status = status.clone().or(self.status.take());
            return Ok(Event::Update(Update { status, ..update }));
        }
    }

    fn heartbeat(&mut self) -> (Event, Option<Cursor>) {
        self.troubles.mark_unchanged();
        let mut report = self.lane.health.report();
        self.told_unread = !self.journal_is_read();
        report.stale |= self.told_unread;
        (Event::Heartbeat(report), self.cursor)
    }

    fn journal_is_read(&self) -> bool {
        self.lane.hub.read(|_| ()).is_some()
    }

    fn reset(&mut self, reason: GapReason) -> Event {
        self.lane.metrics.reset(reason);
        self.cursor = None;
        let cause = match reason {
            GapReason::CursorExpired => "the journal no longer reaches back to the cursor",
            _ => "the cursor is from a journal that was since recreated or rolled back",
        };
        Event::Gap(Gap {
            reason: reason.into(),
            lost_messages: 0,
            message: format!("{cause}; a fresh snapshot follows"),
        })
    }
}

/// Why no event is at hand.
enum Idle {
    Current,
    /// Memory does not have the frame of this cursor.
    Behind(Cursor),
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.lane.hub.leave(&self.seat);
        self.lane.metrics.subscribers(self.lane.hub.subscribers());
    }
}
