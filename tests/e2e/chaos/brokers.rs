//! NATS goes away, alone or as the leader of a cluster. No gateway is restarted.
//!
//! On nats-server 2.9.10 a killed node sometimes fails to report its copy as current again. The test of a killed leader
//! then times out before its next kill, though the feed flows.

use super::rig::*;

#[tokio::test]
async fn nats_is_restarted() {
    let mut server = Server::single("").await;
    let mut rig = Rig::start(&server.url, 2, "").await;
    rig.producer.start();
    let mut times = Vec::new();
    for signal in ["KILL", "TERM"].repeat(short_or_full(1, 5)) {
        rig.producer
            .run_for(Duration::from_millis(fastrand::u64(500..1000)))
            .await;
        server.stop(signal).await;
        rig.ledger.until("word of a stale feed", |book| book.stale).await;
        assert!(rig.ledger.book().troubles.contains_key(&TroubleKind::Bus));
        server.run().await;
        let back = Instant::now();
        rig.flows().await;
        times.push(back.elapsed());
        rig.ledger.until("a live feed", |book| !book.stale).await;
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    check_times("resumed after NATS was back", times, Duration::from_secs(5));
}

/// Stops the leader of each stream in turn with `signal`, and brings it back once the feed flows without it.
async fn lose_leaders(signal: &str) {
    let (mut servers, urls) = Server::cluster().await;
    let mut rig = Rig::start(&urls, 2, "nats.replicas = 3").await;
    let version = rig.producer.client().server_info().version;
    let numbers: Vec<u32> = version
        .split(['.', '-'])
        .map_while(|number| number.parse().ok())
        .collect();
    let warned = rig.fleet.gateways[0]
        .process
        .times_logged("replicated streams can lose writes")
        > 0;
    assert_eq!(warned, numbers < vec![2, 10, 23], "nats-server {version}");

    rig.producer.start();
    let mut times = Vec::new();
    for stream in [JOURNAL, INPUT].into_iter().cycle().take(short_or_full(1, 6)) {
        rig.producer.run_for(Duration::from_secs(1)).await;
        for stream in [JOURNAL, INPUT] {
            eventually("three current copies", async || {
                let copies = rig.producer.info(stream).await["cluster"]["replicas"].take();
                copies
                    .as_array()
                    .is_some_and(|all| all.iter().filter(|copy| copy["current"] == true).count() == 2)
            })
            .await;
        }
        let leader = rig.producer.info(stream).await["cluster"]["leader"].take();
        let (server, since) = (
            servers.iter_mut().find(|server| leader == server.name).unwrap(),
            Instant::now(),
        );
        server.stop(signal).await;
        rig.flows().await;
        times.push(since.elapsed());
        server.run().await;
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    // The promise is only that it heals. This is as long as a producer's retries are safe.
    check_times(
        &format!("resumed after SIG{signal} to a leader"),
        times,
        Duration::from_secs(30),
    );
}

#[tokio::test]
async fn the_leader_of_a_cluster_is_killed() {
    lose_leaders("KILL").await;
}

#[tokio::test]
async fn the_leader_of_a_cluster_enters_lame_duck_mode() {
    lose_leaders("USR2").await;
}
