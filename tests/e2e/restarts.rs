//! What outlives a gateway: conditions, counts and cursors.

use std::time::{Duration, Instant};

use crate::harness::*;

/// The smallest journal, which takes a checkpoint every 64 KiB.
pub(crate) const SMALL_JOURNAL: &str =
    "[nats]\njournal_max_bytes = '1088KiB'\n[limits]\nstate_bytes = '256KiB'\nhistory_bytes = '16KiB'";
/// Repeats are held until something forces them out.
const HOLD_REPEATS: &str = "[rules]\nrepeat_window = '1h'\ntier_b_quiet = '2h'";

#[tokio::test]
async fn a_block_outlives_a_reconnect_and_a_kill() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    nats.send([block("acme"), outage("acme")]).await;
    nats.send([outcome(OutcomeKind::Reconnected, "acme")]).await;
    feed.until_told("reconnected B DOWN @acme").await;
    let standing = gateway.conditions().await;
    assert_eq!(standing.iter().map(name).collect::<Vec<_>>(), ["A UNPAID @acme"]);

    drop(gateway);
    let feed = Gateway::on(&nats).start().await.feed().await;
    assert_eq!((feed.snapshot, feed.status.level()), (standing, StatusLevel::Blocked));
}

#[tokio::test]
async fn a_cursor_from_before_a_restart_resumes_with_what_came_meanwhile() {
    let (nats, gateway) = stack().await;
    let (mut feed, mut witness) = (gateway.feed().await, gateway.feed().await);
    nats.send([block("read")]).await;
    feed.until_counted(1).await;
    nats.send([block("unread")]).await;
    witness.until_counted(2).await;
    drop(gateway);
    nats.store([block("meanwhile")]).await;

    let gateway = Gateway::on(&nats).spawn().await;
    feed.resume(&gateway).await;
    feed.until_counted(3).await;
    assert_eq!(
        feed.told(),
        ["read", "unread", "meanwhile"].map(|scope| format!("opened A UNPAID @{scope} x1"))
    );
    assert_eq!((feed.snapshots, feed.gaps.len()), (1, 0));
}

#[tokio::test]
async fn a_restart_from_a_checkpoint_keeps_conditions_and_totals_and_expires_old_cursors() {
    let nats = Nats::start().await;
    let gateway = Gateway::on(&nats).config(SMALL_JOURNAL).start().await;
    let (mut feed, mut sleeper) = (gateway.feed().await, gateway.feed().await);
    nats.send([block("acme"), outage("acme")]).await;
    for round in 1..=5 {
        let wordy = |n| Failure {
            message: "word ".repeat(200),
            ..block(&format!("churn/{round}/{n}"))
        };
        nats.send((0..60).map(wordy)).await;
        feed.until_counted(2 + round * 60).await;
        nats.send([outcome(OutcomeKind::Recovered, "churn")]).await;
    }
    eventually("the last recoveries", async || gateway.totals().await.recovered == 300).await;
    assert!(gateway.metric("faultgate_checkpoints_total").await >= 3.0);
    let before = (gateway.conditions().await, gateway.totals().await);
    assert_eq!(before.0.len(), 2);

    drop(gateway);
    let gateway = Gateway::on(&nats).config(SMALL_JOURNAL).start().await;
    assert_eq!((gateway.conditions().await, gateway.totals().await), before);
    sleeper.resume(&gateway).await;
    sleeper.until("a fresh snapshot", |feed| feed.snapshots == 2).await;
    assert_eq!(
        sleeper.gaps.iter().map(Gap::reason).collect::<Vec<_>>(),
        [GapReason::CursorExpired]
    );
    assert_eq!(sleeper.snapshot, before.0);
}

#[tokio::test]
async fn a_second_replica_takes_over_from_a_killed_owner_and_counts_each_failure_once() {
    let nats = Nats::start().await;
    let owner = Gateway::on(&nats).config("instance = 'first'").start().await;
    let second = Gateway::on(&nats).config("instance = 'second'").start().await;
    assert_eq!(
        (&*second.lane().await.owner, second.metric("faultgate_owner").await),
        ("first", 0.0)
    );
    let (mut moving, mut staying) = (owner.feed().await, second.feed().await);
    let storm = async || {
        for _ in 0..10 {
            nats.store((0..200).map(|n| mistake(&format!("tenant{n}")))).await;
        }
    };
    nats.store([block("acme")]).await;
    storm().await;
    moving.until("part of the storm", |feed| feed.counted() > 1).await;
    storm().await;
    drop(owner);
    storm().await;

    moving.resume(&second).await;
    assert_eq!(
        moving.until_counted(6001).await.told(),
        staying.until_counted(6001).await.told()
    );
    assert_eq!((moving.snapshots, moving.gaps.len()), (1, 0));
    assert_eq!(
        (&*second.lane().await.owner, second.totals().await.failures),
        ("second", 6001)
    );
    second.metric_reaches("faultgate_conditions", 1.0).await;
}

#[tokio::test]
async fn a_follower_serves_the_feed_and_never_claims() {
    let (nats, mut owner) = stack().await;
    let follower = Gateway::on(&nats).flags(&["--follow"]).start().await;
    let mut feed = follower.feed().await;
    follower.send([block("acme")]).await;
    feed.until_counted(1).await;

    owner.process.terminate().await;
    let ownerless = |beat: &FeedHeartbeat| {
        beat.troubles
            .iter()
            .any(|trouble| trouble.kind() == TroubleKind::NoOwner)
    };
    feed.until("word of the missing owner", |feed| {
        feed.heartbeat.as_ref().is_some_and(ownerless)
    })
    .await;
    assert_eq!(follower.metric("faultgate_owner").await, 0.0);
    follower.send([block("beta")]).await;
    let _owner = Gateway::on(&nats).start().await;
    feed.until_counted(2).await;
}

#[tokio::test]
async fn sigterm_flushes_to_open_streams_and_exits_in_five_seconds() {
    let nats = Nats::start().await;
    let mut gateway = Gateway::on(&nats).config(HOLD_REPEATS).start().await;
    let (mut feed, mut events) = (gateway.feed().await, Events::open(&gateway, "", None).await);
    events.next().await.unwrap();
    nats.send([outage("acme")]).await;
    feed.until_counted(1).await;
    events.update().await;
    nats.store(vec![outage("acme"); 4]).await;

    let asked = Instant::now();
    assert!(gateway.process.terminate().await.success());
    assert!(
        asked.elapsed() < Duration::from_secs(5),
        "it took {:?}",
        asked.elapsed()
    );
    assert_eq!(feed.until_closed().await.code(), tonic::Code::Unavailable);
    assert_eq!(feed.told(), ["opened B DOWN @acme x1", "repeated B DOWN @acme x4"]);
    assert_eq!(events.update().await.0, ["repeated B DOWN @acme x4"]);
    assert_eq!(events.next().await, None);
}
