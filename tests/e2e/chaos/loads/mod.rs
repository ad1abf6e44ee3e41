//! The loads that come with an outage, one by one and all at once, on a gateway under a real memory cap.
//! These need an optimised binary and a cgroup, so only `make chaos` runs them.
//!
//! Anonymous memory and socket buffers together must stay under the cap. A test makes its cgroup below its own, which
//! takes root on cgroup v1. On v2, run `make chaos` through `tests/scripts/delegated`.

mod capped;
mod cgroup;
mod clients;
mod lanes;
mod meter;
mod requests;
mod subscribers;

use futures_util::future::join_all;
use tempfile::TempDir;
use tokio::{sync::watch, time::sleep};

use self::{
    capped::under_the_cap,
    clients::rust_clients,
    requests::{Large, large_requests, steady_producers},
    subscribers::{Laggards, storm, tier_a_delays},
};
use super::rig::*;

const OUTAGE: Duration = Duration::from_secs(30);
const STORM: Duration = Duration::from_secs(45);
/// The traffic before and after an outage.
const MARGIN: Duration = Duration::from_secs(5);
const LARGE_KINDS: [Large; 3] = [Large::Plain, Large::Gzipped, Large::Otlp];

#[tokio::test(flavor = "multi_thread")]
async fn the_spool_keeps_everything_through_an_outage_and_a_kill() {
    let spool = TempDir::new().unwrap();
    under_the_cap(&spool_config(&spool), async |capped| {
        let http = capped.gateway().http.clone();
        let (address, api) = watch::channel(capped.gateway().api.clone());
        let faults = async {
            sleep(MARGIN).await;
            capped.link.set(Link::Cut);
            sleep(OUTAGE / 2).await;
            capped.kill_and_restart().await;
            address.send_replace(capped.gateway().api.clone());
            capped.outage(OUTAGE / 2).await;
        };
        let (tally, ()) = tokio::join!(steady_producers(&http, &api, MARGIN + OUTAGE + MARGIN), faults);
        assert_eq!(tally.refusals, 0);
        tally.failures
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn large_requests_wait_their_turn() {
    under_the_cap("", async |capped| {
        let mut failures = 0;
        for kind in LARGE_KINDS {
            failures += large_requests(capped.gateway(), "default", kind).await;
        }
        failures
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn clients_retry_through_an_outage() {
    under_the_cap("", async |capped| {
        let ((), failures) = tokio::join!(capped.outage(OUTAGE), rust_clients(capped.gateway()));
        failures
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn slow_subscribers_delay_nobody() {
    under_the_cap("", async |capped| {
        let producer = Producer::connect(&capped.nats.url, "default").await;
        let healthy = capped.ledger().await;
        let laggards = Laggards::on(capped.gateway()).await;
        let ((), delays) = tokio::join!(storm(&producer, STORM), tier_a_delays(&producer, &healthy, STORM));

        let input = producer.info(INPUT).await["state"]["bytes"].as_u64().unwrap();
        let stored = input + capped.link.bytes_to_nats();
        let sent = capped.link.bytes_from_nats();
        report(format!(
            "NATS was given {:.0} MiB, and sent {:.0}",
            mib(stored),
            mib(sent)
        ));
        check_times("a healthy subscriber had a tier A", delays, Duration::from_secs(1));
        assert!(
            sent < 3 * stored,
            "the laggards made NATS send the same again and again"
        );

        laggards.check_catching_up(&producer).await;
        healthy.until_counted(producer.sent()).await;
        assert_eq!(healthy.book().gaps, []);
        producer.sent()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_lanes_share_their_caches() {
    under_the_cap(&lanes::config(), async |capped| {
        lanes::traffic(&capped.nats.url, STORM).await
    })
    .await;
}

/// The storm first fills the state, the caches and the subscribers' buffers, and goes on through the outage.
/// There is no kill, which would empty them.
#[tokio::test(flavor = "multi_thread")]
async fn all_at_once() {
    const WHOLE: Duration = STORM.saturating_add(OUTAGE).saturating_add(MARGIN);
    let spool = TempDir::new().unwrap();
    under_the_cap(&(lanes::config() + &spool_config(&spool)), async |capped| {
        let gateway = capped.gateway();
        let producer = Producer::connect(&capped.nats.url, "default").await;
        let laggards = Laggards::on(gateway).await;
        let api = watch::channel(gateway.api.clone()).1;
        let overload = async {
            // They begin while NATS is there, so the outage finds some of them under way.
            sleep(STORM - MARGIN).await;
            let large = join_all(LARGE_KINDS.map(|kind| large_requests(gateway, "lane-1", kind)));
            let (large, from_clients) = tokio::join!(large, rust_clients(gateway));
            large.iter().sum::<u64>() + from_clients
        };
        let outage = async {
            sleep(STORM).await;
            capped.outage(OUTAGE).await;
        };
        let (steady, in_lanes, in_overload, (), ()) = tokio::join!(
            steady_producers(&gateway.http, &api, WHOLE),
            lanes::traffic(&capped.nats.url, WHOLE),
            overload,
            storm(&producer, WHOLE),
            outage,
        );
        laggards.check_catching_up(&producer).await;
        steady.failures + in_lanes + in_overload + producer.sent()
    })
    .await;
}

/// With room for all that any test sends.
fn spool_config(directory: &TempDir) -> String {
    format!(
        "spool.dir = {}\nspool.max_bytes = '2GiB'\n",
        json!(directory.path().join("spool"))
    )
}

/// An error of a usual length.
fn error_text() -> String {
    let context = "while reserving stock for an order, ".repeat(5);
    format!("{context}connect ECONNREFUSED 10.0.0.7:5432")
}

fn mib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
