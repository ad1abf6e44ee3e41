//! A feed that outlives its connections, and the state that it adds up to.

use std::{collections::BTreeMap, fmt, mem::take};

use faultgate_proto::{
    Timestamp,
    v1::{
        self, Condition, FeedHeartbeat, Gap, Incident, NoticeKind, Snapshot, SubscribeRequest, SubscribeResponse,
        Update, subscribe_response::Event as Wire,
    },
};
use futures_util::StreamExt;
use tonic::{Code, Status};

use crate::resume::{self, Opening, Responses};

/// What happened. The [`Subscriber`] has already applied it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The conditions and the status were replaced: draw them afresh.
    Snapshot,
    /// Notices, suppressed counts and relayed actions, none missed or repeated across reconnects.
    Update(Update),
    /// The gateway's own health.
    Heartbeat(FeedHeartbeat),
    /// Something is missing from the feed.
    Gap(Gap),
    /// The connection broke or could not be made; the next call tries again. Sent once per outage.
    Disconnected(Status),
}

/// Follows the feed across reconnects, and keeps the standing conditions and the status.
///
/// One that starts from a cursor of yours gets no snapshot, so it holds only what changed since.
pub struct Subscriber {
    /// Owns whatever is under way, which is what makes `next` cancel safe.
    feed: Responses,
    conditions: BTreeMap<String, Condition>,
    incidents: BTreeMap<String, Incident>,
    /// The chunks of an unfinished snapshot.
    chunks: Vec<Snapshot>,
    status: Option<v1::Status>,
    cursor: String,
    time: Option<Timestamp>,
    /// This connection has brought the conditions and the status up to date.
    up_to_date: bool,
    /// The latest heartbeat on this connection said that the gateway has lost its lane.
    lane_stale: bool,
    /// The caller has been told of the present outage.
    disconnected: bool,
}

impl Subscriber {
    pub(crate) fn new(
        request: SubscribeRequest,
        open: impl FnMut(SubscribeRequest) -> Opening + Send + 'static,
    ) -> Self {
        Self {
            cursor: request.cursor.clone(),
            feed: resume::resuming(request, resume::SILENCE_MAX, open),
            conditions: BTreeMap::new(),
            incidents: BTreeMap::new(),
            chunks: Vec::new(),
            status: None,
            time: None,
            up_to_date: false,
            lane_stale: false,
            disconnected: false,
        }
    }

    /// Waits for the next event, reconnecting and resuming as needed. Cancel safe.
    ///
    /// An error is a refusal that waiting will not cure, such as a bad token, filter or lane.
    /// Calling again tries again all the same, after a pause.
    pub async fn next(&mut self) -> Result<Event, Status> {
        loop {
            let event = match self.feed.next().await.unwrap_or_else(|| Err(resume::ended())) {
                Ok(response) => self.apply(response),
                Err(status) => self.disconnect(status)?,
            };
            if let Some(event) = event {
                return Ok(event);
            }
        }
    }

    /// The standing conditions that pass the filter. Those that do not stand are only in updates.
    pub fn conditions(&self) -> impl ExactSizeIterator<Item = &Condition> {
        self.conditions.values()
    }

    /// The open incidents that pass the filter, if the request asked for `incidents`.
    pub fn incidents(&self) -> impl ExactSizeIterator<Item = &Incident> {
        self.incidents.values()
    }

    /// The status of the scope subscribed to, once the gateway has told it.
    pub fn status(&self) -> Option<&v1::Status> {
        self.status.as_ref()
    }

    /// Whether what is held may be out of date: there is no connection, or the gateway has lost its lane.
    pub fn is_stale(&self) -> bool {
        !self.up_to_date || self.lane_stale
    }

    /// The gateway's time at the latest event. Count down to `retry_at` and `reset_at` from this.
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// Where the feed stands. Store it to go on from here in another process.
    pub fn cursor(&self) -> &str {
        &self.cursor
    }

    fn apply(&mut self, response: SubscribeResponse) -> Option<Event> {
        self.disconnected = false;
        self.time = response.time.or(self.time);
        if !response.cursor.is_empty() {
            self.cursor = response.cursor;
        }
        // A kind of event from a newer gateway decodes as none.
        match response.event? {
            Wire::Snapshot(chunk) => self.apply_snapshot(chunk),
            Wire::Update(update) => {
                self.apply_update(&update);
                Some(Event::Update(update))
            }
            Wire::Heartbeat(heartbeat) => {
                self.lane_stale = heartbeat.stale;
                Some(Event::Heartbeat(heartbeat))
            }
            Wire::Gap(gap) => {
                self.chunks.clear();
                Some(Event::Gap(gap))
            }
        }
    }

    /// Nothing changes until the snapshot's last chunk.
    fn apply_snapshot(&mut self, chunk: Snapshot) -> Option<Event> {
        let is_last = chunk.last;
        self.chunks.push(chunk);
        if !is_last {
            return None;
        }
        self.conditions.clear();
        self.incidents.clear();
        for chunk in take(&mut self.chunks) {
            for condition in chunk.conditions {
                self.conditions.insert(condition.id.clone(), condition);
            }
            for incident in chunk.incidents {
                self.incidents.insert(incident.id.clone(), incident);
            }
            self.status = chunk.status;
        }
        self.up_to_date = true;
        Some(Event::Snapshot)
    }

    fn apply_update(&mut self, update: &Update) {
        for notice in &update.notices {
            let Some(condition) = &notice.condition else { continue };
            if condition.standing && notice.kind() != NoticeKind::Ended {
                self.conditions.insert(condition.id.clone(), condition.clone());
            } else {
                self.conditions.remove(&condition.id);
            }
        }
        for notice in &update.incidents {
            let Some(incident) = &notice.incident else { continue };
            if notice.kind() == NoticeKind::Ended {
                self.incidents.remove(&incident.id);
            } else {
                self.incidents.insert(incident.id.clone(), incident.clone());
            }
        }
        if update.status.is_some() {
            self.status = update.status.clone();
        }
        self.up_to_date = true;
    }

    /// Takes note of a subscription that failed. Only the first failure of an outage is an event.
    fn disconnect(&mut self, status: Status) -> Result<Option<Event>, Status> {
        let already_told = self.disconnected;
        self.disconnected = true;
        self.up_to_date = false;
        self.lane_stale = false;
        self.chunks.clear();
        if is_refusal(status.code()) {
            Err(status)
        } else if already_told {
            Ok(None)
        } else {
            Ok(Some(Event::Disconnected(status)))
        }
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber")
            .field("cursor", &self.cursor)
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}

fn is_refusal(code: Code) -> bool {
    use Code::{FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated, Unimplemented};
    matches!(
        code,
        InvalidArgument | NotFound | PermissionDenied | Unauthenticated | Unimplemented | FailedPrecondition
    )
}
