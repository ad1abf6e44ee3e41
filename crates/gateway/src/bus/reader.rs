//! Reads a stream in order through a throwaway consumer.
//!
//! The client library's ordered consumer is not used: it forgets its start position when it is
//! recreated before the first delivery, and hides a stream that has gone.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use async_nats::{
    Client, HeaderMap,
    jetstream::{
        self, ErrorCode,
        consumer::{AckPolicy, DeliverPolicy, pull},
        stream::ConsumerErrorKind,
    },
};
use bytes::Bytes;
use faultgate_core::journal::{FIRST_FORMAT, FORMAT};
use futures_util::{FutureExt, Stream, StreamExt, future::BoxFuture};
use tokio::time::{Sleep, sleep, timeout};
use tracing::debug;

use super::{
    connection::{Connection, REQUEST_TIMEOUT},
    log::{BusError, Reader, Stored},
    numbered_headers,
};

/// What one pull asks for. Half as much again may be in memory.
const PULL_MESSAGES: usize = 2048;
const PULL_BYTES_MIN: usize = 1 << 20;
/// Room for a message's subjects beside the largest payload. One that exceeds the pull is never delivered.
const ENVELOPE_BYTES: usize = 128 << 10;
/// nats-server 2.9 silently drops a pull that expires just as a message comes, and only missed heartbeats show it.
/// A pull this long is used up first, unless messages are too rare to meet that moment.
const PULL_EXPIRES: Duration = Duration::from_secs(3600);
/// A reader that is owed messages and gets none for this long gives up.
const STALL: Duration = Duration::from_secs(2);
/// A consumer's description is this and the newest journal format that its replica knows. Every release reads it.
const DESCRIPTION: &str = "faultgate journal format ";

const NO_CONSUMER_LEFT: &str =
    "it has no consumer to spare; raise max_consumers, of the account or the stream, to two for each gateway";

struct Consumer {
    messages: pull::Stream,
    delivered: u64,
    pending: u64,
    /// Completes when the connection drops or returns.
    outage: BoxFuture<'static, ()>,
    /// Runs while messages are owed and none is ready.
    stall: Option<Pin<Box<Sleep>>>,
    client: Client,
    delete_subject: String,
}

/// What is read of a stream.
#[derive(Clone, Copy)]
pub(super) enum Selection<'a> {
    /// Whole messages, of one subject or of all.
    Messages(Option<&'a str>),
    /// The first message, without its payload.
    FirstHeaders,
}

pub(super) async fn open(
    connection: &Connection,
    api_prefix: &str,
    stream: &str,
    selection: Selection<'_>,
    from: u64,
) -> Result<Reader, BusError> {
    let (subject, mut batch) = match selection {
        Selection::Messages(subject) => (subject, PULL_MESSAGES),
        Selection::FirstHeaders => (None, 1),
    };
    connection.connected().await?;
    let client = connection.client.clone();
    let mut outage = connection.outage();
    let config = pull::Config {
        description: Some(format!("{DESCRIPTION}{FORMAT}")),
        deliver_policy: DeliverPolicy::ByStartSequence {
            start_sequence: from.max(1),
        },
        filter_subject: subject.unwrap_or_default().into(),
        headers_only: matches!(selection, Selection::FirstHeaders),
        ack_policy: AckPolicy::None,
        memory_storage: true,
        num_replicas: 1,
        inactive_threshold: Duration::from_secs(15),
        ..pull::Config::default()
    };
    let failed = |error: &dyn std::fmt::Display| BusError::Unavailable(format!("cannot read stream {stream}: {error}"));
    let context = jetstream::with_prefix(client.clone(), api_prefix);
    let created = timeout(REQUEST_TIMEOUT, context.create_consumer_on_stream(config, stream)).await;
    let consumer = created
        .map_err(|_| connection.unanswered("a request to read"))?
        .map_err(|error| match error.kind() {
            ConsumerErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::MAXIMUM_CONSUMERS_LIMIT => {
                failed(&NO_CONSUMER_LEFT)
            }
            _ => failed(&error),
        })?;
    // The server's `max_request_batch` shows here, and a larger pull would be refused.
    if let Ok(allowed @ 1..) = usize::try_from(consumer.cached_info().config.max_batch) {
        batch = batch.min(allowed);
    }
    let pulls = consumer
        .stream()
        .max_messages_per_batch(batch)
        .max_bytes_per_batch(PULL_BYTES_MIN.max(client.server_info().max_payload) + ENVELOPE_BYTES)
        .heartbeat(Duration::from_secs(2))
        .expires(PULL_EXPIRES);
    let pulling = timeout(REQUEST_TIMEOUT, pulls.messages()).await;
    let messages = pulling
        .map_err(|_| connection.unanswered("a pull"))?
        .map_err(|error| failed(&error))?;

    let pending = consumer.cached_info().num_pending;
    let name = &consumer.cached_info().name;
    let delete_subject = format!("{api_prefix}.CONSUMER.DELETE.{stream}.{name}");
    let consumer = Consumer {
        messages,
        delivered: 0,
        pending,
        outage: async move { _ = outage.changed().await }.boxed(),
        stall: None,
        client,
        delete_subject,
    };
    Ok(Reader {
        pending,
        messages: consumer.fuse().boxed(),
    })
}

