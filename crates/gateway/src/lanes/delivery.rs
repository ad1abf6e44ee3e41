//! An event on its way out. Subscribers with the same filter share one, so it is built and encoded once.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::{BufMut, Bytes};
use faultgate_core::{
    Millis,
    feed::{Cursor, Filter},
};
use faultgate_proto::{
    Timestamp,
    journal::FrameId,
    v1::{Status, SubscribeResponse, subscribe_response::Event},
};
use parking_lot::Mutex;
use prost::Message;
use tokio::time::Instant;

/// What is kept for sharing, as encoded bytes. Beyond it, each subscriber builds its own.
const SHARED_BYTES_MAX: usize = 1 << 20;
const ENTRY_OVERHEAD: usize = 256;
/// An event tells the time, so an old one is not handed out again.
const SHARED_FOR: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Delivery {
    pub response: SubscribeResponse,
    grpc: OnceLock<Bytes>,
    sse: OnceLock<Bytes>,
}

impl Delivery {
    pub(super) fn new(filter: &Filter, event: Event, cursor: Option<Cursor>, time: Millis) -> Arc<Self> {
        let cursor = cursor.map(|cursor| cursor.to_string()).unwrap_or_default();
        let mut response = SubscribeResponse {
            cursor,
            time: Some(Timestamp::from_millis(time)),
            event: Some(event),
        };
        filter.viewer.show_event(&mut response);
        Arc::new(Self {
            response,
            grpc: OnceLock::new(),
            sse: OnceLock::new(),
        })
    }

    /// As an uncompressed gRPC message.
    pub(crate) fn grpc(&self) -> Bytes {
        let encode = || {
            let length = self.response.encoded_len();
            let mut message = Vec::with_capacity(5 + length);
            message.put_u8(0);
            message.put_u32(length as u32);
            self.response.encode_raw(&mut message);
            message.into()
        };
        self.grpc.get_or_init(encode).clone()
    }

    /// As a server-sent event.
    pub(crate) fn sse(&self) -> Bytes {
        let encode = || {
            let name = match self.response.event {
                Some(Event::Snapshot(_)) => "snapshot",
                Some(Event::Update(_)) => "update",
                Some(Event::Gap(_)) => "gap",
                Some(Event::Heartbeat(_)) | None => "heartbeat",
            };
            let cursor = &self.response.cursor;
            let id = if cursor.is_empty() {
                String::new()
            } else {
                format!("id: {cursor}\n")
            };
            // This cannot fail, even on an enum value from a later release. The text has no line breaks.
            let data = serde_json::to_string(&self.response).unwrap_or_default();
            format!("event: {name}\n{id}data: {data}\n\n").into()
        };
        self.sse.get_or_init(encode).clone()
    }
}

/// What a subscriber gets from a page, if anything, and its cursor afterwards.
pub(super) type Step = (Option<Arc<Delivery>>, Cursor);
/// All that a step depends on besides the page: the filter, the first item and the status to tell.
pub(super) type Question = (Arc<Filter>, usize, Option<Status>);

/// The steps that subscribers took through the page that was asked for last.
#[derive(Default)]
pub(super) struct SharedSteps(Mutex<Option<Steps>>);

struct Steps {
    frame: FrameId,
    since: Instant,
    known: HashMap<Question, Step>,
    bytes: usize,
}

impl SharedSteps {
    pub(super) fn get_or_take(&self, frame: FrameId, question: Question, take: impl FnOnce() -> Step) -> Step {
        let mut latest = self.0.lock();
        // A straggler does not push out what the others are using.
        latest.take_if(|steps| steps.frame.number < frame.number || steps.since.elapsed() > SHARED_FOR);
        let steps = latest.get_or_insert_with(|| Steps {
            frame,
            since: Instant::now(),
            known: HashMap::new(),
            bytes: 0,
        });
        if let Some(step) = steps.known.get(&question).filter(|_| steps.frame == frame) {
            return step.clone();
        }
        if steps.frame != frame || steps.bytes > SHARED_BYTES_MAX {
            drop(latest);
            return take();
        }
        let step = take();
        steps.bytes += ENTRY_OVERHEAD + step.0.as_ref().map_or(0, |delivery| delivery.response.encoded_len());
        steps.known.insert(question, step.clone());
        step
    }
}
