//! The committed state of a lane, its latest pages of feed, and who is waiting for more.
//!
//! Nothing is queued for a subscriber. It has a cursor and fetches pages at its own pace, so a slow
//! one costs little memory and delays nobody.
//!
//! Readers share the state, and only the lane's own task changes it. So that task may read for as long as it
//! likes, while any other keeps each look short: a frame that waits for it holds up the readers behind.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use faultgate_core::{
    feed::{Cursor, Filter, Page, Positions, Snapshots},
    journal::ownership::STALE_AFTER,
    model::scope,
    state::State,
};
use faultgate_proto::{
    journal::{FeedItem, Frame, Lease},
    v1::Status,
};
use parking_lot::{Mutex, RwLock};
use prost::Message;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use super::replay;

/// The pages kept in memory. A subscriber that is further behind reads from the journal.
const PAGES_BYTES_MAX: usize = if cfg!(test) { 32 << 10 } else { 4 << 20 };
/// What a decoded feed item takes beyond its text.
const ITEM_OVERHEAD: usize = 1536;
const PAGE_OVERHEAD: usize = 1024;
/// Where those sit who take several services, or all.
const ANY_SERVICE: &str = "*";

/// What a journal's frames add up to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Folded {
    pub state: State,
    /// The last frame.
    pub cursor: Cursor,
    /// The stream sequence of its last chunk.
    pub sequence: u64,
    pub lease: Lease,
    pub positions: Positions,
    /// When this replica last had a sign that the owner is alive.
    pub seen_at: Option<Instant>,
}

impl Folded {
    pub(super) fn apply(&mut self, cursor: Cursor, sequence: u64, frame: &Frame) {
        self.state.apply(frame);
        (self.cursor, self.sequence, self.lease) = (cursor, sequence, frame.lease.clone().unwrap_or_default());
        self.positions.apply(&std::mem::take(&mut self.lease.output_steps));
    }

    /// A release does not count against this: the next owner usually follows within moments.
    pub(crate) fn has_owner(&self) -> bool {
        self.seen_at.is_some_and(|at| at.elapsed() < STALE_AFTER)
    }
}

#[derive(Default)]
pub(crate) struct Hub {
    /// `None` until the journal has been read. Whoever needs both locks takes this one first.
    folded: RwLock<Option<Folded>>,
    inner: Mutex<Inner>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Inner {
    /// Consecutive, the last one being that of the hub's state. Each has its size.
    pages: VecDeque<(Arc<Page>, usize)>,
    page_bytes: usize,
    /// By their service and scope, so that a page wakes only those whom it may concern.
    watchers: BTreeMap<Seat, Watcher>,
    last_watcher: u64,
}

/// A subscriber's key in the hub.
pub(super) type Seat = (String, u64);

struct Watcher {
    wake: Arc<Notify>,
    /// It has seen all that concerns it. Its own cursor may be old, and stands for the newest.
    current: bool,
    /// The cursor before the first page that ended that.
    woken_at: Option<Cursor>,
}

/// What a subscriber should do next.
pub(super) enum Next {
    /// Send this page from this item on. If it is the newest with any items, the status comes with it.
    Page(Arc<Page>, usize, Option<Status>),
    /// Nothing. This is the status now.
    Wait(Status),
    /// Look in the journal: memory does not have the cursor's frame.
    Replay,
}

impl Hub {
    /// Looks at the state, unless the journal has not been read yet.
    pub(crate) fn read<T>(&self, look: impl FnOnce(&Folded) -> T) -> Option<T> {
        self.folded.read().as_ref().map(look)
    }

    /// Fires after every frame.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(crate) fn subscribers(&self) -> usize {
        self.inner.lock().watchers.len()
    }

    /// Replaces everything with what was read from the journal, whose last frame had `page`.
    pub(super) fn install(&self, folded: Folded, page: Page) {
        let bytes = page_bytes(&page.items);
        let mut current = self.folded.write();
        let mut inner = self.inner.lock();
        let old_state = current.replace(folded);
        let before = old_state.as_ref().map(|old| old.cursor);
        inner.watchers.values_mut().for_each(|watcher| watcher.wake(before));
        let old_pages = std::mem::take(&mut inner.pages);
        inner.page_bytes = 0;
        inner.keep(Arc::new(page), bytes);
        // Freeing a whole state takes long, so the locks go first.
        drop((inner, current));
        self.changed.send_replace(());
        drop((old_state, old_pages));
    }

    /// Folds in the next frame. `live` says that it was written just now.
    pub(super) fn apply(&self, cursor: Cursor, sequence: u64, mut frame: Frame, live: bool) {
        let Some((before, summary)) = self.read(|folded| (folded.cursor, folded.state.summary)) else {
            return;
        };
        let time = frame.summary.unwrap_or(summary).time;
        let page = Arc::new(Page {
            cursor,
            time,
            items: std::mem::take(&mut frame.feed),
        });
        let bytes = page_bytes(&page.items);
        let concerned = concerned(&page);

        let mut current = self.folded.write();
        let Some(folded) = &mut *current else { return };
        folded.apply(cursor, sequence, &frame);
        folded.seen_at = live.then(Instant::now).or(folded.seen_at);
        let mut inner = self.inner.lock();
        drop(current);
        inner.wake(concerned, Some(before));
        let old_pages = inner.keep(page, bytes);
        drop(inner);
        self.changed.send_replace(());
        drop(old_pages);
    }

