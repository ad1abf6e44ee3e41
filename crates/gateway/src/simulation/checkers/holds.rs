//! The checkers of what guards rely on: holds, and probes.

use std::collections::BTreeMap;

use faultgate_core::model::scope;
use faultgate_proto::v1::{Condition, Tier, record::Kind};

use super::{Evidence, Verdict};
use crate::simulation::{
    fleet::Grant,
    traffic::{Accepted, BLOCK, CIRCUIT, OUTAGE},
    world::EPOCH,
};

/// The fewest failed calls that open a circuit.
const FAILED_CALLS_MIN: u32 = 5;

/// After every frame, each hold has its cause in the input that was read, and no circuit has outlived a probe that worked.
pub(super) fn holds_have_evidence(evidence: &Evidence) -> Verdict {
    let mut read = Vec::new();
    let replayed = evidence.history.replay(|number, state| {
        read.extend(evidence.input_of(&evidence.history.steps[number]).0);
        for entry in state.entries().filter(|entry| entry.description.hold) {
            let condition = state.view(entry);
            ensure!(
                has_evidence(&condition, &read),
                "nothing calls for the hold of {condition:?}"
            );
        }
        Ok(())
    });
    replayed.map(drop)
}

fn has_evidence(condition: &Condition, read: &[&Accepted]) -> bool {
    let place = (&condition.environment, &condition.dependency);
    let of_service = read.iter().filter(|accepted| accepted.service == condition.service);
    let mut was_blocked = false;
    let mut was_throttled = false;
    let mut failed_calls = 0;
    let mut has_probe_worked = false;
    for record in of_service.flat_map(|accepted| &accepted.on_dependencies) {
        match record {
            Kind::Failure(failure)
                if (&failure.environment, &failure.dependency) == place && failure.scope == condition.scope =>
            {
                was_blocked |= failure.code == BLOCK;
                was_throttled |= failure.http_status == 429;
            }
            Kind::Calls(calls)
                if (&calls.environment, &calls.dependency) == place
                    && scope::contains(&condition.scope, &calls.scope) =>
            {
                failed_calls += if calls.sampled { 0 } else { calls.failed };
                has_probe_worked |= calls.condition_id == condition.id && calls.failed == 0;
            }
            _ => {}
        }
    }
    match condition.code.as_str() {
        BLOCK => was_blocked,
        OUTAGE => was_throttled && condition.reset_at.is_some(),
        CIRCUIT => failed_calls >= FAILED_CALLS_MIN && !has_probe_worked,
        _ => false,
    }
}

/// A condition has never granted more probes than it has had slots, whichever replicas were asked.
pub(super) fn one_probe_a_slot(evidence: &Evidence) -> Verdict {
    let mut granted = BTreeMap::<&str, u64>::new();
    for Grant { at, condition } in &evidence.record.grants {
        let now = EPOCH + (*at - evidence.started).as_millis() as u64;
        let age = now.saturating_sub(condition.first_seen.unwrap().millis());
        let slots = 1 + age / if condition.tier() == Tier::A { 30_000 } else { 5_000 };
        let probes = granted.entry(&condition.id).or_default();
        *probes += 1;
        ensure!(*probes <= slots, "{probes} probes in {age} ms of {condition:?}");
    }
    Ok(())
}
