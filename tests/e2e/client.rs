//! `faultgate-client` against the binary.

#[path = "../../crates/client/examples/three_phases.rs"]
#[allow(dead_code, unreachable_pub, reason = "it is also a program")]
mod three_phases;

use std::{future::ready, io, time::Duration};

use faultgate_client::{self as client, Actions, Reporter, RetryPolicy, Subscriber, connect_nats, failure};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::harness::*;

const DEADLINE: Duration = Duration::from_secs(60);
const MOMENT: Duration = Duration::from_millis(100);

/// One address for a server that is restarted on another port, as a Kubernetes service would give.
struct Front {
    address: String,
    server: watch::Sender<String>,
}

impl Front {
    async fn of(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (server, current) = watch::channel(String::new());
        let front = Self {
            address: listener.local_addr().unwrap().to_string(),
            server,
        };
        front.point_at(url);
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let server = current.borrow().clone();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(server).await?).await
                });
            }
        });
        front
    }

    /// With no URL, every new connection is closed at once.
    fn point_at(&self, url: &str) {
        self.server.send_replace(url.rsplit('/').next().unwrap().into());
    }
}

fn connect(gateway: &Gateway) -> client::Gateway {
    client::Gateway::new(&gateway.api).unwrap()
}

fn refused() -> io::Error {
    io::ErrorKind::ConnectionRefused.into()
}

/// Reads until `holds`, and returns the failures that were accounted for on the way.
async fn until(feed: &mut Subscriber, what: &str, holds: impl Fn(&Subscriber) -> bool) -> u64 {
    let mut counted = 0;
    while !holds(feed) {
        if let client::Event::Update(update) = within(what, feed.next()).await.unwrap() {
            counted += update.notices.iter().map(|notice| notice.count).sum::<u64>();
        }
    }
    counted
}

fn is(level: StatusLevel) -> impl Fn(&Subscriber) -> bool {
    move |feed| feed.status().is_some_and(|status| status.level() == level)
}

#[tokio::test]
async fn retries_make_the_recovery_rate_over_either_transport() {
    let (nats, gateway) = stack().await;
    let policy = RetryPolicy::default().backoff(MOMENT, MOMENT);
    for reporter in [
        Reporter::builder("one").nats(nats.client.clone()),
        Reporter::builder("two").grpc(connect(&gateway)),
    ] {
        let reporter = reporter.unwrap().scoped("acme");
        let mut results = [Err(refused()), Ok(())].into_iter();
        reporter
            .operation("heals")
            .retry(policy, failure, || ready(results.next().unwrap()))
            .await
            .unwrap();
        reporter
            .operation("fails")
            .retry(policy, failure, || ready(Err::<(), _>(refused())))
            .await
            .unwrap_err();
        reporter.flush(DEADLINE).await.unwrap();
    }
    let expected = Totals {
        failures: 8,
        recovered: 2,
        gave_up: 2,
        ..Totals::default()
    };
    eventually("the totals", async || gateway.totals().await.failures == 8).await;
    assert_eq!((gateway.totals().await, gateway.conditions().await), (expected, vec![]));
}

#[tokio::test]
async fn a_storm_during_a_nats_outage_spares_the_block_and_its_losses_are_counted() {
    let store = tempfile::TempDir::new().unwrap();
    let flags = ["-js", "-sd", store.path().to_str().unwrap()];
    let nats = Nats::with(&flags).await;
    let front = Front::of(&nats.url).await;
    let url = format!("nats://{}", front.address);
    let gateway = Gateway::with(&["--nats", &url]).start().await;
    let mut feed = gateway.feed().await;
    let reporter = Reporter::builder("api")
        .queue_bytes_max(16 << 10)
        .nats(connect_nats(&url).await.unwrap())
        .unwrap();
    reporter.error(&refused());
    reporter.flush(DEADLINE).await.unwrap();
    feed.until_counted(1).await;

    front.point_at("");
    drop(nats);
    reporter.report(block("acme"));
    for _ in 0..1000 {
        reporter.report(Failure {
            code: "TOO_LONG".into(),
            category: Category::Context.into(),
            ..Failure::default()
        });
    }
    assert!(reporter.flush(MOMENT).await.unwrap_err().pending > 0);

    let nats = Nats::with(&flags).await;
    front.point_at(&nats.url);
    reporter.flush(DEADLINE).await.unwrap();
    let stats = reporter.stats();
    assert!(stats.dropped > 800 && stats.stored + stats.dropped == 1002, "{stats:?}");
    feed.until_counted(stats.stored + 1).await;
    let (_, loss) = feed
        .notices()
        .find(|(_, condition)| condition.code == "REPORTS_DROPPED")
        .unwrap();
    assert_eq!((loss.tier(), loss.wasted["records"]), (Tier::C, stats.dropped as f64));
    assert_eq!(feed.status.level(), StatusLevel::Blocked);
}

