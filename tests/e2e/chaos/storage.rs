//! The streams lose what they hold, or have no room.

use super::rig::*;

const SECOND: Duration = Duration::from_secs(1);

fn reasons(ledger: &Ledger) -> Vec<GapReason> {
    ledger.book().gaps.iter().map(Gap::reason).collect()
}

#[tokio::test]
async fn input_evicted_unread_is_a_gap_of_the_right_size() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 1, "nats.input_max_bytes = '1MiB'").await;
    rig.producer.start();
    rig.producer.run_for(SECOND).await;
    rig.fleet.kill(0);
    let wordy = Failure {
        detail: "words ".repeat(2000),
        ..mistake("wordy")
    };
    for _ in 0..30 {
        rig.producer
            .store("wordy", vec![wordy.clone(); FAILURES_PER_MESSAGE as usize])
            .await;
    }
    rig.fleet.add(&[]).await;
    rig.flows().await;
    assert!(
        reasons(&rig.ledger)
            .iter()
            .all(|&reason| reason == GapReason::InputEvicted)
    );
    let lost: u64 = rig.ledger.book().gaps.iter().map(|gap| gap.lost_messages).sum();
    assert!(lost >= 10, "{lost}");
    rig.lost = lost * FAILURES_PER_MESSAGE;
    rig.settle().await;
    assert_eq!(rig.fleet.metric("faultgate_input_lost_total").await, lost as f64);
    report(format!("{lost} messages were reported lost, and the rest counted once"));
}

#[tokio::test]
async fn the_input_stream_is_deleted() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 2, "").await;
    rig.producer.start();
    rig.producer.run_for(SECOND).await;
    rig.flows().await;
    let read_before = rig.ledger.book().counted;
    rig.producer.streams(&format!("DELETE.{INPUT}"), Value::Null).await;
    let (stored_before, since) = (rig.producer.sent() + FAILURES_PER_MESSAGE, Instant::now());
    rig.flows().await;
    report(format!("resumed after {:.2?}", since.elapsed()));
    assert_eq!(reasons(&rig.ledger), [GapReason::InputReset]);

    // What the stream held unread went with it, and no gateway can know how much that was.
    rig.producer.stop().await;
    rig.flows().await;
    rig.lost = rig
        .producer
        .sent()
        .checked_sub(rig.fleet.gateways[0].totals().await.failures)
        .unwrap();
    assert!(rig.lost <= stored_before - read_before);
    report(format!("{} failures were lost with the stream", rig.lost));
    rig.producer.start();
    rig.producer.run_for(SECOND).await;
    rig.settle().await;
    rig.check_metrics().await;
}

#[tokio::test]
async fn the_journal_is_deleted() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 2, "").await;
    let on_follower = Ledger::on(&rig.fleet.gateways[1]).await;
    rig.producer.start();
    let before = rig.producer.mark().await;
    rig.producer.run_for(SECOND).await;
    on_follower.until_open(&before).await;
    rig.producer.streams(&format!("DELETE.{JOURNAL}"), Value::Null).await;
    let since = Instant::now();
    for ledger in [&rig.ledger, &on_follower] {
        ledger.until("a second snapshot", |book| book.snapshots == 2).await;
        assert_eq!(reasons(ledger), [GapReason::JournalReset]);
        ledger.until_open(&before).await;
    }
    report(format!("resumed after {:.2?}", since.elapsed()));

    // The snapshot stands in for some notices. The totals stay exact, and so does the feed from then on.
    rig.producer.stop().await;
    rig.flows().await;
    rig.ledger.until_quiet().await;
    rig.missed = rig.producer.sent().saturating_sub(rig.ledger.book().counted);
    report(format!("the subscriber missed the notices of {} failures", rig.missed));
    rig.producer.start();
    rig.producer.run_for(SECOND).await;
    rig.settle().await;
}

