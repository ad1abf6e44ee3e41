//! An engine that takes far longer than the lease over one message, or over a burst of them.

use faultgate_proto::v1::TroubleKind;

use super::*;
use crate::{lanes::SLOWNESS, simulation::traffic::outage};

const RECORDS: u64 = 3_200;

fn outages(count: u64) -> Vec<Kind> {
    vec![Kind::Failure(outage("acme")); count as usize]
}

/// An owner that takes half a second between looks at the clock, and a replica that would take its place.
async fn slow_owner(nats: &Nats) -> (Arc<Lane>, Arc<Lane>) {
    let owner = nats.start("owner", Quirks::default()).await;
    let standby = nats.start("standby", Quirks::default()).await;
    seconds(3).await;
    SLOWNESS.set(Duration::from_millis(500));
    (owner, standby)
}

/// Watches until `total` failures are counted. Returns each count on the way, and whether the feed was called behind.
async fn watch_until(standby: &Lane, total: u64) -> (Vec<u64>, bool) {
    let started = Instant::now();
    let mut counts = vec![0];
    let mut was_behind = false;
    while counts.last() != Some(&total) {
        seconds(1).await;
        let health = standby.health.report();
        assert!(!health.stale && standby.describe().owner == "owner", "{health:?}");
        assert!(
            started.elapsed() < Duration::from_secs(600),
            "it got no further than {counts:?}"
        );
        was_behind |= health.behind;
        counts.push(failures(standby));
    }
    assert!(
        started.elapsed() > faultgate_core::journal::ownership::LEASE,
        "the owner was not slow enough to tell"
    );
    counts.dedup();
    (counts, was_behind)
}

#[tokio::test(start_paused = true)]
async fn a_long_message_keeps_the_lease_and_counts_all_at_once() {
    let nats = Nats::new();
    let (_owner, standby) = slow_owner(&nats).await;
    nats.publish(outages(RECORDS));
    assert_eq!(watch_until(&standby, RECORDS).await, (vec![0, RECORDS], true));
    seconds(3).await;
    assert_eq!(standby.health.report().troubles, []);
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_slow_messages_keeps_the_lease() {
    let nats = Nats::new();
    let (_owner, standby) = slow_owner(&nats).await;
    for _ in 0..256 {
        nats.publish(outages(30));
    }
    let (counts, was_behind) = watch_until(&standby, 256 * 30).await;
    assert!(was_behind && counts.len() > 10, "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_stop_within_a_message_leaves_all_of_it_to_the_next_owner() {
    let nats = Nats::new();
    let (owner, standby) = slow_owner(&nats).await;
    nats.publish(outages(RECORDS));
    seconds(5).await;
    timeout(Duration::from_secs(2), stop(&owner)).await.unwrap();
    assert_eq!(failures(&owner), 0);
    SLOWNESS.set(Duration::ZERO);
    seconds(1).await;
    assert_eq!(
        (standby.describe().owner, failures(&standby)),
        ("standby".into(), RECORDS)
    );
}

#[tokio::test(start_paused = true)]
async fn health_speaks_while_the_owner_does_not_run() {
    let nats = Nats::new();
    let lane = nats.gateway("owner", Quirks::default());
    tokio::spawn(lanes::watch_health(Arc::clone(&lane)));
    let mut work = pin!(run_lane(Arc::clone(&lane)));
    timeout(Duration::from_secs(1), &mut work).await.unwrap_err();
    assert!(lane.is_ready());

    seconds(6).await;
    let health = lane.health.report();
    assert!(
        health.stale && health.troubles[0].kind() == TroubleKind::NoOwner,
        "{health:?}"
    );
}
