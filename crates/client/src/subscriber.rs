//! A feed that outlives its connections, and the state that it adds up to.

use std::{collections::BTreeMap, fmt, mem::take, time::Duration};

use faultgate_proto::{
    Timestamp,
    v1::{
        self, Condition, FeedHeartbeat, Gap, NoticeKind, SubscribeRequest, SubscribeResponse, Update,
        subscribe_response::Event as Wire,
    },
};
use futures_util::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use crate::backoff::{Backoff, Waits};

/// A quiet feed still has heartbeats, so one without is dead.
const SILENCE_MAX: Duration = Duration::from_secs(30);

type Responses = BoxStream<'static, Result<SubscribeResponse, Status>>;
type Opening = BoxFuture<'static, Result<Responses, Status>>;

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
    /// The chunks of an unfinished snapshot.
    chunks: Vec<Condition>,
    status: Option<v1::Status>,
    cursor: String,
    time: Option<Timestamp>,
    /// This connection has brought what is held up to date.
    current: bool,
    /// By the latest heartbeat on this connection.
    lane_stale: bool,
    /// The outage has been told of.
    disconnected: bool,
}

impl Subscriber {
    pub(crate) fn new(
        request: SubscribeRequest,
        open: impl FnMut(SubscribeRequest) -> Opening + Send + 'static,
    ) -> Self {
        let cursor = request.cursor.clone();
        let link = Link {
            open: Box::new(open),
            request,
            responses: None,
            waits: None,
        };
        let feed = stream::unfold(link, |mut link| async { Some((link.next().await, link)) }).boxed();
        let (conditions, chunks) = Default::default();
        Self {
            feed,
            conditions,
            chunks,
            status: None,
            cursor,
            time: None,
            current: false,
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
            let event = match self.feed.next().await.unwrap_or_else(|| Err(ended())) {
                Ok(response) => self.apply(response),
                Err(status) => {
                    self.chunks.clear();
                    (self.current, self.lane_stale) = (false, false);
                    let news = !std::mem::replace(&mut self.disconnected, true);
                    if is_refusal(status.code()) {
                        return Err(status);
                    }
                    news.then_some(Event::Disconnected(status))
                }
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

    /// The status of the scope subscribed to, once the gateway has told it.
    pub fn status(&self) -> Option<&v1::Status> {
        self.status.as_ref()
    }

    /// Whether what is held may be out of date: there is no connection, or the gateway has lost its lane.
    pub fn is_stale(&self) -> bool {
        !self.current || self.lane_stale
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
            Wire::Snapshot(snapshot) => {
                self.chunks.extend(snapshot.conditions);
                snapshot.last.then(|| {
                    self.conditions = take(&mut self.chunks)
                        .into_iter()
                        .map(|it| (it.id.clone(), it))
                        .collect();
                    (self.status, self.current) = (snapshot.status, true);
                    Event::Snapshot
                })
            }
            Wire::Update(update) => {
                for notice in &update.notices {
                    let Some(condition) = &notice.condition else { continue };
                    if condition.standing && notice.kind() != NoticeKind::Ended {
                        self.conditions.insert(condition.id.clone(), condition.clone());
                    } else {
                        self.conditions.remove(&condition.id);
                    }
                }
                (self.status, self.current) = (update.status.clone().or(self.status.take()), true);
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
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber")
            .field("cursor", &self.cursor)
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}

/// One subscription after another, each from the last cursor.
struct Link {
    open: Box<dyn FnMut(SubscribeRequest) -> Opening + Send>,
    request: SubscribeRequest,
    responses: Option<Responses>,
    /// Set from a failure until the feed next makes progress.
    waits: Option<Waits>,
}

impl Link {
    async fn next(&mut self) -> Result<SubscribeResponse, Status> {
        if let (None, Some(waits)) = (&self.responses, &mut self.waits) {
            sleep(waits.next()).await;
        }
        let result = timeout(SILENCE_MAX, self.read()).await;
        let result = result.unwrap_or_else(|_| Err(Status::unavailable("the feed fell silent")));
        match &result {
            Ok(response) if response.cursor.is_empty() => {}
            Ok(response) => (self.request.cursor, self.waits) = (response.cursor.clone(), None),
            Err(_) => {
                self.responses = None;
                self.waits.get_or_insert_with(|| Backoff::LINK.start());
            }
        }
        result
    }

    async fn read(&mut self) -> Result<SubscribeResponse, Status> {
        let responses = match &mut self.responses {
            Some(responses) => responses,
            None => self.responses.insert((self.open)(self.request.clone()).await?),
        };
        responses.next().await.unwrap_or_else(|| Err(ended()))
    }
}

fn ended() -> Status {
    Status::unavailable("the gateway ended the feed")
}

fn is_refusal(code: Code) -> bool {
    use Code::{FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated, Unimplemented};
    matches!(
        code,
        InvalidArgument | NotFound | PermissionDenied | Unauthenticated | Unimplemented | FailedPrecondition
    )
}
