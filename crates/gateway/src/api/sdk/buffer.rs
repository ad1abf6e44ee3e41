//! Holds what SDKs sent until the input stream has it, since they retry briefly or not at all.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::task::TaskTracker;
use tonic::Code;
use tracing::warn;

use crate::{
    api::publish::{self, Prepared},
    lane::Lane,
    telemetry::{Fate, Protocol, SdkMetrics},
};

/// How long an answer waits for its records to be stored. An SDK sends nothing else meanwhile.
const PATIENCE: Duration = Duration::from_millis(500);
/// The messages of a lane that are being appended at once.
const APPENDS_MAX: usize = 32;
/// About what a waiting request and each of its messages take, besides their payloads.
const REQUEST_BYTES: usize = 1024;
const MESSAGE_BYTES: usize = 256;

/// One buffer for each lane.
pub(crate) struct Buffers(Vec<Arc<Buffer>>);

pub(super) struct Buffer {
    pub metrics: SdkMetrics,
    lane: Arc<Lane>,
    bytes_max: usize,
    held: Mutex<Held>,
    appends: Semaphore,
    requests: TaskTracker,
}

#[derive(Default)]
struct Held {
    bytes: usize,
    records: u64,
}

/// There was no room, and nothing of the request was taken.
pub(super) struct Full;

impl Buffers {
    pub(crate) fn new(lanes: &[Arc<Lane>], bytes_max: u64) -> Self {
        let buffer = |lane: &Arc<Lane>| Buffer {
            metrics: SdkMetrics::new(lane.name()),
            lane: Arc::clone(lane),
            bytes_max: bytes_max.try_into().unwrap_or(usize::MAX),
            held: Mutex::default(),
            appends: Semaphore::new(APPENDS_MAX),
            requests: TaskTracker::new(),
        };
        Self(lanes.iter().map(buffer).map(Arc::new).collect())
    }

    pub(super) fn of(&self, lane: &Lane) -> Option<&Arc<Buffer>> {
        self.0.iter().find(|buffer| buffer.lane.name() == lane.name())
    }

    /// Waits until all are empty, or else logs what is lost.
    pub(crate) async fn drain(&self, deadline: Duration) {
        let emptied = self.0.iter().map(|buffer| {
            buffer.requests.close();
            buffer.requests.wait()
        });
        let _ = timeout(deadline, futures_util::future::join_all(emptied)).await;
        for buffer in &self.0 {
            if let failures @ 1.. = buffer.held.lock().records {
                warn!(lane = buffer.lane.name(), failures, "stopping with failures from SDKs that the bus never took");
            }
        }
    }
}

impl Buffer {
    pub(super) fn lane(&self) -> &Lane {
        &self.lane
    }

    /// Returns once `messages` are stored, or without that if the bus is down or slow.
    pub(super) async fn send(self: &Arc<Self>, protocol: Protocol, messages: Vec<Prepared>) -> Result<(), Full> {
        if messages.is_empty() {
            return Ok(());
        }
        let bytes = REQUEST_BYTES + messages.iter().map(|message| message.payload.len() + MESSAGE_BYTES).sum::<usize>();
        let records = messages.iter().map(|message| message.records).sum();
        if !self.reserve(bytes, records) {
            self.metrics.count(protocol, Fate::Overflow, records);
            warn!(
                lane = self.lane.name(),
                "the buffer for SDKs is full; restore the bus, or raise api.sdk_buffer_bytes"
            );
            return Err(Full);
        }
        let buffer = Arc::clone(self);
        let stored = self.requests.spawn(async move {
            stream::iter(messages).for_each_concurrent(APPENDS_MAX, |message| buffer.store(protocol, message)).await;
            let mut held = buffer.held.lock();
            held.bytes -= bytes;
            buffer.metrics.buffered(held.bytes);
        });
        if self.lane.is_ready() {
            let _ = timeout(PATIENCE, stored).await;
        }
        Ok(())
    }

    /// An empty buffer takes any request, or a large one could never get through.
    fn reserve(&self, bytes: usize, records: u64) -> bool {
        let mut held = self.held.lock();
        let fits = held.bytes == 0 || held.bytes + bytes <= self.bytes_max;
        if fits {
            *held = Held { bytes: held.bytes + bytes, records: held.records + records };
            self.metrics.buffered(held.bytes);
        }
        fits
    }

    /// Boxed, so that a message takes no room for its append until it is its turn.
    async fn store(&self, protocol: Protocol, message: Prepared) {
        let _turn = self.appends.acquire().await;
        let fate = Box::pin(self.append(&message)).await;
        self.held.lock().records -= message.records;
        self.metrics.count(protocol, fate, message.records);
    }

    async fn append(&self, Prepared { subject, payload, id, .. }: &Prepared) -> Fate {
        let mut outage = self.lane.bus.outage.clone();
        loop {
            let _ = outage.wait_for(Option::is_none).await;
            match publish::store(&self.lane, subject, payload.clone(), id).await {
                Ok(appended) => return if appended.duplicate { Fate::Duplicate } else { Fate::Stored },
                Err(status) if status.code() == Code::Unavailable => {}
                Err(status) => {
                    warn!(lane = self.lane.name(), "the bus refused failures from an SDK: {}", status.message());
                    return Fate::Rejected;
                }
            }
        }
    }
}
