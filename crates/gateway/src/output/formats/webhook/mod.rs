//! Sends the feed to a URL as signed messages: in order, one at a time, each until it is accepted.
//!
//! Nothing is queued, since the webhook reads the journal. A message keeps its id and data on every try and from
//! every replica. After a crash the next owner repeats what was delivered since the last frame.
//!
//! A receiver gets the end of every condition that it heard of, even if the filter has changed since, and no end of
//! one that was kept from it. An end can be missed only if the owner crashes before its next frame and its successor
//! cannot repeat the opening, because it has another filter or the journal is gone.

mod message;
mod signature;

use std::{collections::BTreeSet, pin::pin, sync::Arc};

use faultgate_core::feed::Filter;
use faultgate_proto::{
    Timestamp,
    v1::{Condition, Notice, NoticeKind, Snapshot, Update, subscribe_response::Event},
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use reqwest::header::HeaderMap;
use serde::Serialize;
use tracing::warn;

use self::{
    message::{Message, Origin},
    signature::Keys,
};
use crate::{
    clock::Clock,
    config::outputs,
    lanes::subscribe,
    output::{
        error::{RequestError, SettingError},
        format::{Format, TEST_TEXT},
        outlet::Outlet,
        receiver::{Receiver, parse_url},
        source::Source,
    },
};

/// A message ends once it has this many bytes as protobuf. As JSON, that suits the usual limit of 100 kB.
const MESSAGE_BYTES: usize = 16 << 10;
/// This many ends, with only an id each, make a message of about that size.
const BARE_ENDS_MAX: usize = 500;

pub(super) struct Webhook {
    url: Source,
    secret: Source,
    receiver: Receiver,
    filter: Filter,
}

impl Format for Webhook {
    fn run(self: Arc<Self>, outlet: Outlet) -> BoxFuture<'static, ()> {
        async move {
            self.send_feed(outlet).await;
        }
        .boxed()
    }

    fn send_test<'a>(&'a self, lane: &'a str) -> BoxFuture<'a, Result<&'static str, RequestError>> {
        async move {
            let time = Timestamp::from_millis(Clock::system().now());
            // The time stands in for a cursor, so that no test is dropped as a repeat of another.
            let origin = Origin {
                lane,
                output: "test",
                cursor: &time.to_string(),
                time,
            };
            let message = Message::new(&origin, "test", &serde_json::json!({"message": TEST_TEXT})).ok();
            self.post(message.as_ref()).await?;
            Ok("it took a test message")
        }
        .boxed()
    }
}

impl Webhook {
    pub(super) fn new(settings: &outputs::Webhook) -> Result<Self, SettingError> {
        let url = Source::new("url", &settings.url, &settings.url_file);
        let secret = Source::new("secret", &settings.secret, &settings.secret_file);
        match url.read()?.as_str() {
            "" => {
                return Err(SettingError::NoUrl {
                    variable: settings.variable("url"),
                });
            }
            text => parse_url(text)?,
        };
        match secret.read()?.as_str() {
            "" => {
                return Err(SettingError::NoSecret {
                    variable: settings.variable("secret"),
                });
            }
            text => Keys::parse(text)?,
        };
        let token = Source::new("token", &settings.token, &settings.token_file);
        let mut filter = settings.filter()?;
        filter.event_bytes = MESSAGE_BYTES;
        filter.every_end = true;
        Ok(Self {
            url,
            secret,
            receiver: Receiver::new(token, &settings.ca_file, settings.timeout)?,
            filter,
        })
    }

