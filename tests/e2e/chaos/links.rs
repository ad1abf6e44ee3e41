//! The link between the gateways and NATS fails, or carries what the client library cannot parse.

use prost::Message;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::rig::*;

async fn behind_a_proxy() -> (Nats, Proxy, Rig) {
    let nats = Nats::start().await;
    let proxy = Proxy::to(&nats.url).await;
    let rig = Rig::through(&proxy.url, &nats.url, 2, "").await;
    (nats, proxy, rig)
}

async fn lose_the_link(fault: Link) {
    let (_nats, proxy, mut rig) = behind_a_proxy().await;
    let on_follower = Ledger::on(&rig.fleet.gateways[1]).await;
    rig.producer.start();
    let (mut told, mut resumed) = (Vec::new(), Vec::new());
    for round in 0..short_or_full(1, 5) {
        rig.producer.run_for(Duration::from_secs(1)).await;
        proxy.set(fault);
        let since = Instant::now();
        for ledger in [&rig.ledger, &on_follower] {
            ledger.until("word of a stale feed", |book| book.stale).await;
        }
        told.push(since.elapsed());
        for gateway in &rig.fleet.gateways {
            assert_eq!(
                (gateway.probe("/readyz").await.0, gateway.probe("/healthz").await.0),
                (503, 200)
            );
            assert!(gateway.metric("faultgate_trouble").await >= 1.0);
        }
        // The last outage outlasts the lease.
        rig.producer.run_for(Duration::from_secs(1 + 4 * round)).await;

        proxy.set(Link::Up);
        let since = Instant::now();
        rig.flows().await;
        resumed.push(since.elapsed());
        for ledger in [&rig.ledger, &on_follower] {
            ledger.until("a live feed", |book| !book.stale).await;
        }
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    on_follower.until_counted(rig.producer.sent()).await;
    check_times("told of a stale feed", told, Duration::from_secs(7));
    check_times("resumed after the link was back", resumed, Duration::from_secs(5));
}

#[tokio::test]
async fn the_link_is_cut() {
    lose_the_link(Link::Cut).await;
}

#[tokio::test]
async fn the_link_stalls() {
    lose_the_link(Link::Stalled).await;
}

#[tokio::test]
async fn the_link_drops_in_the_middle_of_a_delivery() {
    let (_nats, proxy, mut rig) = behind_a_proxy().await;
    let on_follower = Ledger::on(&rig.fleet.gateways[1]).await;
    rig.producer.start();
    let mut times = Vec::new();
    // Input for the owner, a frame for the follower, and the answer to an append that was stored.
    let deliveries = ["default.records.", "default.journal.frames", "JOURNAL\","];
    for delivery in deliveries.repeat(short_or_full(2, 10)) {
        rig.producer.run_for(Duration::from_millis(300)).await;
        proxy.set(Link::DropAt(delivery));
        proxy.until(Link::Up).await;
        let dropped = Instant::now();
        on_follower.until_open(&rig.producer.mark().await).await;
        times.push(dropped.elapsed());
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    on_follower.until_counted(rig.producer.sent()).await;
    check_times("resumed after a drop", times, Duration::from_secs(5));
}

/// Publishes as a client would that does not check its subject or headers, and waits for the acknowledgement.
async fn store_raw(nats: &Nats, service: &[u8], headers: &[u8], payload: &[u8]) {
    let sizes = format!(" ack {} {}\r\n", headers.len(), headers.len() + payload.len());
    let start = b"CONNECT {\"headers\":true,\"verbose\":false}\r\nSUB ack 1\r\nHPUB faultgate.default.records.";
    let mut socket = TcpStream::connect(nats.url.trim_start_matches("nats://"))
        .await
        .unwrap();
    socket
        .write_all(&[start, service, sizes.as_bytes(), headers, payload, b"\r\n"].concat())
        .await
        .unwrap();
    let mut lines = BufReader::new(socket).lines();
    while !within("an acknowledgement", lines.next_line())
        .await
        .unwrap()
        .unwrap()
        .contains(INPUT)
    {}
}

#[tokio::test]
async fn messages_that_the_client_library_cannot_parse_are_counted() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 1, "").await;
    rig.producer.start();
    let odd: [(&[u8], &[u8]); 7] = [
        (b"odd", b"NATS/1.0\r\nno colon\r\n\r\n"),
        (b"odd", b"NATS/1.0\r\nA Space: x\r\n\r\n"),
        (b"odd", b"NATS/1.0\r\nName: caf\xe9\r\n\r\n"),
        (b"caf\xe9", b"NATS/1.0\r\nName: x\r\n\r\n"),
        (b"odd", b"NATS/1.0 408 Request Timeout\r\n\r\n"),
        (b"odd", b"NATS/1.0 100 Idle Heartbeat\r\n\r\n"),
        (b"odd", b"HTTP/1.1\r\nName: x\r\n\r\n"),
    ];
    let store = async |(service, headers), scope: &str| {
        store_raw(&nats, service, headers, &batch([block(scope)]).encode_to_vec()).await;
        rig.producer.add(1);
    };
    let mut times = Vec::new();
    for (index, message) in odd.into_iter().enumerate() {
        let (scope, since) = (format!("odd-{index}"), Instant::now());
        store(message, &scope).await;
        rig.ledger.until_open(&scope).await;
        times.push(since.elapsed());
    }
    // One careless producer sends nothing else, and must not hold up the lane.
    let since = Instant::now();
    for message in odd.into_iter().cycle().take(200) {
        store(message, "careless").await;
    }
    rig.flows().await;
    let run = since.elapsed();
    rig.settle_without_gaps().await;
    check_times("read an odd message", times, Duration::from_secs(5));
    check_times("read 200 in a row", vec![run], Duration::from_secs(10));
}
