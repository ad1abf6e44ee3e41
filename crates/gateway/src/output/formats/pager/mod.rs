//! Tells people of incidents, through Slack or PagerDuty: when one gets loud, if it gets worse, and when it is over.
//!
//! `ledger` decides what is news, `slack` and `pagerduty` word it, and `target` sends it. This file does the waiting.

mod inert;
mod ledger;
mod mark;
mod pagerduty;
mod slack;
mod summary;
mod target;
#[cfg(test)]
mod tests;

use std::{future::pending, pin::pin, sync::Arc, time::Duration};

use faultgate_core::{feed::Filter, state::IncidentDetail};
use faultgate_proto::v1::{Incident, Loudness, SubscribeRequest, subscribe_response::Event};
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use self::{
    ledger::{Change, Ledger},
    target::Target,
};
use crate::{
    config::{Config, outputs},
    lanes::{Lane, subscribe},
    output::{
        error::{RequestError, SettingError},
        format::Format,
        outlet::Outlet,
    },
};

pub(super) struct Pager {
    target: Target,
    /// It takes every loudness, so that an incident stays in sight when it calms down.
    filter: Filter,
    min_loudness: Loudness,
    /// A filter's own view of an incident ends as soon as nothing in it stands, so its quiet is waited out here.
    end_wait: Duration,
    /// When the receiver may get its next request. All lanes share it, as they share the receiver's limit.
    free_at: Mutex<Instant>,
}

impl Format for Pager {
    fn run(self: Arc<Self>, outlet: Outlet) -> BoxFuture<'static, ()> {
        async move { self.follow_incidents(outlet).await }.boxed()
    }

    fn send_test<'a>(&'a self, lane: &'a str) -> BoxFuture<'a, Result<&'static str, RequestError>> {
        self.target.send_test(lane).boxed()
    }
}

impl Pager {
    pub(super) fn new(settings: &outputs::Webhook, config: &Config) -> Result<Self, SettingError> {
        let filter = settings.filter.of_incidents()?;
        let end_wait = if filter.sees_whole_incidents() {
            Duration::ZERO
        } else {
            Duration::from_millis(config.rules.incident_quiet.0)
        };
        Ok(Self {
            target: Target::new(settings, config.console_url())?,
            filter,
            end_wait,
            min_loudness: settings.filter.min_loudness(Loudness::Notify)?,
            free_at: Instant::now().into(),
        })
    }

    /// Returns only when the owner is stopping.
    async fn follow_incidents(&self, mut outlet: Outlet) {
        let lane = Arc::clone(&outlet.lane);
        let finishing = outlet.finishing.clone();
        let mut ledger = Ledger::new(
            self.target.kind(),
            self.min_loudness,
            self.end_wait,
            &outlet.position.told,
        );
        let mut events = pin!(subscribe(Arc::clone(&lane), self.filter.clone(), outlet.position.cursor).peekable());
        // How far the feed has been read into the ledger.
        let mut cursor = String::new();
        // Nothing is sent while the past is being read, since the rest of it may overtake the news.
        let mut caught_up = false;
        loop {
            let due = ledger.next_due().filter(|_| caught_up);
            let send_at = due.map(|due| due.max(*self.free_at.lock()));
            tokio::select! {
                biased;
                delivery = events.next() => {
                    let Some(delivery) = delivery else { return };
                    if let Some(event) = &delivery.response.event {
                        self.read(&lane, event, &mut ledger, &mut caught_up);
                    }
                    cursor.clone_from(&delivery.response.cursor);
                }
                Some(()) = wait_until(send_at) => tokio::select! {
                    () = self.send_next(&mut outlet, &mut ledger) => {}
                    // A read of the journal that was left half done would keep other subscribers from their turn.
                    never = events.as_mut().peek().then(|_| pending()) => never,
                },
                () = finishing.cancelled() => return,
            }
            if caught_up {
                record(&mut outlet, &mut ledger, &cursor);
            }
        }
    }

