//! Subscribers come back with cursors that are older than a gateway's memory.

use super::rig::*;

#[tokio::test]
async fn old_cursors_resume_from_the_journal_and_leave_no_consumers() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 1, "").await;
    let cursor = rig.ledger.book().cursor.clone();
    rig.producer.start();
    // More than a subscriber reads from the journal in one turn.
    for round in 0..10 {
        let wordy = |n| Failure {
            detail: "words ".repeat(300),
            ..block(&format!("wordy/{round}/{n}"))
        };
        rig.producer.store("wordy", (0..30).map(wordy)).await;
        rig.flows().await;
    }

    // A new gateway has only the newest frame in memory.
    rig.fleet.add(&[]).await.ready().await;
    let late: Vec<_> = (0..20)
        .map(|_| Ledger::resume(&rig.fleet.gateways[1], &cursor))
        .collect();
    let (mark, mut most) = (rig.producer.mark().await, 0);
    eventually("the late subscribers to catch up", async || {
        most = most.max(rig.producer.consumers().await);
        late.iter()
            .all(|ledger| ledger.book().standing.values().any(|scope| *scope == mark))
    })
    .await;
    // The owner's, the follower's, four turns, and as many again that are being deleted.
    assert!(most <= 10, "{most} consumers");
    rig.settle_without_gaps().await;
    for ledger in &late {
        ledger.until_counted(rig.producer.sent()).await;
        assert_eq!((ledger.book().snapshots, ledger.book().gaps.len()), (0, 0));
    }

    // The server would drop idle consumers too, but only after 15 s.
    let deleted = async |rig: &Rig, left| {
        let since = Instant::now();
        eventually(&format!("{left} consumers"), async || {
            rig.producer.consumers().await == left
        })
        .await;
        assert!(
            since.elapsed() < Duration::from_secs(8),
            "consumers were left for the server to drop"
        );
    };
    deleted(&rig, 2).await;
    drop(late);
    for left in [1, 0] {
        assert!(rig.fleet.remove(left).process.terminate().await.success());
        deleted(&rig, left as u64).await;
    }
}

#[tokio::test]
async fn a_cursor_older_than_the_journal_gets_a_gap_and_a_snapshot() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(
        &nats.url,
        1,
        "nats.journal_max_bytes = '1088KiB'\nlimits = { state_bytes = '256KiB', history_bytes = '16KiB' }",
    )
    .await;
    let cursor = rig.ledger.book().cursor.clone();
    rig.producer.start();
    eventually("checkpoints", async || {
        rig.fleet.metric("faultgate_checkpoints_total").await >= 4.0
    })
    .await;
    let gateway = rig.fleet.add(&[]).await;
    let late = Ledger::resume(gateway, &cursor);
    late.until("a snapshot", |book| book.snapshots > 0).await;
    assert_eq!(
        late.book().gaps.iter().map(Gap::reason).collect::<Vec<_>>(),
        [GapReason::CursorExpired]
    );
    assert_eq!(gateway.metric("faultgate_subscriber_resets_total").await, 1.0);
    rig.settle_without_gaps().await;
    late.until_agrees_with(&rig.fleet.gateways[0]).await;
}
