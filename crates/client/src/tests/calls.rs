//! Dependencies, environments and the counts of calls.

use std::{future::ready, io};

use tokio::time::sleep;

use super::*;
use crate::{RetryPolicy, calls::FailedCall, failure, v1::Calls};

fn refused() -> Failure {
    failure(&io::Error::from(io::ErrorKind::ConnectionRefused))
}

fn with_status(http_status: u32) -> Failure {
    Failure {
        http_status,
        ..Failure::default()
    }
}

fn calls(stream: &Stream) -> Vec<Calls> {
    let calls_of = |kind| match kind {
        Kind::Calls(calls) => Some(calls),
        _ => None,
    };
    stream.records().into_iter().filter_map(calls_of).collect()
}

/// Waits for the next counts to leave, and gives all so far as `dependency@scope ok/failed`.
async fn counts(stream: &Stream) -> Vec<String> {
    sleep(secs(3)).await;
    let words = |it: &Calls| format!("{}@{} {}/{}", it.dependency, it.scope, it.ok, it.failed);
    calls(stream).iter().map(words).collect()
}

#[tokio::test(start_paused = true)]
async fn every_record_carries_the_dependency_and_the_environment() {
    let stream = Stream::default();
    let builder = Reporter::builder("api").environment("staging");
    let reporter = builder.start(None, |_| stream.clone()).unwrap();
    let db = reporter.dependency("db:5432").scoped("acme");
    let operation = db.operation("op");
    // Its outcome names the reporter's dependency, and would miss a failure on another.
    operation.report(Failure {
        dependency: "other".into(),
        ..coded("X")
    });
    operation.fell_back();
    db.recovered("X");
    db.call_failed(refused());
    reporter.report(Failure {
        dependency: "own".into(),
        ..coded("Y")
    });
    sleep(secs(2)).await;

    let names = |kind| match kind {
        Kind::Failure(it) => format!("failure {} {}", it.dependency, it.environment),
        Kind::Outcome(it) => format!("{:?} {} {}", it.kind(), it.dependency, it.environment),
        Kind::Calls(it) => format!("calls {} {}", it.dependency, it.environment),
        other => panic!("{other:?}"),
    };
    let named: Vec<_> = stream.records().into_iter().map(names).collect();
    let expected = [
        "failure db:5432 staging",
        "FellBack db:5432 staging",
        "Recovered db:5432 staging",
        "failure db:5432 staging",
        "failure own staging",
        "calls db:5432 staging",
    ];
    assert_eq!(named, expected);
    assert!(!calls(&stream)[0].instance.is_empty());
}

#[tokio::test(start_paused = true)]
async fn calls_are_sent_each_second_from_a_failure_until_it_is_long_past() {
    let (reporter, stream) = start();
    let db = reporter.dependency("db");
    let work_for = async |seconds| {
        for _ in 0..10 * seconds {
            db.call_worked();
            reporter.dependency("cache").call_worked();
            sleep(Duration::from_millis(100)).await;
        }
    };
    work_for(5).await;
    assert_eq!(lock(&stream.0).tries, 0);

    db.call_failed(refused());
    work_for(100).await;
    let sent = calls(&stream);
    assert!((28..=31).contains(&sent.len()), "{}", sent.len());
    assert!(sent.iter().all(|it| it.dependency == "db"));
    assert_eq!(sent.iter().map(|it| it.failed).sum::<u32>(), 1);
    assert_eq!(sent.iter().map(|it| it.ok).sum::<u32>(), 300);
}

#[tokio::test(start_paused = true)]
async fn the_first_success_after_a_failure_counts_however_late_but_only_in_its_scope() {
    let (reporter, stream) = start();
    let api = reporter.dependency("api");
    api.scoped("acme").call_failed(with_status(401));
    sleep(secs(3600)).await;
    api.scoped("acme2").call_worked();
    api.call_worked();
    api.scoped("acme/chat7").call_worked();
    assert_eq!(counts(&stream).await, ["api@acme/chat7 1/0"]);
}

