//! The main job: records in over NATS, and a tiered, batched, limited feed out over gRPC.

use std::collections::BTreeMap;

use crate::harness::*;

#[tokio::test]
async fn a_burst_is_one_update_and_keeps_its_tiers() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    nats.send(vec![outage("five"); 5]).await;
    feed.until_counted(5).await;
    nats.send(vec![mistake("hundred"); 100]).await;
    feed.until_counted(105).await;
    nats.send([block("a"), outage("a"), mistake("a"), mistake("b"), mistake("c")])
        .await;
    feed.until_counted(110).await;

    let mixed = ["A UNPAID @a", "B DOWN @a", "C TYPO @a", "C TYPO @b", "C TYPO @c"];
    let mixed = mixed.map(|name| format!("opened {name} x1")).join(", ");
    let updates: Vec<_> = feed.updates.iter().map(|update| told(update).join(", ")).collect();
    assert_eq!(
        updates,
        ["opened B DOWN @five x5", "opened C TYPO @hundred x100", &mixed]
    );
    assert_eq!(
        (feed.status.level(), &*feed.latest().service),
        (StatusLevel::Blocked, "api")
    );
}

#[tokio::test]
async fn a_storm_keeps_to_the_limit_is_counted_exactly_and_hides_no_rare_code() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    let failure = |n: u32| {
        let kind = if n.is_multiple_of(2) { outage } else { mistake };
        Failure {
            code: format!("CODE_{}", n % 20),
            ..kind(&format!("tenant{}", n / 20 % 1000))
        }
    };
    for batch in 0..200 {
        nats.store((batch * 500..(batch + 1) * 500).map(failure)).await;
        if batch == 100 {
            nats.store([Failure {
                code: "RARE".into(),
                ..mistake("acme")
            }])
            .await;
        }
    }
    feed.until_counted(100_001).await;
    assert!(feed.told().contains(&"opened C RARE @acme x1".into()));

    // By the gateway's own clock, however slowly the storm was sent.
    let seen = || {
        feed.notices()
            .map(|(_, condition)| condition.last_seen.unwrap().millis())
    };
    let seconds = (seen().max().unwrap() - seen().min().unwrap()) / 1000 + 3;
    let mut by_code = BTreeMap::new();
    for (_, condition) in feed.notices().filter(|(notice, _)| notice.kind() != NoticeKind::Ended) {
        *by_code.entry(&condition.code).or_insert(0) += 1;
    }
    assert!(
        by_code.values().all(|&notices| notices <= 50 + 10 * seconds),
        "in {seconds} s: {by_code:?}"
    );
    gateway.metric_reaches("faultgate_failures_total", 100_001.0).await;
    assert_eq!(gateway.totals().await.failures, 100_001);
}

#[tokio::test]
async fn seven_of_ten_recover_however_often_that_is_said() {
    let (nats, gateway) = stack().await;
    let (failures, outcomes) = seven_of_ten();
    nats.send(failures).await;
    for round in 1..=2 {
        nats.send(outcomes.clone()).await;
        // Once this is counted, so is all before it.
        nats.send([mistake("marker")]).await;
        gateway
            .metric_reaches("faultgate_failures_total", f64::from(10 + round))
            .await;
        gateway.metric_reaches("faultgate_recovery_ratio", 0.7).await;
        let totals = gateway.totals().await;
        assert_eq!((totals.recovered, totals.gave_up, totals.abandoned), (7, 3, 0));
    }
}

#[tokio::test]
async fn unusable_input_is_readable_and_counted_and_the_next_record_arrives() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    let mut noise = vec![0; 64];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    for (count, payload) in (1..).zip([&b"null"[..], b"{}", b"\"[object Object]\"", b"", &noise]) {
        nats.send_bytes(payload.to_vec()).await;
        let condition = feed.until_counted(count).await.latest();
        assert_eq!(name(&condition), "C UNKNOWN_INBOUND @");
        let message = condition.sample.unwrap().message;
        assert!(message.split(' ').count() > 3, "{message:?} explains nothing");
    }
    nats.send([outage("acme")]).await;
    feed.until_told("opened B DOWN @acme x1").await;
    gateway.metric_reaches("faultgate_normalize_fallbacks_total", 5.0).await;
}

#[tokio::test]
async fn messages_of_the_largest_size_that_nats_takes_are_read() {
    let (nats, gateway) = stack().await;
    let mut feed = gateway.feed().await;
    let largest = nats.client.server_info().max_payload;
    for bytes in [largest / 3, largest, largest, 10, largest] {
        nats.send_bytes(vec![b'x'; bytes]).await;
    }
    feed.until_counted(5).await;
    assert_eq!((gateway.totals().await.failures, feed.gaps.len()), (5, 0));
}

#[tokio::test]
async fn a_subscriber_that_reconnects_with_its_cursor_misses_and_repeats_nothing() {
    let (nats, gateway) = stack().await;
    let (mut steady, mut flaky) = (gateway.feed().await, gateway.feed().await);
    for round in 0..5 {
        for scope in 2 * round..2 * round + 2 {
            nats.send([block(&scope.to_string())]).await;
            steady.until_counted(scope + 1).await;
        }
        flaky.resume(&gateway).await;
        flaky.until_counted(round + 1).await;
    }
    flaky.until_counted(10).await;
    assert_eq!(flaky.told(), steady.told());
    assert_eq!((flaky.snapshots, flaky.gaps.len()), (1, 0));
}

#[tokio::test]
async fn a_subscriber_of_a_scope_gets_its_own_snapshot_news_and_status() {
    let (nats, gateway) = stack().await;
    let mut all = gateway.feed().await;
    nats.send([outage(""), block("other")]).await;
    all.until_counted(2).await;
    let mut feed = gateway
        .feed_of(SubscribeRequest {
            scope: Some("acme".into()),
            ..everything()
        })
        .await;
    assert_eq!(feed.snapshot.iter().map(name).collect::<Vec<_>>(), ["B DOWN @"]);
    assert_eq!(feed.status.level(), StatusLevel::Recovering);

    nats.send([mistake("other"), mistake("acme/chat")]).await;
    feed.until_counted(1).await;
    assert_eq!(feed.updates[0].status, None);
    nats.send([outcome(OutcomeKind::Reconnected, "")]).await;
    feed.until("the status to clear", |feed| feed.status.level() == StatusLevel::Ok)
        .await;
    assert_eq!(feed.told(), ["opened C TYPO @acme/chat x1", "reconnected B DOWN @"]);
}
