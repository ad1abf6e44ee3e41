//! Sends the feed to a URL as signed messages: in order, one at a time, each until it is accepted.

use std::{collections::BTreeSet, pin::pin, sync::Arc};

use bytes::Bytes;
use faultgate_core::feed::Filter;
use faultgate_proto::{
    Timestamp,
    v1::{Condition, Notice, NoticeKind, Snapshot, Update, subscribe_response::Event},
};
use futures_util::StreamExt;
use reqwest::header::HeaderMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tracing::warn;

use super::{
    outlet::Outlet,
    receiver::{Receiver, Refusal, Source, parse_url},
    signature::{HOW_TO_MAKE, Keys},
};
use crate::{clock::Clock, config::outputs, lanes::subscribe};

/// A message ends once it has this many bytes as protobuf. As JSON, that suits the usual limit of 100 kB.
const MESSAGE_BYTES: usize = 16 << 10;
/// As many ends that have only an id make a message of about that size.
const BARE_ENDS_MAX: usize = 500;

pub(super) struct Webhook {
    url: Source,
    secret: Source,
    receiver: Receiver,
    filter: Filter,
}

#[derive(Serialize)]
struct Body<'a> {
    r#type: &'a str,
    timestamp: Timestamp,
    lane: &'a str,
    data: &'a RawValue,
}

impl Webhook {
    pub(super) fn load(settings: &outputs::Webhook) -> Result<Self, String> {
        let url = Source::new("url", &settings.url, &settings.url_file);
        let secret = Source::new("secret", &settings.secret, &settings.secret_file);
        match url.read()?.as_str() {
            "" => return Err(format!("set url, url_file or {}", settings.variable("url"))),
            text => parse_url(text)?,
        };
        match secret.read()?.as_str() {
            "" => {
                return Err(format!(
                    "set secret_file or {}; {HOW_TO_MAKE}",
                    settings.variable("secret")
                ));
            }
            text => Keys::parse(text)?,
        };
        let token = Source::new("token", &settings.token, &settings.token_file);
        let mut filter = settings.filter().map_err(|cause| cause.to_string())?;
        (filter.event_bytes, filter.every_end) = (MESSAGE_BYTES, true);
        Ok(Self {
            url,
            secret,
            receiver: Receiver::new(token, &settings.ca_file, settings.timeout)?,
            filter,
        })
    }

    /// Returns only when the owner is stopping.
    pub(super) async fn run(self: Arc<Self>, mut outlet: Outlet) -> Option<()> {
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
            let (cursor, mut ended) = (&delivery.response.cursor, Vec::new());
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
                    let (lane, output) = (outlet.lane.name(), &outlet.progress.name);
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

    /// Sends the ends that a gap has swallowed, then the snapshot. Returns the ids of those ends.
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
        let (lane, output) = (outlet.lane.name(), &outlet.progress.name);
        let Some((id, body)) = to_raw_value(data).ok().and_then(|data| {
            // The same news at the same place has the same id, whichever replica sends it.
            let id = xxhash_rust::xxh3::xxh3_128([lane, output, cursor, kind, data.get()].join("\n").as_bytes());
            let body = Body {
                r#type: kind,
                timestamp: Timestamp::from_millis(outlet.lane.time()),
                lane,
                data: &data,
            };
            Some((format!("msg_{id:032x}"), Bytes::from(serde_json::to_vec(&body).ok()?)))
        }) else {
            warn!(
                lane,
                output, "skipped a message with a value from a newer release; upgrade this gateway"
            );
            return Some(());
        };
        while let Err(wait) = outlet.attempt(self.post(&id, body.clone())).await {
            outlet.finishing.run_until_cancelled(tokio::time::sleep(wait)).await?;
        }
        Some(())
    }

    async fn post(&self, id: &str, body: Bytes) -> Result<(), Refusal> {
        let seconds = Clock::system().now() / 1000;
        let signature = Keys::parse(&self.secret.read()?)?.sign(id, seconds, &body);
        let mut headers = HeaderMap::new();
        headers.insert("webhook-timestamp", seconds.into());
        for (name, value) in [("webhook-id", id), ("webhook-signature", &signature)] {
            headers.insert(
                name,
                value
                    .parse()
                    .map_err(|_| format!("cannot write {name}; please report this"))?,
            );
        }
        self.receiver.post(parse_url(&self.url.read()?)?, headers, body).await
    }
}
