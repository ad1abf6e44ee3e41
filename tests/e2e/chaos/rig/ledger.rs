//! A subscriber that reads in the background, resumes by cursor, and keeps sums rather than events.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_proto::v1::gateway_service_client::GatewayServiceClient;
use tokio::{sync::watch, task::JoinHandle};
use tonic::transport::Channel;

use super::*;

pub(crate) struct Ledger {
    book: watch::Receiver<Book>,
    lane: String,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub(crate) struct Book {
    pub cursor: String,
    /// The counts of notices and suppressed entries.
    pub counted: u64,
    /// The scopes of the standing conditions, by id.
    pub standing: BTreeMap<String, String>,
    pub snapshots: usize,
    pub gaps: Vec<Gap>,
    pub heartbeats: usize,
    /// As of the latest heartbeat.
    pub stale: bool,
    /// Every trouble that a heartbeat has named, with its latest message.
    pub troubles: BTreeMap<TroubleKind, String>,
    partial_snapshot: BTreeMap<String, String>,
}

impl Ledger {
    pub(super) fn open(channels: watch::Receiver<Vec<Channel>>, request: SubscribeRequest) -> Self {
        let (writer, book) = watch::channel(Book {
            cursor: request.cursor.clone(),
            ..Book::default()
        });
        Self {
            book,
            lane: request.lane.clone(),
            task: tokio::spawn(follow(channels, request, writer)),
        }
    }

    /// A subscriber that stays with one gateway, on a connection of its own.
    pub(crate) fn resume(gateway: &Gateway, cursor: &str) -> Self {
        let channel = Channel::from_shared(gateway.api.clone()).unwrap().connect_lazy();
        Self::open(
            watch::channel(vec![channel]).1,
            SubscribeRequest {
                cursor: cursor.into(),
                ..everything()
            },
        )
    }

    /// Like `resume`, but it starts with a snapshot, and has read that.
    pub(crate) async fn on(gateway: &Gateway) -> Self {
        let ledger = Self::resume(gateway, "");
        ledger.until("a snapshot", |book| book.snapshots > 0).await;
        ledger
    }

    pub(crate) fn book(&self) -> watch::Ref<'_, Book> {
        self.book.borrow()
    }

    pub(crate) async fn until(&self, what: &str, holds: impl FnMut(&Book) -> bool) {
        assert!(
            within(what, self.book.clone().wait_for(holds)).await.is_ok(),
            "the subscriber failed before {what}"
        );
    }

    pub(crate) async fn until_open(&self, scope: &str) {
        self.until(&format!("a condition in {scope}"), |book| {
            book.standing.values().any(|open| open == scope)
        })
        .await;
    }

    pub(crate) async fn until_counted(&self, failures: u64) {
        let what = format!("{failures} failures, from {}", self.book().counted);
        self.until(&what, |book| book.counted >= failures).await;
        assert_eq!(self.book().counted, failures);
    }

    /// Waits for the heartbeat of a quiet feed, by when every held count has been told.
    pub(crate) async fn until_quiet(&self) {
        let heartbeats = self.book().heartbeats;
        self.until("a quiet feed", |book| book.heartbeats > heartbeats && !book.stale)
            .await;
    }

    /// Waits until its copy of the standing conditions is the gateway's.
    pub(crate) async fn until_agrees_with(&self, gateway: &Gateway) {
        eventually("the subscriber's conditions to be the gateway's", async || {
            let (lane, min_loudness) = (self.lane.clone(), Loudness::Silent.into());
            let mut request = ListConditionsRequest {
                lane,
                min_loudness,
                page_size: 1000,
                ..Default::default()
            };
            let mut listed = BTreeSet::new();
            loop {
                let page = gateway
                    .grpc()
                    .list_conditions(request.clone())
                    .await
                    .unwrap()
                    .into_inner();
                listed.extend(page.conditions.into_iter().map(|condition| condition.id));
                if page.next_page_token.is_empty() {
                    return listed.iter().eq(self.book().standing.keys());
                }
                request.page_token = page.next_page_token;
            }
        })
        .await;
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.task.abort();
        if std::thread::panicking() {
            let Book {
                counted,
                snapshots,
                stale,
                gaps,
                troubles,
                ..
            } = &*self.book();
            eprintln!(
                "--- subscriber: counted {counted}, {snapshots} snapshots, stale {stale}, {gaps:?}, {troubles:?}"
            );
        }
    }
}

async fn follow(channels: watch::Receiver<Vec<Channel>>, mut request: SubscribeRequest, book: watch::Sender<Book>) {
    let mut attempts = every(Duration::from_millis(25));
    loop {
        attempts.tick().await;
        let Some(channel) = fastrand::choice(channels.borrow().clone()) else {
            continue;
        };
        request.cursor.clone_from(&book.borrow().cursor);
        let Ok(response) = GatewayServiceClient::new(channel).subscribe(request.clone()).await else {
            continue;
        };
        let mut stream = response.into_inner();
        // A gateway in trouble says so at the start of a stream.
        book.send_modify(|book| (book.partial_snapshot, book.stale) = Default::default());
        while let Ok(Some(response)) = stream.message().await {
            book.send_modify(|book| book.enter(response));
        }
    }
}

impl Book {
    pub(crate) fn enter(&mut self, response: SubscribeResponse) {
        if !response.cursor.is_empty() {
            self.cursor = response.cursor;
        }
        match response.event.unwrap() {
            Event::Snapshot(snapshot) => {
                self.partial_snapshot
                    .extend(snapshot.conditions.into_iter().map(|one| (one.id, one.scope)));
                if snapshot.last {
                    self.standing = std::mem::take(&mut self.partial_snapshot);
                    self.snapshots += 1;
                }
            }
            Event::Update(update) => {
                self.counted += update.suppressed.iter().map(|entry| entry.count).sum::<u64>();
                for notice in update.notices {
                    self.counted += notice.count;
                    let (kind, condition) = (notice.kind(), notice.condition.unwrap());
                    if kind == NoticeKind::Ended {
                        self.standing.remove(&condition.id);
                    } else if condition.standing {
                        self.standing.insert(condition.id, condition.scope);
                    }
                }
            }
            Event::Heartbeat(heartbeat) => {
                self.heartbeats += 1;
                self.stale = heartbeat.stale;
                self.troubles.extend(
                    heartbeat
                        .troubles
                        .into_iter()
                        .map(|trouble| (trouble.kind(), trouble.message)),
                );
            }
            Event::Gap(gap) => self.gaps.push(gap),
        }
    }
}
