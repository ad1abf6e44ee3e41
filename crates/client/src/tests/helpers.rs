//! Retries, fallback chains and heartbeats.

use std::{
    future::{Ready, pending, ready},
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::{RetryPolicy, Served, Source, failure, v1::Retry};

fn failing(mut times: u32) -> impl FnMut() -> Ready<io::Result<()>> {
    move || {
        let result = if times == 0 {
            Ok(())
        } else {
            Err(io::Error::other("refused"))
        };
        times = times.saturating_sub(1);
        ready(result)
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_reports_each_attempt_its_wait_and_the_recovery() {
    let (reporter, stream) = start();
    reporter.retry(failing(0)).await.unwrap();
    let (began, spawned) = (Instant::now(), reporter.clone());
    tokio::spawn(async move { spawned.retry(failing(2)).await })
        .await
        .unwrap()
        .unwrap();
    let took = began.elapsed().as_millis() as u64;

    let story = stream.story(&reporter).await;
    let failures = stream.failures();
    assert_eq!(
        story,
        [
            "attempt 1 of 3",
            "attempt 2 of 3",
            &format!("Recovered {}", failures[1].correlation_id)
        ]
    );
    let waits: Vec<_> = failures
        .iter()
        .map(|it| it.retry.unwrap().after.unwrap().millis())
        .collect();
    assert!(
        (1000..=2000).contains(&waits[0]) && (2000..=4000).contains(&waits[1]),
        "{waits:?}"
    );
    assert!(took.abs_diff(waits[0] + waits[1]) <= 4);
}

#[tokio::test(start_paused = true)]
async fn the_last_attempt_is_the_give_up() {
    let (reporter, stream) = start();
    reporter.retry(failing(9)).await.unwrap_err();
    assert_eq!(
        stream.story(&reporter).await,
        ["attempt 1 of 3", "attempt 2 of 3", "attempt 3 of 3"]
    );
    assert_eq!(stream.failures()[2].retry.unwrap().after, None);
}

#[tokio::test(start_paused = true)]
async fn work_that_is_unsafe_or_hopeless_is_not_retried() {
    for described in [
        Failure {
            retryable: Some(false),
            ..coded("X")
        },
        Failure {
            partial_output: true,
            ..coded("X")
        },
        Failure {
            may_still_be_running: true,
            ..coded("X")
        },
    ] {
        let (reporter, stream) = start();
        reporter
            .operation("op")
            .retry(RetryPolicy::default(), |_| described.clone(), failing(1))
            .await
            .unwrap_err();
        assert_eq!(stream.story(&reporter).await, ["attempt 1 of 1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_as_long_as_it_is_asked_to() {
    let (reporter, _) = start();
    let retry = Some(Retry {
        after: Some(secs(90).into()),
        ..Retry::default()
    });
    let began = Instant::now();
    let describe = |error: &io::Error| Failure {
        retry,
        ..failure(error)
    };
    reporter
        .operation("op")
        .retry(RetryPolicy::default(), describe, failing(1))
        .await
        .unwrap();
    assert_eq!(began.elapsed(), secs(90));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_retry_is_interrupted() {
    let (reporter, stream) = start();
    let policy = RetryPolicy::default()
        .attempts(5)
        .backoff(Duration::MAX, Duration::ZERO);
    timeout(secs(1), reporter.operation("op").retry(policy, failure, failing(9)))
        .await
        .unwrap_err();
    assert_eq!(stream.story(&reporter).await, ["attempt 1 of 5", "Interrupted op"]);
}

#[tokio::test(start_paused = true)]
async fn a_chain_falls_back_heals_by_itself_and_then_has_a_cache() {
    let (reporter, stream) = start();
    let up = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&up);
    let fetch = move || {
        ready(if seen.load(Relaxed) {
            Ok(7)
        } else {
            Err(io::Error::other("refused"))
        })
    };
    let chain = reporter.fallback("models", 0).primary(fetch);

    assert_eq!(
        chain.get().await,
        Served {
            value: 0,
            source: Source::Default
        }
    );
    up.store(true, Relaxed);
    assert_eq!(
        chain.get().await.source,
        Source::Default,
        "callers leave a failing primary alone"
    );
    assert_eq!(chain.live().await, 7);
    assert_eq!(
        chain.get().await,
        Served {
            value: 7,
            source: Source::Live
        }
    );
    up.store(false, Relaxed);
    assert_eq!(
        chain.get().await,
        Served {
            value: 7,
            source: Source::Cached
        }
    );
    drop(chain);
    sleep(secs(100)).await;
    let story = [
        "models on default",
        "Recovered fallback:models",
        "models on cache",
        "Closed fallback:models",
    ];
    for failure in stream.failures() {
        let retry = failure.retry.unwrap();
        assert_eq!([retry.attempt, retry.max_attempts], [1, 1], "it says that it fell back");
    }
    assert_eq!(stream.story(&reporter).await, story);
}

#[tokio::test(start_paused = true)]
async fn a_primary_that_hangs_is_timed_out_and_tried_for_ever() {
    let (reporter, stream) = start();
    let chain = reporter
        .fallback("models", 0)
        .cached(Some(3))
        .timeout(secs(2))
        .primary(pending::<io::Result<_>>);
    assert_eq!(
        chain.get().await,
        Served {
            value: 3,
            source: Source::Cached
        }
    );
    sleep(secs(3600)).await;
    assert!((58..125).contains(&stream.failures().len()));
    assert_eq!(stream.failures()[0].message, "models timed out after 2s");
}

#[tokio::test(start_paused = true)]
async fn a_first_success_ends_what_an_earlier_run_left_standing() {
    let (reporter, stream) = start();
    let chain = reporter.fallback("models", 0).primary(|| ready(io::Result::Ok(1)));
    assert_eq!((chain.live().await, chain.get().await.value), (1, 1));
    assert_eq!(stream.story(&reporter).await, ["Recovered fallback:models"]);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_says_that_it_stops_only_when_told_to() {
    for (stop, story) in [(true, &["beat", "beat", "beat", "stop"][..]), (false, &["beat"; 3])] {
        let (reporter, stream) = start();
        let heartbeat = reporter.heartbeat("worker", secs(10));
        sleep(secs(25)).await;
        if stop {
            heartbeat.stop()
        } else {
            drop(heartbeat)
        }
        sleep(secs(60)).await;
        assert_eq!(stream.story(&reporter).await, story);
    }
}
