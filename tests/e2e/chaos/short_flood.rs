//! A flood that an unoptimised gateway gets through in seconds, since its state is small. `floods` has the full ones.

use super::rig::*;

const KEYS: u64 = 30_000;
const KEYS_PER_TURN: u64 = 1000;
const STATE_BYTES: f64 = 1024.0 * 1024.0;

fn with_a_new_key(key: u64) -> Failure {
    let in_one_scope = of_any_tier(key, "acme");
    match key / 3 % 3 {
        0 => of_any_tier(key, &format!("tenant-{key}")),
        1 => Failure {
            code: format!("CODE_{key}"),
            ..in_one_scope
        },
        _ => Failure {
            correlation_id: format!("job-{key}"),
            ..in_one_scope
        },
    }
}

#[tokio::test]
async fn new_scopes_codes_and_ids_fill_the_state_and_keep_out_no_other_service() {
    let nats = Nats::start().await;
    let mut rig = Rig::start(&nats.url, 2, "limits.state_bytes = '1MiB'").await;
    rig.producer.start();
    let mut fullest = 0.0_f64;
    for first in (0..KEYS).step_by(KEYS_PER_TURN as usize) {
        let keys = first..first + KEYS_PER_TURN;
        rig.producer.store("flood", keys.map(with_a_new_key)).await;
        rig.flows().await;
        fullest = fullest.max(rig.fleet.gateways[0].metric("faultgate_state_bytes").await);
    }
    rig.settle_without_gaps().await;
    rig.check_metrics().await;
    report(format!("the state took up to {fullest} bytes"));
    assert!((STATE_BYTES * 0.9..=STATE_BYTES).contains(&fullest), "{fullest}");
}