    fn read(&self, lane: &Lane, event: &Event, ledger: &mut Ledger, caught_up: &mut bool) {
        // Only an event at the head of the feed has a status, and the first one there always has.
        let is_at_head = match event {
            Event::Update(update) => {
                for incident in update.incidents.iter().flat_map(|notice| &notice.incident) {
                    ledger.note(incident);
                }
                update.status.is_some()
            }
            Event::Snapshot(chunk) => {
                *caught_up = false;
                chunk.last
            }
            Event::Heartbeat(_) | Event::Gap(_) => false,
        };
        if is_at_head && !*caught_up {
            ledger.reconcile(&self.open_incidents(lane), |id| self.find_even_if_filtered(lane, id));
            *caught_up = true;
        }
    }

    /// Makes one request, if no other lane has taken the turn.
    async fn send_next(&self, outlet: &mut Outlet, ledger: &mut Ledger) {
        let lane = Arc::clone(&outlet.lane);
        // The feed repeats an incident only now and then, and it may have spread since.
        for news in ledger.due(Instant::now()) {
            if news.change <= Change::Worse
                && let Some(incident) = find_incident(&lane, &self.filter, &news.summary.id)
            {
                ledger.refresh(&incident);
            }
        }
        let due = ledger.due(Instant::now());
        let Some((body, told)) = self.target.compose(&due, lane.name()) else {
            return;
        };
        for news in told.iter().filter(|news| news.change == Change::Loud) {
            // The next owner must know of a page that it may have to resolve.
            if let Some(mark) = ledger.mark_of(&news.summary.id) {
                outlet.stored(&mark).await;
            }
        }
        if !self.take_turn() {
            return;
        }
        for news in told {
            ledger.sending(news);
        }
        match outlet.attempt(self.target.post(body)).await {
            Ok(()) => {
                self.rest(Duration::ZERO);
                for news in told {
                    ledger.sent(news);
                }
            }
            Err(wait) => self.rest(wait),
        }
    }

    fn take_turn(&self) -> bool {
        let mut free_at = self.free_at.lock();
        let is_free = *free_at <= Instant::now();
        if is_free {
            *free_at = Instant::now() + self.target.pace();
        }
        is_free
    }

    /// Leaves the receiver alone for `wait`, and for no less than its limit asks.
    fn rest(&self, wait: Duration) {
        let mut free_at = self.free_at.lock();
        *free_at = (*free_at).max(Instant::now() + wait.max(self.target.pace()));
    }

    /// The receiver may have heard of the incident under another filter.
    fn find_even_if_filtered(&self, lane: &Lane, id: &str) -> Option<Incident> {
        let everything = Filter::new(&SubscribeRequest::default()).ok()?;
        find_incident(lane, &self.filter, id).or_else(|| find_incident(lane, &everything, id))
    }

    fn open_incidents(&self, lane: &Lane) -> Vec<Incident> {
        let mut incidents = Vec::new();
        for (event, _) in lane.hub.snapshot(&self.filter).into_iter().flatten() {
            if let Event::Snapshot(chunk) = event {
                incidents.extend(chunk.incidents);
            }
        }
        incidents
    }
}

/// What `filter` sees of an incident that the lane keeps, open or not.
fn find_incident(lane: &Lane, filter: &Filter, id: &str) -> Option<Incident> {
    lane.hub.read(|committed| {
        let number = committed.state.incident_number(id)?;
        filter.incident(&committed.state, number, IncidentDetail::Totals)
    })?
}

/// Schedules the news, and hands the output's position to the owner.
fn record(outlet: &mut Outlet, ledger: &mut Ledger, cursor: &str) {
    let now = Instant::now();
    let lost = ledger.schedule(now);
    if lost > 0 {
        let lane = outlet.lane.name();
        let output = &outlet.progress.name;
        warn!(
            lane,
            output, lost, "too much news is waiting, so the receiver will not hear of some ended incidents"
        );
    }
    // The cursor waits until all news is out, so that the next owner reads that news again.
    let all_is_told = ledger.all_is_told(now);
    outlet.set_position(if all_is_told { cursor } else { "" }, &ledger.marks());
}

/// `None` at once if there is no time to wait for.
async fn wait_until(time: Option<Instant>) -> Option<()> {
    sleep_until(time?).await;
    Some(())
}