    pub(super) fn note_owner_alive(&self) {
        if let Some(folded) = &mut *self.folded.write() {
            folded.seen_at = Some(Instant::now());
        }
        self.changed.send_replace(());
    }

    pub(super) fn join(&self, filter: &Filter) -> (Seat, Arc<Notify>) {
        let mut inner = self.inner.lock();
        inner.last_watcher += 1;
        let scope = filter.scope.as_deref().unwrap_or("");
        let place = match &filter.services[..] {
            _ if filter.every_end => place(ANY_SERVICE, ""),
            [service] => place(service, scope),
            _ => place(ANY_SERVICE, scope),
        };
        let seat = (place, inner.last_watcher);
        let wake = Arc::new(Notify::new());
        inner.watchers.insert(
            seat.clone(),
            Watcher {
                wake: Arc::clone(&wake),
                current: false,
                woken_at: None,
            },
        );
        (seat, wake)
    }

    pub(super) fn leave(&self, seat: &Seat) {
        self.inner.lock().watchers.remove(seat);
    }

    pub(crate) fn snapshot(&self, filter: &Filter) -> Option<Snapshots> {
        self.read(|folded| Snapshots::new(&folded.state, filter, folded.cursor, status(folded, filter)))
    }

    /// Moves `cursor` past what does not concern the subscriber, and says what comes then.
    pub(super) fn next(&self, seat: &Seat, filter: &Filter, cursor: &mut Cursor) -> Option<Next> {
        let folded = self.folded.read();
        let mut inner = self.inner.lock();
        let Inner { pages, watchers, .. } = &mut *inner;
        let (folded, watcher) = (folded.as_ref()?, watchers.get_mut(seat)?);
        *cursor = if watcher.current {
            folded.cursor
        } else {
            watcher.woken_at.take().unwrap_or(*cursor)
        };

        let at = cursor.frame.number.wrapping_sub(pages.front()?.0.cursor.frame.number) as usize;
        if pages.get(at).is_none_or(|(page, _)| !replay::has_place(page, *cursor)) {
            return Some(Next::Replay);
        }
        let unread = pages
            .range(at + usize::from(cursor.next_item.is_none())..)
            .map(|(page, _)| page);
        let mut unread = unread.filter(|page| !page.items.is_empty());
        let Some(page) = unread.next() else {
            (*cursor, watcher.current) = (folded.cursor, true);
            return Some(Next::Wait(status(folded, filter)));
        };
        let from = cursor
            .next_item
            .filter(|_| page.cursor.frame == cursor.frame)
            .unwrap_or(0);
        Some(Next::Page(
            Arc::clone(page),
            from,
            unread.next().is_none().then(|| status(folded, filter)),
        ))
    }
}

impl Inner {
    fn wake(&mut self, concerned: Concerned, before: Option<Cursor>) {
        let Concerned::Places(places) = concerned else {
            return self.watchers.values_mut().for_each(|watcher| watcher.wake(before));
        };
        for (prefix, below) in places {
            let from = self.watchers.range_mut((prefix.clone(), 0)..);
            let reached = from.take_while(|((own, _), _)| {
                if below {
                    own.starts_with(&prefix)
                } else {
                    *own == prefix
                }
            });
            reached.for_each(|(_, watcher)| watcher.wake(before));
        }
    }

    /// Returns the pages that made way, to be freed once the lock is released.
    fn keep(&mut self, page: Arc<Page>, bytes: usize) -> Vec<Arc<Page>> {
        self.pages.push_back((page, bytes));
        self.page_bytes += bytes;
        let mut old_pages = Vec::new();
        // The page before the newest stays too, since a subscriber that keeps up has its cursor there.
        while self.page_bytes > PAGES_BYTES_MAX
            && self.pages.len() > 2
            && let Some((page, bytes)) = self.pages.pop_front()
        {
            self.page_bytes -= bytes;
            old_pages.push(page);
        }
        old_pages
    }
}

/// The subscribers that a page may concern.
enum Concerned {
    Everyone,
    /// Those at each of these places and, where it says so, those below it.
    Places(Vec<(String, bool)>),
}

fn concerned(page: &Page) -> Concerned {
    let mut ranges = BTreeSet::new();
    for (service, scope, below) in page.places() {
        let Some(service) = service else {
            return Concerned::Everyone;
        };
        for service in [service, ANY_SERVICE] {
            ranges.extend(scope::at_and_above(scope).map(|scope| (service, scope, false)));
            ranges.extend(below.then_some((service, scope, true)));
        }
    }
    Concerned::Places(
        ranges
            .into_iter()
            .map(|(service, scope, below)| (place(service, scope), below))
            .collect(),
    )
}

fn page_bytes(items: &[FeedItem]) -> usize {
    PAGE_OVERHEAD
        + items
            .iter()
            .map(|item| ITEM_OVERHEAD + item.encoded_len())
            .sum::<usize>()
}

impl Watcher {
    fn wake(&mut self, before: Option<Cursor>) {
        if std::mem::take(&mut self.current) {
            self.woken_at = before;
        }
        self.wake.notify_one();
    }
}

/// It starts with the place of each scope above.
fn place(service: &str, scope: &str) -> String {
    format!("{service} {}", scope::as_prefix(scope))
}

fn status(folded: &Folded, filter: &Filter) -> Status {
    filter.status(&folded.state)
}
