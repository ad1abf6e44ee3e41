//! What lies around the guard's rules: the subscription, probes, reports and retries.

use std::{
    future::{pending, ready},
    io,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::*;
use crate::{
    GuardError, Held,
    guard_feed::FeedSource,
    v1::{
        Action, Condition, ProbeRequest, ProbeResponse, Snapshot, SubscribeRequest, SubscribeResponse, Tier,
        subscribe_response::Event,
    },
};

type Response = Result<SubscribeResponse, String>;

/// A stand-in for the gateway.
#[derive(Default)]
struct Source {
    subscriptions: Mutex<Vec<(SubscribeRequest, mpsc::UnboundedSender<Response>)>>,
    grants_probes: bool,
}

impl FeedSource for Source {
    fn follow(&self, request: SubscribeRequest) -> BoxStream<'static, Response> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        lock(&self.subscriptions).push((request, sender));
        futures_util::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
    }

    fn ask_for_probe(&self, _: ProbeRequest) -> BoxFuture<'_, Option<ProbeResponse>> {
        if !self.grants_probes {
            return pending().boxed();
        }
        let answer = ProbeResponse {
            granted: true,
            retry_after: None,
        };
        ready(Some(answer)).boxed()
    }
}

impl Source {
    async fn send(&self, response: Response) {
        sleep(MOMENT).await;
        lock(&self.subscriptions).last().unwrap().1.send(response).unwrap();
        sleep(MOMENT).await;
    }

    async fn open_a_circuit(&self) {
        let circuit = Condition {
            id: "c1".into(),
            dependency: "db".into(),
            environment: "staging".into(),
            code: "CIRCUIT_OPEN".into(),
            hold: true,
            actions: vec![Action::default()],
            sample: Some(Failure {
                user_message: "Try later.".into(),
                ..Failure::default()
            }),
            ..Condition::default()
        };
        let snapshot = Snapshot {
            conditions: vec![circuit],
            last: true,
            ..Snapshot::default()
        };
        let response = SubscribeResponse {
            event: Some(Event::Snapshot(snapshot)),
            ..SubscribeResponse::default()
        };
        self.send(Ok(response)).await;
    }
}

const MOMENT: Duration = Duration::from_millis(100);

fn start_with_feed(grants_probes: bool) -> (Reporter, Stream, Arc<Source>) {
    let stream = Stream::default();
    let source = Arc::new(Source {
        grants_probes,
        ..Source::default()
    });
    let builder = Reporter::builder("api").environment("staging");
    let reporter = builder.start(Some(source.clone()), |_| stream.clone()).unwrap();
    (reporter.dependency("db"), stream, source)
}

async fn works() -> io::Result<()> {
    Ok(())
}

async fn fails() -> io::Result<()> {
    Err(io::ErrorKind::ConnectionRefused.into())
}

async fn must_not_run() -> io::Result<()> {
    panic!("a held call was made")
}