/// Polled by hand, since a future for each message would be built and moved about for every record of a storm.
impl Stream for Consumer {
    type Item = Stored;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Stored>> {
        if let Poll::Ready(delivery) = self.messages.poll_next_unpin(context) {
            self.stall = None;
            let message =
                delivery.and_then(|delivery| delivery.inspect_err(|error| debug!(%error, "a reader ended")).ok());
            return Poll::Ready(message.and_then(|message| self.accept(message)));
        }
        if self.outage.poll_unpin(context).is_ready() || self.has_stalled(context) {
            return Poll::Ready(None);
        }
        Poll::Pending
    }
}

impl Consumer {
    fn has_stalled(&mut self, context: &mut Context<'_>) -> bool {
        if self.pending == 0 {
            return false;
        }
        let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(STALL)));
        stall.poll_unpin(context).is_ready()
    }

    /// `None` if the reader must end, because this is not the next message.
    fn accept(&mut self, message: jetstream::Message) -> Option<Stored> {
        let info = message.info().ok()?;
        // Without acks, what is lost in flight is not sent again; only this count shows it.
        self.delivered += 1;
        if info.consumer_sequence != self.delivered {
            return None;
        }
        self.pending = info.pending;
        let sequence = info.stream_sequence;
        let nanos = info.published.unix_timestamp_nanos() as u64;
        let async_nats::Message {
            subject,
            payload,
            headers,
            ..
        } = message.message;
        Some(Stored {
            sequence,
            nanos,
            subject,
            numbered: numbered_headers::read(headers.as_ref()),
            content_type: content_type(headers),
            payload,
            pending: self.pending,
        })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // If this is lost, the server drops the consumer once it has been idle.
        let _ = self
            .client
            .request(std::mem::take(&mut self.delete_subject), Bytes::new())
            .now_or_never();
    }
}

/// The journal format of the replica whose consumer has this config. `None` if the consumer is no replica's.
pub(super) fn format_of(config: &serde_json::Value) -> Option<u32> {
    // Replicas never make durable consumers.
    if config["durable_name"].is_string() {
        return None;
    }
    match config["description"].as_str() {
        Some(description) => description.strip_prefix(DESCRIPTION)?.parse().ok(),
        None => Some(FIRST_FORMAT),
    }
}

pub(super) fn content_type(headers: Option<HeaderMap>) -> Option<String> {
    let headers = headers?;
    let (_, values) = headers
        .iter()
        .find(|(name, _)| AsRef::<str>::as_ref(name).eq_ignore_ascii_case("content-type"))?;
    Some(values.first()?.as_str().into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_consumer_shows_the_format_of_its_replica() {
        assert_eq!(format_of(&json!({ "name": "x" })), Some(1));
        assert_eq!(
            format_of(&json!({ "description": "faultgate journal format 3" })),
            Some(3)
        );
        assert_eq!(format_of(&json!({ "durable_name": "backup" })), None);
        assert_eq!(format_of(&json!({ "description": "somebody's viewer" })), None);
    }
}
