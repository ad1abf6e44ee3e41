//! Keeps one Alertmanager's alerts equal to the conditions that stand.
//!
//! Only the latest word on an alert matters, so news gathers by labels, and an outage ends in no flood.

use std::{collections::BTreeMap, future::pending, pin::pin, sync::Arc, time::Duration};

use faultgate_core::feed::Filter;
use faultgate_proto::v1::{Condition, NoticeKind, subscribe_response::Event};
use futures_util::{FutureExt, StreamExt};
use reqwest::{Url, header::HeaderMap};
use tokio::time::{Instant, sleep_until};

use super::{
    alert::{self, Alert, Labels},
    outlet::Outlet,
    receiver::{Receiver, Refusal, Source, parse_url},
};
use crate::{
    config::outputs,
    lanes::{Lane, subscribe},
};

/// An alert outlives this many refreshes, so that a spell without an owner does not resolve it.
const LIFETIME_REFRESHES: u32 = 10;
/// News gathers for this long.
const GATHER: Duration = Duration::from_millis(50);
const REQUEST_ALERTS_MAX: usize = 64;
/// With this many alerts unsent, the feed is read no further. A refresh may add what stands.
const UNSENT_MAX: usize = 10_000;

/// One member of a cluster. Members do not pass alerts on, so each is an output of its own.
pub(super) struct Alertmanager {
    urls: Source,
    /// Its place among the URLs.
    member: usize,
    receiver: Receiver,
    filter: Filter,
    labels: Labels,
    refresh: Duration,
}

type Alerts = BTreeMap<Labels, Alert>;

impl Alertmanager {
    /// Every member, or none if no URL is set.
    pub(super) fn load(settings: &outputs::Alertmanager) -> Result<Vec<Self>, String> {
        let urls = Source::new("url", &settings.url, &settings.url_file);
        let members = endpoints(&urls.read()?)?.len();
        if members == 0 {
            return Ok(Vec::new());
        }
        let token = Source::new("token", &settings.token, &settings.token_file);
        let receiver = Receiver::new(token, &settings.ca_file, settings.timeout)?;
        let (filter, labels, refresh) = (
            settings.filter().map_err(|cause| cause.to_string())?,
            settings.labels().map_err(|cause| cause.to_string())?,
            Duration::from_millis(settings.refresh.0),
        );
        let member = |member| {
            let (urls, receiver, filter, labels) = (urls.clone(), receiver.clone(), filter.clone(), labels.clone());
            Self {
                urls,
                member,
                receiver,
                filter,
                labels,
                refresh,
            }
        };
        Ok((0..members).map(member).collect())
    }

    /// Returns only when the owner is stopping.
    pub(super) async fn run(self: Arc<Self>, mut outlet: Outlet) -> Option<()> {
        let (lane, finishing) = (Arc::clone(&outlet.lane), outlet.finishing.clone());
        let mut events = pin!(subscribe(Arc::clone(&lane), self.filter.clone(), outlet.position.cursor).peekable());
        // The resolutions since the last refresh go out once more with it: an Alertmanager whose clock is behind
        // takes one for an alert that ends soon, and keeps the later end that it has.
        let (mut unsent, mut resolved, mut cursor) = (Alerts::new(), Alerts::new(), String::new());
        let (mut send_at, mut refresh_at, mut failing) = (Instant::now() + GATHER, Instant::now(), false);
        loop {
            let last = tokio::select! {
                biased;
                () = sleep_until(send_at) => false,
                delivery = events.next(), if unsent.len() < UNSENT_MAX => {
                    let response = &delivery?.response;
                    unsent.extend(news(response.event.as_ref()?).map(|condition| self.alert(&lane, condition)));
                    if !response.cursor.is_empty() {
                        cursor.clone_from(&response.cursor);
                    }
                    if !failing {
                        send_at = send_at.min(Instant::now() + GATHER);
                    }
                    continue;
                }
                () = finishing.cancelled() => true,
            };

            let refreshing = refresh_at <= Instant::now();
            if refreshing {
                // What still fires is about to be added again. The rest would pile up during an outage.
                unsent.retain(|_, alert| alert.is_resolved());
                resolved.append(&mut unsent);
                unsent = std::mem::take(&mut resolved);
                unsent.extend(self.standing(&lane));
                refresh_at = Instant::now() + self.refresh;
            }
            let sent = tokio::select! {
                // A refresh of nothing is sent too, so that a wrong URL shows before there is an alert to send.
                sent = self.send(&mut outlet, &mut unsent, refreshing || failing) => sent,
                // A read of the journal that was left half done would keep other subscribers from their turn.
                never = events.as_mut().peek().then(|_| pending()) => never,
            };
            match sent {
                Ok(ends) => {
                    outlet.delivered(&std::mem::take(&mut cursor), Vec::new());
                    let room = if refreshing {
                        0
                    } else {
                        UNSENT_MAX.saturating_sub(resolved.len())
                    };
                    resolved.extend(ends.into_iter().take(room));
                    if std::mem::take(&mut failing) {
                        // It may have restarted, and keeps alerts only in memory.
                        refresh_at = Instant::now();
                    }
                    send_at = refresh_at.max(Instant::now() + GATHER);
                }
                Err(wait) => (send_at, failing) = (Instant::now() + wait, true),
            }
            if last {
                return None;
            }
        }
    }

