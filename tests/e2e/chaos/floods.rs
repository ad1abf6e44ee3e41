//! More keys and subscribers than a gateway has room for. These need an optimised binary, so only
//! `make chaos` runs them.

use faultgate_proto::v1::gateway_service_client::GatewayServiceClient;
use futures_util::future::join_all;
use prost::Message;
use tonic::transport::Channel;

use super::rig::*;

const KEYS: u64 = 1_000_000;
const KEYS_PER_TURN: u64 = 1000;
const MEMORY_MAX_MIB: f64 = 128.0;
/// The caps in docs/metrics.md allow about 4,000 series of a metric, and a flood fills two.
const SERIES_MAX: usize = 10_000;

/// `send` stores one failure for each of some keys.
async fn flood(send: impl AsyncFn(&Producer, std::ops::Range<u64>)) {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 2, "").await;
    rig.producer.start();
    let (started, mut times) = (Instant::now(), Vec::new());
    for first in (0..KEYS).step_by(KEYS_PER_TURN as usize) {
        send(&rig.producer, first..first + KEYS_PER_TURN).await;
        if (first + KEYS_PER_TURN).is_multiple_of(KEYS / 50) {
            let since = Instant::now();
            rig.flows().await;
            times.push(since.elapsed());
        }
    }
    let time = started.elapsed();
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    let peaks: Vec<_> = rig
        .fleet
        .gateways
        .iter()
        .map(|gateway| memory(gateway, "VmHWM"))
        .collect();
    let series = rig.fleet.gateways[0].metrics().await.len();
    report(format!(
        "took {time:.0?}; peak MiB of owner and follower {peaks:.0?}; {series} series"
    ));
    check_times("another service's tier A arrived", times, Duration::from_secs(5));
    assert!(peaks.iter().all(|&peak| peak < MEMORY_MAX_MIB) && series < SERIES_MAX);
}

async fn flood_with(failure: fn(u64) -> Failure) {
    flood(async |producer, keys| producer.store("flood", keys.map(failure)).await).await;
}

#[tokio::test]
async fn a_million_scopes() {
    flood_with(|key| of_any_tier(key, &format!("tenant-{key}"))).await;
}

#[tokio::test]
async fn a_million_codes() {
    flood_with(|key| Failure {
        code: format!("CODE_{key}"),
        ..of_any_tier(key, "acme")
    })
    .await;
}

#[tokio::test]
async fn a_million_correlation_ids() {
    flood_with(|key| Failure {
        correlation_id: format!("job-{key}"),
        ..of_any_tier(key, "acme")
    })
    .await;
}

#[tokio::test]
async fn a_million_services() {
    let payloads = [0, 1, 2].map(|key| bytes::Bytes::from(batch([of_any_tier(key, "acme")]).encode_to_vec()));
    // A message has one service. The acknowledgement of a turn's last message covers those before it.
    flood(async |producer, keys| {
        let (payload, last) = (|key| payloads[key as usize % 3].clone(), keys.end - 1);
        for key in keys.start..last {
            producer
                .client()
                .publish(format!("faultgate.default.records.s{key}"), payload(key))
                .await
                .unwrap();
        }
        producer
            .store_bytes(&format!("s{last}"), payload(last), KEYS_PER_TURN)
            .await;
    })
    .await;
}

/// They fall behind memory, then behind the journal, and start again from a snapshot of a full state.
#[tokio::test]
async fn subscribers_that_lag_behind_a_flood_fit_in_memory() {
    const LAGGARDS: usize = 200;
    /// What each may add to the gateway's memory.
    const LAGGARD_MIB: f64 = 0.3;
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 1, "").await;
    let gateway = &rig.fleet.gateways[0];
    let channel = Channel::from_shared(gateway.api.clone())
        .unwrap()
        .initial_stream_window_size(64 << 10);
    let (mut client, mut laggards) = (GatewayServiceClient::new(channel.connect_lazy()), Vec::new());
    for _ in 0..LAGGARDS {
        let mut stream = client.subscribe(everything()).await.unwrap().into_inner();
        laggards.push(tokio::spawn(async move {
            let mut reads = every(Duration::from_secs(1));
            while let Ok(Some(_)) = stream.message().await {
                reads.tick().await;
            }
        }));
    }
    let mut keys = 0..KEYS;
    while gateway.metric("faultgate_subscriber_resets_total").await < LAGGARDS as f64 {
        assert!(!keys.is_empty(), "not every subscriber fell behind the journal");
        let turn = keys.by_ref().take(KEYS_PER_TURN as usize);
        rig.producer
            .store("flood", turn.map(|key| of_any_tier(key, &format!("tenant-{key}"))))
            .await;
        rig.flows().await;
    }
    let peak = memory(gateway, "VmHWM");
    report(format!("peak {peak:.0} MiB after {} failures", keys.start));
    assert!(peak < MEMORY_MAX_MIB + LAGGARDS as f64 * LAGGARD_MIB);
    assert!(!laggards.iter().any(|laggard| laggard.is_finished()));
    laggards.iter().for_each(|laggard| laggard.abort());
    rig.settle_without_gaps().await;
}

#[tokio::test]
async fn a_subscriber_that_stops_reading_delays_nobody() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 1, "").await;
    let gateway = &rig.fleet.gateways[0];
    // With a small window, the gateway meets the stall within seconds.
    let channel = Channel::from_shared(gateway.api.clone())
        .unwrap()
        .initial_stream_window_size(16 << 10);
    let mut client = GatewayServiceClient::new(channel.connect_lazy());
    let mut stopped = client.subscribe(everything()).await.unwrap().into_inner();
    stopped.message().await.unwrap();
    let healthy = join_all((0..200).map(|_| Ledger::on(gateway))).await;
    rig.producer.start();

    // The first half fills the pages that the gateway keeps in memory.
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    for _ in 0..30 {
        rig.producer.run_for(Duration::from_secs(4)).await;
        let (since, mark) = (Instant::now(), rig.producer.mark().await);
        join_all(healthy.iter().map(|ledger| ledger.until_open(&mark))).await;
        times.push(since.elapsed());
        sizes.push(memory(gateway, "VmRSS"));
    }
    rig.settle_without_gaps().await;
    join_all(healthy.iter().map(|ledger| ledger.until_counted(rig.producer.sent()))).await;

    let mut book = Book::default();
    while book.counted < rig.producer.sent() {
        book.enter(
            within("the stopped subscriber's events", stopped.message())
                .await
                .unwrap()
                .unwrap(),
        );
    }
    assert_eq!((book.counted, book.gaps.len()), (rig.producer.sent(), 0));
    report(format!("MiB halfway {:.1}, at the end {:.1}", sizes[15], sizes[29]));
    assert!(sizes[29] - sizes[15] < 4.0, "{sizes:.1?}");
    check_times("all 200 had a tier A", times, Duration::from_secs(1));
}
