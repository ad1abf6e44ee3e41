//! Replicas whose clocks are wrong, and a NATS whose clock is set.

use faultgate_proto::v1::Heartbeat;

use super::*;
use crate::simulation::traffic::outage;

const DAY: i64 = 86_400_000;

fn assert_on_time(nats: &Nats, lane: &Lane) {
    assert_eq!(lane.time(), nats.now());
    let age = nats.now() - committed(lane).state.summary.time;
    assert!(age <= 2_100, "the last frame is dated {age} ms ago");
}

fn codes(lane: &Lane) -> Vec<String> {
    committed(lane)
        .state
        .entries()
        .map(|entry| entry.description.code.clone())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn no_wall_clock_reaches_the_lane() {
    for skew in [DAY, -DAY] {
        let nats = Nats::new();
        let owner = nats
            .start(
                "owner",
                Quirks {
                    skew,
                    ..Quirks::default()
                },
            )
            .await;
        let follower = nats
            .start(
                "follower",
                Quirks {
                    skew,
                    follow: true,
                    input: None,
                },
            )
            .await;
        seconds(3).await;
        assert_on_time(&nats, &owner);
        assert_on_time(&nats, &follower);

        let sent_at = nats.now();
        nats.block("acme").await;
        assert_eq!(
            committed(&follower)
                .state
                .entries()
                .next()
                .unwrap()
                .description
                .first_seen,
            sent_at
        );
        assert_eq!(follower.health.report().troubles, []);
    }
}

/// An outage and a heartbeat that were reported while the clock was a day ahead.
async fn a_day_ahead() -> (Nats, Arc<Lane>) {
    let nats = Nats::new();
    nats.step.store(DAY, Ordering::Relaxed);
    let owner = nats.start("first", Quirks::default()).await;
    let beat = Heartbeat {
        interval: Some(Duration::from_secs(10).into()),
        ..Heartbeat::default()
    };
    nats.publish(vec![Kind::Failure(outage("acme")), Kind::Heartbeat(beat)]);
    seconds(1).await;
    (nats, owner)
}

/// Batches close in time, nothing has ended, and the missed heartbeats are noticed neither early nor a day late.
async fn assert_back_in_step(nats: &Nats, lane: &Lane) {
    assert_on_time(nats, lane);
    nats.publish(vec![Kind::Failure(outage("zeta"))]);
    sleep(Duration::from_millis(150)).await;
    assert_eq!(codes(lane), ["LINK_DOWN", "LINK_DOWN"]);
    seconds(40).await;
    assert!(codes(lane).contains(&"PRODUCER_SILENT".into()), "{:?}", codes(lane));
}

#[tokio::test(start_paused = true)]
async fn a_lane_that_was_left_ahead_is_set_back_by_its_next_owner() {
    let (nats, first) = a_day_ahead().await;
    stop(&first).await;
    nats.step.store(0, Ordering::Relaxed);
    let second = nats.start("second", Quirks::default()).await;
    assert_back_in_step(&nats, &second).await;
}

#[tokio::test(start_paused = true)]
async fn a_lane_follows_the_clock_of_nats_back_and_forward() {
    let (nats, owner) = a_day_ahead().await;
    let follower = nats
        .start(
            "follower",
            Quirks {
                follow: true,
                ..Quirks::default()
            },
        )
        .await;
    nats.step.store(0, Ordering::Relaxed);
    seconds(12).await;
    assert_on_time(&nats, &follower);
    assert_back_in_step(&nats, &owner).await;

    nats.step.store(DAY, Ordering::Relaxed);
    seconds(15).await;
    assert_on_time(&nats, &owner);
}