#[tokio::test]
async fn a_reporter_and_a_subscriber_ride_out_a_killed_gateway() {
    let (nats, gateway) = stack().await;
    let front = Front::of(&gateway.api).await;
    let connection = client::Gateway::new(&format!("http://{}", front.address)).unwrap();
    let mut feed = connection.subscribe(SubscribeRequest::default());
    let reporter = Reporter::builder("api").grpc(connection).unwrap();
    until(&mut feed, "a snapshot", is(StatusLevel::Ok)).await;
    reporter.operation("before").report(block("before"));
    reporter.flush(DEADLINE).await.unwrap();
    assert_eq!(until(&mut feed, "the block", is(StatusLevel::Blocked)).await, 1);

    front.point_at("");
    drop(gateway);
    until(&mut feed, "the break", Subscriber::is_stale).await;
    reporter.report(block("during"));
    reporter.operation("before").recovered();
    assert_eq!(reporter.flush(MOMENT).await.unwrap_err().pending, 2);

    let gateway = Gateway::on(&nats).start().await;
    front.point_at(&gateway.api);
    let caught_up = |feed: &Subscriber| !feed.is_stale() && feed.conditions().map(|it| &it.scope).eq(["during"]);
    assert_eq!(until(&mut feed, "what came meanwhile", caught_up).await, 1);
    assert_eq!(
        feed.conditions().cloned().collect::<Vec<_>>(),
        gateway.conditions().await
    );
}

#[tokio::test]
async fn reports_wait_for_the_first_gateway_and_fit_a_small_payload_limit() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(config.path(), "max_payload: 65536").unwrap();
    let nats = Nats::with(&["-js", "-c", config.path().to_str().unwrap()]).await;
    let reporter = Reporter::builder("api").nats(nats.client.clone()).unwrap();
    (0..200).for_each(|_| {
        reporter.report(Failure {
            detail: "x".repeat(1000),
            ..block("acme")
        })
    });
    eventually("the cause", async || {
        reporter
            .stats()
            .last_error
            .is_some_and(|cause| cause.contains("no stream"))
    })
    .await;

    let gateway = Gateway::on(&nats).start().await;
    reporter.flush(DEADLINE).await.unwrap();
    eventually("every failure", async || gateway.totals().await.failures == 200).await;
    assert_eq!(reporter.stats().dropped, 0);
}

#[tokio::test]
async fn a_service_whose_phase_fails_is_ready_degraded_and_healed() {
    let gateway = Gateway::in_memory().start().await;
    let mut lines = Vec::new();
    within(
        "the example",
        three_phases::run(connect(&gateway), |line| lines.push(line)),
    )
    .await
    .unwrap();
    let manual = include_str!("../../crates/client/README.md");
    assert!(lines.len() == 3 && manual.contains(&lines.join("\n")), "{lines:#?}");
    assert_eq!(gateway.totals().await.recovered, 1);
}

#[tokio::test]
async fn a_lost_heartbeat_is_noticed_a_stopped_one_is_not_and_quota_blocks() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = connect(&gateway).subscribe(SubscribeRequest::default());
    let reporter = Reporter::builder("api").grpc(connect(&gateway)).unwrap();
    reporter.heartbeat("stopped", MOMENT).stop();
    drop(reporter.heartbeat("lost", 2 * MOMENT));
    until(&mut feed, "silence", is(StatusLevel::Recovering)).await;
    let silent: Vec<_> = feed.conditions().map(|it| (&*it.code, &*it.fingerprint)).collect();
    assert_eq!(silent, [("PRODUCER_SILENT", "lost")]);

    let _back = reporter.heartbeat("lost", DEADLINE);
    until(&mut feed, "the next beat", is(StatusLevel::Ok)).await;
    reporter.quota("tokens", 100.0, 100.0, None);
    until(&mut feed, "the quota to block", is(StatusLevel::Blocked)).await;
    reporter.quota("tokens", 100.0, 1000.0, None);
    until(&mut feed, "the raise", is(StatusLevel::Ok)).await;
}

