//! Twenty minutes of traffic, passing subscribers and lost connections. `make soak` runs it.

use super::rig::*;

const LENGTH: Duration = Duration::from_secs(20 * 60);

/// What the gateways hold, summed over them.
#[derive(Clone, Copy, Debug)]
struct Held {
    mib: f64,
    descriptors: f64,
    consumers: f64,
}

async fn held(rig: &Rig) -> Held {
    let descriptors = |gateway: &Gateway| {
        std::fs::read_dir(format!("/proc/{}/fd", gateway.process.id()))
            .unwrap()
            .count()
    };
    Held {
        mib: rig.fleet.gateways.iter().map(|gateway| memory(gateway, "VmRSS")).sum(),
        descriptors: rig.fleet.gateways.iter().map(descriptors).sum::<usize>() as f64,
        consumers: rig.producer.consumers().await as f64,
    }
}

#[tokio::test]
async fn memory_descriptors_and_consumers_stay_flat() {
    let nats = Nats::start().await;
    let proxy = Proxy::to(&nats.url).await;
    let mut rig = Rig::through(&proxy.url, &nats.url, 3, "nats.journal_max_bytes = '72MiB'").await;
    rig.producer.start();
    let (started, mut samples, mut cursors) = (Instant::now(), Vec::new(), Vec::new());
    while started.elapsed() < LENGTH {
        // Half of the visitors start afresh, and half from a cursor that is too old for memory.
        cursors.push(rig.ledger.book().cursor.clone());
        let old = &cursors[cursors.len().saturating_sub(4)];
        let visit = |gateway| [Ledger::resume(gateway, ""), Ledger::resume(gateway, old)];
        let visitors: Vec<_> = rig.fleet.gateways.iter().flat_map(visit).collect();
        let mark = rig.producer.mark().await;
        for visitor in visitors {
            visitor.until_open(&mark).await;
        }
        proxy.reset(Link::Up).await;
        // Long enough for the server to drop the consumers of the lost connections.
        rig.producer.run_for(Duration::from_secs(25)).await;
        samples.push(held(&rig).await);
        println!("{:.0?}: {:.1?}", started.elapsed(), samples[samples.len() - 1]);
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;

    // The first quarter fills the caches.
    let quarter = samples.len() / 4;
    let change = |what: &str, of: fn(&Held) -> f64| {
        let [early, late] = [&samples[quarter..2 * quarter], &samples[samples.len() - quarter..]].map(|part| {
            let mut values: Vec<_> = part.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            values[quarter / 2]
        });
        report(format!(
            "{what}: median {early:.1} in the second quarter, {late:.1} in the last"
        ));
        late / early
    };
    let mib = change("MiB", |held| held.mib);
    let descriptors = change("descriptors", |held| held.descriptors);
    let consumers = change("consumers", |held| held.consumers);
    assert!(mib <= 1.15 && descriptors <= 1.0 && consumers <= 1.0);
}