    /// Like the other methods here, it returns `None` when the owner is stopping.
    async fn send_feed(&self, mut outlet: Outlet) -> Option<()> {
        let mut events = pin!(subscribe(
            Arc::clone(&outlet.lane),
            self.filter.clone(),
            outlet.position.cursor
        ));
        let mut chunks = Vec::new();
        loop {
            let delivery = tokio::select! {
                biased;
                delivery = events.next() => delivery?,
                () = outlet.finishing.cancelled() => return None,
            };
            let cursor = &delivery.response.cursor;
            let mut ended = Vec::new();
            match delivery.response.event.clone()? {
                Event::Heartbeat(_) => {}
                Event::Update(mut update) => {
                    let step = outlet.position.cut(&mut update);
                    // Before it is sent: a receiver may act on a request whose answer never arrives.
                    outlet.telling(step.told);
                    if update != Update::default() {
                        self.send(&mut outlet, "update", cursor, &update).await?;
                    }
                    ended = step.ended;
                }
                Event::Gap(gap) if cursor.is_empty() => {
                    let lane = outlet.lane.name();
                    let output = &outlet.progress.name;
                    warn!(lane, output, "the receiver misses part of the feed: {}", gap.message);
                    let lost = outlet.position.cursor.unwrap_or_default().to_string();
                    self.send(&mut outlet, "gap", &lost, &gap).await?;
                }
                Event::Gap(gap) => self.send(&mut outlet, "gap", cursor, &gap).await?,
                Event::Snapshot(chunk) => {
                    chunks.push(Snapshot { status: None, ..chunk });
                    if !cursor.is_empty() {
                        ended = self
                            .send_snapshot(&mut outlet, cursor, std::mem::take(&mut chunks))
                            .await?;
                    }
                }
            }
            outlet.delivered(cursor, ended);
        }
    }

    /// Sends the ends that were lost in a gap, then the snapshot. Returns the ids of those ends.
    async fn send_snapshot(&self, outlet: &mut Outlet, cursor: &str, chunks: Vec<Snapshot>) -> Option<Vec<String>> {
        let conditions = chunks.iter().flat_map(|chunk| &chunk.conditions);
        let standing: BTreeSet<_> = conditions.map(|condition| condition.id.clone()).collect();
        let told = &outlet.position.told;
        let gone: Vec<_> = outlet.lane.hub.read(|committed| {
            told.difference(&standing)
                .filter(|id| committed.state.find(id).is_none())
                .cloned()
                .collect()
        })?;
        let new: Vec<_> = standing.difference(told).cloned().collect();
        if let Some(any) = new.first().cloned() {
            // The next owner could not replay this snapshot, so it must find out from the journal who was in it.
            outlet.telling(new);
            outlet.stored(&any).await;
        } else if told.is_empty() {
            // There is nothing in it to lose, and what follows is then safe even if the receiver starts late.
            outlet.delivered(cursor, Vec::new());
        }

        for ids in gone.chunks(BARE_ENDS_MAX) {
            let end = |id: &String| Notice {
                kind: NoticeKind::Ended.into(),
                condition: Some(Condition {
                    id: id.clone(),
                    ..Condition::default()
                }),
                ..Notice::default()
            };
            let update = Update {
                notices: ids.iter().map(end).collect(),
                ..Update::default()
            };
            self.send(outlet, "update", cursor, &update).await?;
        }
        for chunk in chunks {
            self.send(outlet, "snapshot", cursor, &chunk).await?;
        }
        Some(gone)
    }

    /// Tries until the receiver has the message, or the owner is stopping.
    async fn send(&self, outlet: &mut Outlet, kind: &str, cursor: &str, data: &impl Serialize) -> Option<()> {
        let origin = Origin {
            lane: outlet.lane.name(),
            output: &outlet.progress.name,
            cursor,
            time: Timestamp::from_millis(outlet.lane.time()),
        };
        let message = Message::new(&origin, kind, data).ok();
        while let Err(wait) = outlet.attempt(self.post(message.as_ref())).await {
            outlet.finishing.run_until_cancelled(tokio::time::sleep(wait)).await?;
        }
        Some(())
    }

    /// Every message has a JSON form. Should a bug break that, the output shows as failing and skips nothing.
    async fn post(&self, message: Option<&Message>) -> Result<(), RequestError> {
        let Message { id, body } = message.ok_or(RequestError::Unwritable("a message"))?;
        let seconds = Clock::system().now() / 1000;
        let signature = Keys::parse(&self.secret.read()?)?.sign(id, seconds, body);
        let mut headers = HeaderMap::new();
        headers.insert("webhook-timestamp", seconds.into());
        for (name, value) in [("webhook-id", id), ("webhook-signature", &signature)] {
            headers.insert(name, value.parse().map_err(|_| RequestError::Unwritable(name))?);
        }
        let url = parse_url(&self.url.read()?)?;
        self.receiver.post(url, headers, body.clone()).await
    }
}