#[tokio::test(start_paused = true)]
async fn a_success_before_a_rejected_key_is_not_sent_after_it() {
    let (reporter, stream) = start();
    let api = reporter.dependency("api");
    api.call_failed(with_status(401));
    api.call_worked();
    api.call_failed(with_status(401));
    assert_eq!(counts(&stream).await, [""; 0]);

    api.call_worked();
    api.call_failed(with_status(404));
    assert_eq!(counts(&stream).await, ["api@ 1/0"]);
}

#[tokio::test(start_paused = true)]
async fn retries_and_fallbacks_count_their_calls_but_only_on_a_dependency() {
    let (reporter, stream) = start();
    let unreachable = || ready(io::Result::<()>::Err(io::ErrorKind::HostUnreachable.into()));
    let at_once = RetryPolicy::default().backoff(Duration::ZERO, Duration::ZERO);
    for reporter in [reporter.clone(), reporter.dependency("db")] {
        let operation = reporter.operation("");
        operation.retry(at_once, failure, unreachable).await.unwrap_err();
        reporter.retry(|| ready(io::Result::Ok(()))).await.unwrap();
        reporter.fallback("a", ()).primary(unreachable).get().await;
        let working = || ready(io::Result::Ok(()));
        reporter.fallback("b", ()).primary(working).get().await;
    }
    assert_eq!(counts(&stream).await, ["db@ 2/4"]);
}

#[tokio::test(start_paused = true)]
async fn calls_do_not_wait_out_an_outage_and_are_no_loss() {
    let (reporter, stream) = start();
    let db = reporter.dependency("db");
    stream.set(Link::Down);
    db.call_failed(refused());
    for _ in 0..10 {
        db.call_worked();
        sleep(secs(1)).await;
    }
    sleep(secs(3)).await;
    stream.set(Link::Up);
    reporter.flush(secs(60)).await.unwrap();
    db.call_worked();

    assert_eq!(counts(&stream).await, ["db@ 1/0"]);
    assert_eq!(stream.failures().len(), 1);
    let stats = reporter.stats();
    assert_eq!([stats.pending, stats.stored, stats.dropped], [0, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_dependencies_is_bounded_and_the_latest_are_kept() {
    let (reporter, stream) = start();
    let host = |number| reporter.dependency(&format!("host{number}"));
    for number in 0..300 {
        host(number).call_failed(refused());
        sleep(Duration::from_millis(1)).await;
    }
    assert_eq!(counts(&stream).await.len(), 200);

    (0..300).for_each(|number| host(number).call_worked());
    let expected: Vec<_> = (200..300).map(|number| format!("host{number}@ 1/0")).collect();
    assert_eq!(counts(&stream).await[200..], expected);
}

#[tokio::test(start_paused = true)]
async fn only_connection_errors_timeouts_408_and_5xx_are_failed_calls() {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, InvalidData, NetworkUnreachable, PermissionDenied, TimedOut};
    let of_kind = |kind| failure(&io::Error::from(kind));
    let elapsed = tokio::time::timeout(secs(1), sleep(secs(2))).await.unwrap_err();
    let mut unavailable = vec![refused(), failure(&elapsed), coded("upstream_timeout")];
    unavailable.extend([BrokenPipe, ConnectionReset, NetworkUnreachable, TimedOut].map(of_kind));
    unavailable.extend([408, 500, 529].map(with_status));
    for failure in unavailable {
        assert_eq!(FailedCall::of(&failure), FailedCall::Unavailable, "{failure:?}");
    }

    let mut others = vec![coded("CARD_DECLINED"), of_kind(InvalidData), of_kind(PermissionDenied)];
    others.extend([401, 403, 429].map(with_status));
    for failure in others {
        assert_eq!(FailedCall::of(&failure), FailedCall::Other, "{failure:?}");
    }
    let bad_parameter = Failure {
        message: "timeout must be positive".into(),
        ..with_status(400)
    };
    assert_eq!(FailedCall::of(&bad_parameter), FailedCall::BadRequest);
}