#[tokio::test]
async fn each_relayed_action_reaches_one_of_two_replicas() {
    let (nats, gateway) = stack().await;
    let mut one = Actions::subscribe(&nats.client, "default", "api").await.unwrap();
    let mut two = Actions::subscribe(&nats.client, "default", "api").await.unwrap();
    let (mut feed, chooser) = (gateway.feed().await, connect(&gateway));
    // On the replicas' own connection, so the server has their subscriptions by then.
    nats.send([outage("acme")]).await;
    let id = feed.until_counted(1).await.latest().id;

    let (mut sent, mut taken) = (Vec::new(), Vec::new());
    for number in 0..20 {
        let correlation_ids = vec![format!("op-{number}")];
        let request = RelayActionRequest {
            id: id.clone(),
            action_id: "retry".into(),
            correlation_ids,
            ..Default::default()
        };
        sent.push(chooser.relay_action(request).await.unwrap());
        let either = async {
            tokio::select! { action = one.next() => action, action = two.next() => action }
        };
        taken.push(within("the action", either).await.unwrap());
    }
    assert_eq!(taken, sent);

    chooser
        .dismiss_condition(DismissConditionRequest {
            id,
            ..Default::default()
        })
        .await
        .unwrap();
    feed.until_told("dismissed B DOWN @acme").await;
}

#[tokio::test]
async fn an_unknown_lane_is_named_to_subscribers_and_reporters() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = connect(&gateway).subscribe(SubscribeRequest {
        lane: "typo".into(),
        ..Default::default()
    });
    assert!(
        within("a refusal", feed.next())
            .await
            .unwrap_err()
            .message()
            .contains("typo")
    );

    let reporter = Reporter::builder("api").lane("typo").grpc(connect(&gateway)).unwrap();
    reporter.error(&refused());
    eventually("the cause", async || {
        reporter.stats().last_error.is_some_and(|cause| cause.contains("typo"))
    })
    .await;
}

#[tokio::test]
async fn calls_end_an_outage_on_their_own_dependency_over_either_transport() {
    let nats = Nats::start().await;
    let config = "[rules]\nsuccess_quiet = \"500ms\"";
    let gateway = Gateway::on(&nats).config(config).start().await;
    let builder = |service| Reporter::builder(service).environment("prod");
    for (service, reporter) in [
        ("one", builder("one").nats(nats.client.clone())),
        ("two", builder("two").grpc(connect(&gateway))),
    ] {
        let reporter = reporter.unwrap();
        let mut feed = connect(&gateway).subscribe(SubscribeRequest {
            services: vec![service.into()],
            ..SubscribeRequest::default()
        });
        let db = reporter.dependency("db:5432");
        db.call_failed(failure(&refused()));
        reporter.dependency("cache").call_failed(failure(&refused()));
        until(&mut feed, "two outages", |feed| feed.conditions().len() == 2).await;

        let keep_calling = async {
            loop {
                db.call_worked();
                tokio::time::sleep(MOMENT).await;
            }
        };
        tokio::select! {
            () = keep_calling => {}
            _ = until(&mut feed, "one to end", |feed| feed.conditions().len() == 1) => {}
        }
        let left = feed.conditions().next().unwrap();
        assert_eq!([&left.dependency, &left.environment], ["cache", "prod"]);
    }
}

#[tokio::test]
async fn a_request_that_a_fallback_serves_is_one_operation_that_fell_back() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = connect(&gateway).subscribe(SubscribeRequest::default());
    let reporter = Reporter::builder("api").grpc(connect(&gateway)).unwrap();
    let (set_up, is_up) = watch::channel(false);
    let fetch = move || ready(if *is_up.borrow() { Ok(1) } else { Err(refused()) });
    let chain = reporter.fallback("models", 0).backoff(MOMENT, MOMENT).primary(fetch);

    for episode in 1..=2 {
        set_up.send_replace(false);
        chain.get().await;
        let tried_again = |feed: &Subscriber| feed.conditions().any(|it| it.total >= 2);
        until(&mut feed, "a try in the background", tried_again).await;
        assert!(is(StatusLevel::Degraded)(&feed));
        assert_eq!(gateway.totals().await.recovered, episode);

        set_up.send_replace(true);
        until(&mut feed, "the primary to be back", is(StatusLevel::Ok)).await;
        let totals = gateway.totals().await;
        assert_eq!([totals.recovered, totals.gave_up, totals.abandoned], [episode, 0, 0]);
        assert_eq!(totals.fallbacks, totals.failures);
    }
}
