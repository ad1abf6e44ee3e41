//! Reads the body of a Sentry request, and gives an envelope that is within the limit.

use std::io::{self, BufRead, BufReader, Read};

use axum::{
    body::{Body, BodyDataStream},
    http::HeaderMap,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::{Buf, Bytes};
use faultgate_core::{ingest::sentry, model::units::Size};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tonic::Status;

use crate::api::{
    refusal::header,
    sdk::{body, unpacking},
};

/// How much is read before the token is checked, since a tunnel sends that in the body.
const START_BYTES: usize = 256 << 10;
/// The longest first line in which a DSN is looked for.
const FIRST_LINE_BYTES_MAX: u64 = 64 << 10;

/// A body whose start has arrived. For most that is all.
pub(super) struct Upload {
    encoding: Option<String>,
    start: Bytes,
    rest: futures_util::stream::Fuse<BodyDataStream>,
}

impl Upload {
    pub(super) async fn begin(headers: &HeaderMap, body: Body) -> Result<Self, Status> {
        let mut rest = body.into_data_stream().fuse();
        let mut start = Vec::new();
        while start.len() < START_BYTES
            && let Some(chunk) = rest.next().await
        {
            start.extend_from_slice(&chunk.map_err(broke_off)?);
        }
        Ok(Self {
            encoding: header(headers, "content-encoding").map(String::from),
            start: start.into(),
            rest,
        })
    }

    pub(super) fn dsn(&self) -> Option<String> {
        let mut line = Vec::new();
        let read = unpacking::with_plain(&self.start[..], self.encoding.as_deref(), |plain| {
            BufReader::new(plain.take(FIRST_LINE_BYTES_MAX)).read_until(b'\n', &mut line)
        });
        read.ok().and_then(|_| sentry::dsn(&line))
    }

    /// The envelope without its attachments, which are never held in memory.
    pub(super) async fn envelope(mut self, limit: Size) -> Result<Vec<u8>, Status> {
        let (sender, receiver) = mpsc::channel(1);
        let packed = BufReader::new(Arriving {
            chunk: self.start,
            later: receiver,
        });
        let bytes_max = limit.0.try_into().unwrap_or(usize::MAX);
        let trimmed = tokio::task::spawn_blocking(move || {
            unpacking::with_plain(packed, self.encoding.as_deref(), |plain| {
                sentry::trim(BufReader::new(plain), bytes_max)
            })
        });
        while let Some(chunk) = self.rest.next().await {
            if sender.send(chunk.map_err(broke_off)?).await.is_err() {
                break;
            }
        }
        drop(sender);
        let envelope = trimmed.await.map_err(|error| Status::internal(error.to_string()))??;
        if envelope.len() > bytes_max {
            return Err(body::too_large(limit));
        }
        Ok(envelope)
    }

    /// The envelope for the lone event that `/store/` takes.
    pub(super) async fn stored_event(self, limit: Size) -> Result<Vec<u8>, Status> {
        let whole = futures_util::stream::iter([Ok(self.start)]).chain(self.rest);
        let packed = body::read(Body::from_stream(whole), limit).await?;
        let mut event = body::unpack(packed, self.encoding.as_deref(), limit)?;
        // Raven's SDKs send zlib in Base64, or one of the two, and no header says so.
        if let Ok(decoded) = BASE64_STANDARD.decode(without_whitespace(&event)) {
            event = decoded.into();
        }
        if !event.trim_ascii_start().starts_with(b"{") {
            event = body::unpack(event, Some("deflate"), limit).map_err(|status| match status.code() {
                tonic::Code::InvalidArgument => Status::invalid_argument("the event is neither JSON nor packed JSON"),
                _ => status,
            })?;
        }
        Ok(sentry::wrap(&event))
    }
}

fn without_whitespace(text: &[u8]) -> Vec<u8> {
    text.iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect()
}

fn broke_off(error: axum::Error) -> Status {
    Status::invalid_argument(format!("the body broke off: {error}"))
}

/// A body for a thread that may block. It ends when the sender is dropped, as at the request's deadline.
struct Arriving {
    chunk: Bytes,
    later: mpsc::Receiver<Bytes>,
}

impl Read for Arriving {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty()
            && let Some(chunk) = self.later.blocking_recv()
        {
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(bytes)
    }
}
