//! The previous release beside this build. `make test-upgrade` builds it and names it in `OLD_GATEWAY`.

mod clients;
mod incidents;
mod permissions;
mod records;
mod rollback;
mod rolling;

use std::{collections::BTreeMap, ffi::OsString};

use base64::{Engine, prelude::BASE64_STANDARD};
use faultgate_proto::journal::Chunk;
use prost::Message;

use super::rig::*;

/// Given as a variable, since the previous release refuses a config file with a key that it does not know.
const UPGRADE_AFTER: &str = "FAULTGATE_NATS_JOURNAL_UPGRADE_AFTER";
const OLD_FORMAT: u32 = 1;
const NEW_FORMAT: u32 = 2;
/// Small enough for the traffic to reach a checkpoint soon.
const SMALL: &str = "nats.journal_max_bytes = '4MiB'\nlimits = { state_bytes = '896KiB', history_bytes = '128KiB' }";

// What the gateways log.
const HELD: &str = "while a replica of an older release reads it";
const RAISED: &str = "raised the journal to format 2";
const REFUSAL: &str = "the journal has format 2, and this release reads up to 1; run the newer release";

fn old_program() -> OsString {
    std::env::var_os("OLD_GATEWAY").expect("OLD_GATEWAY must name the previous release; run `make test-upgrade`")
}

/// A lane that one replica of the previous release has begun and owns. Traffic has not begun.
async fn old_lane(nats: &Nats, config: &str) -> Rig {
    let mut fleet = Fleet::new(&nats.url, config);
    add_old(&mut fleet, &[]).await;
    let ledger = fleet.ledger("default").await;
    Rig {
        fleet,
        producer: Producer::connect(&nats.url, "default").await,
        ledger,
        lost: 0,
        missed: 0,
    }
}

async fn add_old(fleet: &mut Fleet, flags: &[&str]) {
    fleet.add_of(&old_program(), flags, &[]).await.ready().await;
}

async fn add_new(fleet: &mut Fleet, upgrade_after: &str) {
    fleet
        .add_of(&Gateway::program(), &[], &[(UPGRADE_AFTER, upgrade_after)])
        .await
        .ready()
        .await;
}

/// Stops the owner, and sees to it that the gateway at `heir` takes the lane. Both are indexes before the stop.
async fn hand_over(rig: &mut Rig, owner: usize, heir: usize) {
    assert_eq!(rig.fleet.owner().await, owner);
    let heir = rig.fleet.gateways[heir].process.id();
    let mut leaving = rig.fleet.remove(owner);
    let (heirs, others): (Vec<_>, Vec<_>) = rig.fleet.gateways.iter().partition(|one| one.process.id() == heir);
    others.iter().for_each(|gateway| gateway.process.signal("STOP"));
    assert!(leaving.process.terminate().await.success());
    heirs[0].metric_reaches("faultgate_owner", 1.0).await;
    others.iter().for_each(|gateway| gateway.process.signal("CONT"));
    rig.flows().await;
}

/// The format of the last message among the journal's `frames` or `checkpoints`.
async fn format_of(rig: &Rig, kind: &str) -> u32 {
    let last = json!({ "last_by_subj": format!("faultgate.default.journal.{kind}") });
    let answer = rig.producer.streams(&format!("MSG.GET.{JOURNAL}"), last).await;
    let payload = BASE64_STANDARD
        .decode(answer["message"]["data"].as_str().unwrap())
        .unwrap();
    Chunk::decode(&payload[..]).unwrap().format
}

/// Opens a condition that nothing in the traffic touches, and returns it as the first gateway lists it.
async fn open_condition(rig: &Rig) -> Condition {
    let scope = rig.producer.mark().await;
    let mut found = None;
    eventually("the condition", async || {
        found = rig.fleet.gateways[0]
            .conditions()
            .await
            .into_iter()
            .find(|condition| condition.scope == scope);
        found
            .as_ref()
            .is_some_and(|condition| condition.total == FAILURES_PER_MESSAGE)
    })
    .await;
    found.unwrap()
}

/// Checks that every gateway has `condition`, with its id, its times and its count.
async fn assert_stands(rig: &Rig, condition: &Condition) {
    for gateway in &rig.fleet.gateways {
        let listed = gateway
            .conditions()
            .await
            .into_iter()
            .find(|listed| listed.id == condition.id)
            .unwrap();
        assert_eq!(listed.scope, condition.scope);
        assert_eq!(listed.first_seen, condition.first_seen);
        assert_eq!(listed.total, condition.total);
    }
}

/// The conditions that stand, once `gateway` has handled all that was sent before. `mark` is a scope not yet used.
async fn standing_after(gateway: &Gateway, mark: &str) -> Vec<Condition> {
    gateway.send([block(mark)]).await;
    let mut conditions = Vec::new();
    eventually("the mark", async || {
        conditions = gateway.conditions().await;
        conditions.iter().any(|condition| condition.scope == mark)
    })
    .await;
    conditions.retain(|condition| !condition.scope.starts_with("mark"));
    conditions
}

/// Checks that the gateways agree on the incidents, and that those hold the standing conditions and no others.
async fn assert_incidents_hold_what_stands(rig: &Rig) {
    eventually("each standing condition to be in an incident", async || {
        let (incidents, _) = rig.fleet.agreed_incidents_and_counts().await;
        let mut standing = BTreeMap::new();
        for condition in rig.fleet.gateways[0].conditions().await {
            *standing.entry(condition.incident_id).or_default() += 1;
        }
        let with_members = incidents.into_iter().filter(|incident| incident.standing > 0);
        standing == with_members.map(|incident| (incident.id, incident.standing)).collect()
    })
    .await;
}