    fn alert(&self, lane: &Lane, condition: &Condition) -> (Labels, Alert) {
        (
            alert::labels(lane.name(), condition, &self.labels),
            Alert::of(condition),
        )
    }

    fn standing(&self, lane: &Lane) -> Alerts {
        let mut alerts = Alerts::new();
        for (event, _) in lane.hub.snapshot(&self.filter).into_iter().flatten() {
            alerts.extend(news(&event).map(|condition| self.alert(lane, condition)));
        }
        alerts
    }

    /// Takes out of `unsent` what it could send. Returns the resolutions among all, or the wait before the next try.
    async fn send(&self, outlet: &mut Outlet, unsent: &mut Alerts, mut even_none: bool) -> Result<Alerts, Duration> {
        let mut ends = Alerts::new();
        while std::mem::take(&mut even_none) || !unsent.is_empty() {
            let expiry = outlet.lane.time() + (self.refresh * LIFETIME_REFRESHES).as_millis() as u64;
            let batch = unsent
                .iter()
                .take(REQUEST_ALERTS_MAX)
                .map(|(labels, alert)| alert.postable(labels, expiry));
            let body = serde_json::to_vec(&batch.collect::<Vec<_>>());
            outlet.attempt(self.post(body)).await?;
            let sent = std::iter::from_fn(|| unsent.pop_first()).take(REQUEST_ALERTS_MAX);
            ends.extend(sent.filter(|(_, alert)| alert.is_resolved()));
        }
        Ok(ends)
    }

    async fn post(&self, body: serde_json::Result<Vec<u8>>) -> Result<(), Refusal> {
        let body = body.map_err(|error| format!("cannot write an alert: {error}; please report this"))?;
        let url = endpoints(&self.urls.read()?)?.into_iter().nth(self.member);
        let url = url.ok_or_else(|| "url_file no longer lists it; restart the gateway".to_owned())?;
        self.receiver.post(url, HeaderMap::new(), body.into()).await
    }
}

/// The conditions in an event that Alertmanager should hear of now. Repeats can wait for the refresh.
fn news(event: &Event) -> impl Iterator<Item = &Condition> {
    let (conditions, notices) = match event {
        Event::Snapshot(snapshot) => (&snapshot.conditions[..], &[][..]),
        Event::Update(update) => (&[][..], &update.notices[..]),
        Event::Heartbeat(_) | Event::Gap(_) => Default::default(),
    };
    let noticed = notices.iter().filter(|notice| notice.kind() != NoticeKind::Repeated);
    conditions
        .iter()
        .chain(noticed.flat_map(|notice| &notice.condition))
        .filter(|condition| condition.standing)
}

/// Where alerts go, for base URLs that are separated by commas or line breaks.
pub(super) fn endpoints(urls: &str) -> Result<Vec<Url>, String> {
    const PATH: &str = "/api/v2/alerts";
    let endpoint = |text| {
        let mut url = parse_url(text)?;
        let path = format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH));
        url.set_path(&path);
        Ok(url)
    };
    urls.split([',', '\n'])
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(endpoint)
        .collect()
}