/// Waits for the feed to name the cause, then checks that nothing is lost once `make_room` has run.
async fn recover_from_no_room(mut rig: Rig, make_room: &str, body: Value) {
    rig.ledger
        .until("word of a full journal", |book| {
            book.troubles.contains_key(&TroubleKind::Journal)
        })
        .await;
    assert!(rig.ledger.book().troubles[&TroubleKind::Journal].contains("give JetStream more storage"));
    rig.producer.streams(make_room, body).await;
    let since = Instant::now();
    rig.flows().await;
    report(format!("resumed {:.2?} after there was room", since.elapsed()));
    rig.ledger.until("a live feed", |book| !book.stale).await;
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
}

#[tokio::test]
async fn a_neighbour_fills_the_server() {
    let server = Server::single("max_file_store: 16MB").await;
    let config = "limits = { state_bytes = '896KiB', history_bytes = '128KiB' }\n[nats]\njournal_max_bytes = '4MiB'\ninput_max_bytes = '4MiB'";
    let mut rig = Rig::start(&server.url, 2, config).await;
    rig.producer.start();
    rig.producer
        .streams(
            "CREATE.NEIGHBOUR",
            json!({ "name": "NEIGHBOUR", "subjects": ["neighbour"] }),
        )
        .await;
    for size in [512 << 10, 16 << 10, 512, 16] {
        for _ in 0..40 {
            // The last of each size are refused.
            rig.producer
                .client()
                .request("neighbour", vec![0; size].into())
                .await
                .unwrap();
        }
    }
    recover_from_no_room(rig, "DELETE.NEIGHBOUR", Value::Null).await;
}

#[tokio::test]
async fn the_journal_is_full() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 2, "").await;
    let (roomy, update) = (
        rig.producer.info(JOURNAL).await["config"].take(),
        format!("UPDATE.{JOURNAL}"),
    );
    let mut tight = roomy.clone();
    tight["max_bytes"] = json!(32 << 10);
    rig.producer.streams(&update, tight).await;
    rig.producer.start();
    recover_from_no_room(rig, &update, roomy).await;
}

#[tokio::test]
async fn a_crash_loop_in_checkpoints_does_not_fill_the_journal() {
    const CHECKPOINTS: &str = "faultgate.default.journal.checkpoints";
    const THIRD_CHUNK: Link = Link::StallAt("HPUB faultgate.default.journal.checkpoints", 2);
    let nats = Nats::start().await;
    let proxy = Proxy::to(&nats.url).await;
    let config = "nats.journal_max_bytes = '32MiB'\nlimits.state_bytes = '7MiB'\nlimits.history_bytes = '1MiB'";
    let mut rig = Rig::through(&proxy.url, &nats.url, 1, config).await;
    rig.producer.start();
    proxy.set(THIRD_CHUNK);
    for round in 0..25 {
        let wordy = |n| Failure {
            detail: "words ".repeat(300),
            ..block(&format!("wordy/{round}/{n}"))
        };
        rig.producer.store("wordy", (0..30).map(wordy)).await;
    }

    // In the full form, the abandoned chunks add up to more than the journal holds.
    for _ in 0..short_or_full(4, 70) {
        proxy.until(Link::Stalled).await;
        rig.fleet.kill(0);
        proxy.reset(THIRD_CHUNK).await;
        let info = rig
            .producer
            .streams(&format!("INFO.{JOURNAL}"), json!({ "subjects_filter": CHECKPOINTS }))
            .await;
        assert_eq!(
            info["state"]["subjects"][CHECKPOINTS], 3,
            "the first checkpoint, and two chunks of the last try"
        );
        rig.fleet.add(&[]).await;
    }
    proxy.set(Link::Up);
    rig.fleet.gateways[0]
        .metric_reaches("faultgate_checkpoints_total", 1.0)
        .await;
    rig.fleet.add(&[]).await;
    rig.settle_without_gaps().await;
}
