//! The other buses, and a NATS that is missing or lacks JetStream.

use crate::harness::*;

#[tokio::test]
async fn the_memory_bus_needs_no_broker() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    gateway.send(vec![outage("acme"); 5]).await;
    assert_eq!(feed.until_counted(5).await.told(), ["opened B DOWN @acme x5"]);
    assert_eq!(gateway.get("/v1/gateway").await.1["bus"], "memory");
}

#[tokio::test]
async fn the_nats_bus_takes_records_both_ways_without_jetstream() {
    let nats = Nats::with(&[]).await;
    let gateway = Gateway::on(&nats).flags(&["--bus", "nats"]).start().await;
    let mut feed = gateway.feed().await;
    nats.send([outage("acme")]).await;
    feed.until_counted(1).await;
    gateway.send([block("acme")]).await;
    assert_eq!(
        feed.until_counted(2).await.told(),
        ["opened B DOWN @acme x1", "opened A UNPAID @acme x1"]
    );
}

/// An overflow is reported for a whole connection, so lanes that shared one would all get its gap.
#[tokio::test]
async fn the_nats_bus_gives_each_lane_a_connection() {
    let nats = Nats::with(&[]).await;
    let gateway = Gateway::on(&nats)
        .flags(&["--bus", "nats"])
        .config("lanes = ['one', 'two']")
        .start()
        .await;
    let connections = async || gateway.process.transcript().matches("connected to NATS").count() == 2;
    eventually("a connection for each lane", connections).await;
}

#[tokio::test]
async fn without_nats_it_says_what_it_waits_for_and_starts_when_that_comes() {
    // Bound and not listening: the port is taken, and refuses connections.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = reserved.local_addr().unwrap();
    let gateway = Gateway::with(&["--nats", &format!("nats://{address}")]).spawn().await;
    let waiting = format!("waiting for NATS at nats://{address}");
    gateway.process.logged(&waiting).await;
    let mut feed = Feed::open(&gateway, everything()).await;
    let says_so = |beat: &FeedHeartbeat| beat.stale && beat.troubles.iter().any(|one| one.message.contains(&waiting));
    feed.until("word of the bus", |feed| feed.heartbeat.as_ref().is_some_and(says_so))
        .await;
    assert_eq!(
        (gateway.probe("/healthz").await.0, gateway.probe("/readyz").await.0),
        (200, 503)
    );
    assert_eq!(gateway.post("/v1/records", "disk full").await.0, 503);
    assert_eq!(gateway.metric("faultgate_bus_connected").await, 0.0);

    drop(reserved);
    let nats = Nats::with(&["-js", "-p", &address.port().to_string()]).await;
    gateway.ready().await;
    feed.until("a snapshot", |feed| feed.snapshots == 1).await;
    nats.send([outage("acme")]).await;
    assert_eq!(feed.until_counted(1).await.told(), ["opened B DOWN @acme x1"]);
    gateway.metric_reaches("faultgate_bus_connected", 1.0).await;
    gateway.metric_reaches("faultgate_trouble", 0.0).await;
}

#[tokio::test]
async fn without_jetstream_it_names_both_ways_out() {
    let nats = Nats::with(&[]).await;
    let gateway = Gateway::on(&nats).spawn().await;
    let logged = gateway.process.logged("no JetStream").await;
    let (status, excuse) = gateway.probe("/readyz").await;
    assert_eq!(status, 503);
    for text in [logged, excuse] {
        assert!(text.contains("-js") && text.contains("--bus nats"), "{text}");
    }
}
