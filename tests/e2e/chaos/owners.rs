//! The owner is killed, stopped or paused.

use super::rig::*;

/// Small enough for checkpoints to fall among the faults.
const SMALL: &str = "nats.journal_max_bytes = '4MiB'\nlimits = { state_bytes = '896KiB', history_bytes = '128KiB' }";

async fn kill_the_owner(gateways: usize) {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, gateways, SMALL).await;
    rig.producer.start();
    let mut times = Vec::new();
    for _ in 0..short_or_full(5, 50) {
        rig.producer.run_for(Duration::from_millis(fastrand::u64(..1200))).await;
        let (owner, killed) = (rig.fleet.owner().await, Instant::now());
        rig.fleet.kill(owner);
        if gateways == 1 {
            rig.fleet.add(&[]).await;
        }
        rig.flows().await;
        times.push(killed.elapsed());
        if gateways > 1 {
            rig.fleet.add(&[]).await;
        }
    }
    rig.settle_without_gaps().await;
    rig.check_incidents_and_counts().await;
    check_times("resumed after kill -9", times, Duration::from_secs(5));
}

#[tokio::test]
async fn a_lone_owner_is_killed_and_restarted() {
    kill_the_owner(1).await;
}

#[tokio::test]
async fn the_owner_among_three_is_killed() {
    kill_the_owner(3).await;
}

#[tokio::test]
async fn a_rolling_restart_hands_the_lane_over() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 3, SMALL).await;
    rig.producer.start();
    let mut times = Vec::new();
    for _ in 0..short_or_full(4, 20) {
        rig.producer.run_for(Duration::from_millis(fastrand::u64(..800))).await;
        let owner = rig.fleet.owner().await;
        let (mut old, signalled) = (rig.fleet.remove(owner), Instant::now());
        let resumed = async {
            // Only the next owner may deliver the mark.
            rig.fleet.owner().await;
            rig.flows().await;
            signalled.elapsed()
        };
        let (status, time) = tokio::join!(old.process.terminate(), resumed);
        assert!(status.success(), "{status}");
        old.process.logged("released the lane").await;
        times.push(time);
        rig.fleet.add(&[]).await.ready().await;
    }
    rig.settle_without_gaps().await;
    rig.check_incidents_and_counts().await;
    check_times("resumed after SIGTERM", times, Duration::from_secs(1));
}

#[tokio::test]
async fn an_owner_paused_past_its_lease_steps_down() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 2, SMALL).await;
    let ledgers = [
        Ledger::on(&rig.fleet.gateways[0]).await,
        Ledger::on(&rig.fleet.gateways[1]).await,
    ];
    rig.producer.start();
    let mut times = Vec::new();
    for round in 0..short_or_full(1, 4) {
        let (owner, other) = (round % 2, 1 - round % 2);
        rig.producer.run_for(Duration::from_secs(1)).await;
        let (paused, since) = (&rig.fleet.gateways[owner], Instant::now());
        paused.process.signal("STOP");
        ledgers[other].until("word of a stale feed", |book| book.stale).await;
        assert!(ledgers[other].book().troubles.contains_key(&TroubleKind::NoOwner));
        ledgers[other].until_open(&rig.producer.mark().await).await;
        times.push(since.elapsed());

        let claimed = claims(paused);
        paused.process.signal("CONT");
        ledgers[owner].until_open(&rig.producer.mark().await).await;
        assert_eq!(
            paused.process.times_logged("the journal has another writer"),
            round / 2 + 1
        );
        assert_eq!((claims(paused), paused.metric("faultgate_owner").await), (claimed, 0.0));
        assert_eq!(paused.metric("faultgate_conditions").await, 0.0);
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    rig.check_incidents_and_counts().await;
    for ledger in &ledgers {
        ledger.until_counted(rig.producer.sent()).await;
    }
    check_times("resumed after SIGSTOP", times, LEASE + Duration::from_secs(5));
}

#[tokio::test]
async fn a_healthy_owner_keeps_its_lane_whether_idle_or_busy() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 3, "").await;
    let started = Instant::now();
    while started.elapsed() < LEASE {
        rig.ledger.until_quiet().await;
    }
    rig.producer.start();
    rig.fleet.add(&[]).await.ready().await;
    rig.producer
        .run_for(short_or_full(Duration::from_secs(2), 2 * LEASE))
        .await;
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    assert_eq!(rig.fleet.gateways.iter().map(claims).collect::<Vec<_>>(), [1, 0, 0, 0]);
}