fn held<T: std::fmt::Debug>(result: Result<T, GuardError<io::Error>>) -> Held {
    match result {
        Err(GuardError::Held(held)) => *held,
        other => panic!("{other:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn one_subscription_follows_what_is_guarded_and_ends_with_the_reporter() {
    let (db, _, source) = start_with_feed(false);
    db.call_worked();
    sleep(secs(1)).await;
    assert!(lock(&source.subscriptions).is_empty());

    for dependency in ["db", "cache", "db", ""] {
        db.dependency(dependency).guard(works()).await.unwrap();
    }
    source.send(Err("refused".into())).await;
    assert_eq!(db.stats().feed_error.as_deref(), Some("refused"));
    source.open_a_circuit().await;
    assert_eq!(db.stats().feed_error, None);

    for number in 0..200 {
        db.dependency(&format!("host{number}")).guard(works()).await.unwrap();
    }
    sleep(secs(1)).await;
    held(db.guard(must_not_run()).await);
    drop(db);
    sleep(MOMENT).await;

    let subscriptions = lock(&source.subscriptions);
    let [(first, _), (second, _)] = &subscriptions[..] else {
        panic!("{subscriptions:?}")
    };
    let expected = SubscribeRequest {
        services: vec!["api".into()],
        environments: vec!["staging".into()],
        dependencies: vec!["cache".into(), "db".into()],
        tiers: vec![Tier::A.into(), Tier::B.into()],
        ..SubscribeRequest::default()
    };
    assert_eq!(first, &expected);
    assert_eq!(second.dependencies.len(), 100);
    assert!(subscriptions.iter().all(|(_, sender)| sender.is_closed()));
}

#[tokio::test(start_paused = true)]
async fn one_call_waits_a_moment_for_the_probe_and_the_others_do_not() {
    let (db, _, source) = start_with_feed(false);
    db.guard(works()).await.unwrap();
    source.open_a_circuit().await;
    sleep(secs(5)).await;
    let began = Instant::now();
    let call = async || (held(db.guard(must_not_run()).await), began.elapsed().as_millis());
    let ((held, first_wait), (_, second_wait)) = tokio::join!(call(), call());
    assert_eq!([first_wait, second_wait], [250, 0]);
    assert_eq!(held.to_string(), "calls to db are held: CIRCUIT_OPEN");
    assert_eq!(held.condition_id.as_deref(), Some("c1"));
    assert_eq!(held.user_message, "Try later.");
    assert_eq!(held.actions.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_record_of_a_probe_leaves_at_once() {
    let (db, stream, source) = start_with_feed(true);
    db.guard(works()).await.unwrap();
    source.open_a_circuit().await;
    sleep(secs(5)).await;
    db.guard(works()).await.unwrap();
    sleep(MOMENT).await;
    let records = stream.records();
    assert!(
        matches!(&records[..], [Kind::Calls(it)] if it.condition_id == "c1" && it.ok == 1),
        "{records:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn without_a_feed_the_own_breaker_rules_from_the_start() {
    let (reporter, stream) = start();
    let db = reporter.dependency("db").scoped("acme");
    for _ in 0..5 {
        let Err(GuardError::Failed(error)) = db.guard(fails()).await else {
            panic!("the call was not made")
        };
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }
    assert_eq!(held(db.guard(must_not_run()).await).condition_id, None);
    sleep(MOMENT).await;
    let failures = stream.failures();
    let places: Vec<_> = failures.iter().map(|it| (&*it.dependency, &*it.scope)).collect();
    assert_eq!(places, [("db", "acme"); 5]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_or_began_before_the_failure_is_not_counted() {
    let (db, stream, _) = start_with_feed(false);
    let slow = db.guard(sleep(MOMENT).then(|()| works()));
    let failing = db.guard(sleep(MOMENT / 2).then(|()| fails()));
    let dropped = timeout(MOMENT, db.guard(pending::<io::Result<()>>()));
    let (slow, failing, dropped) = tokio::join!(slow, failing, dropped);
    assert!(slow.is_ok() && failing.is_err() && dropped.is_err());
    sleep(secs(2)).await;
    assert_eq!(stream.story(&db).await, ["", "0 ok, 1 failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_guarded_retry_gives_up_when_it_is_held() {
    let (db, stream, source) = start_with_feed(false);
    let operation = db.operation("op");
    let policy = crate::RetryPolicy::default().backoff(secs(2), secs(2));
    // Spawned, because services need the future to be `Send`.
    let retry = tokio::spawn(async move { operation.retry_guarded(policy, crate::failure, fails).await });
    source.open_a_circuit().await;
    held(retry.await.unwrap());
    held(db.retry_guarded(must_not_run).await);
    assert_eq!(
        stream.story(&db).await,
        ["attempt 1 of 3", "0 ok, 1 failed", "GaveUp op"]
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_guard_has_seen_is_neither_reported_nor_counted_again() {
    #[derive(Debug, thiserror::Error)]
    #[error("cannot load the order")]
    struct Wrapped(#[from] GuardError<io::Error>);

    let (db, stream, source) = start_with_feed(false);
    let mut results = [fails().boxed(), works().boxed()].into_iter();
    db.retry(|| db.guard(results.next().unwrap())).await.unwrap();
    sleep(secs(2)).await;
    let story = ["", "0 ok, 1 failed", "1 ok, 0 failed"];
    assert_eq!(stream.story(&db).await, story);

    source.open_a_circuit().await;
    let began = Instant::now();
    let wrapped = || db.guard(must_not_run()).map(|result| result.map_err(Wrapped));
    db.error(&db.retry(wrapped).await.unwrap_err());
    assert_eq!(began.elapsed(), Duration::ZERO);
    sleep(secs(2)).await;
    assert_eq!(stream.story(&db).await, story);
}
