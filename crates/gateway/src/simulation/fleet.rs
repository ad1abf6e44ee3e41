//! The guards of one service, whose dependency is down for a while. They count their calls, obey holds and ask for probes.

use std::{sync::Arc, time::Duration};

use faultgate_proto::v1::{Calls, Condition, Failure, record::Kind};
use tokio::time::{Instant, sleep};

use super::{
    traffic::{SERVICES, block, outage, publish},
    world::{Node, World},
};
use crate::{ingest::Probes, lanes::Committed};

const DEPENDENCY: &str = "bank";
const INSTANCES: [&str; 3] = ["pod-1", "pod-2", "pod-3"];

/// A probe that some replica granted.
pub(super) struct Grant {
    pub at: Instant,
    pub condition: Condition,
}

struct Fleet {
    world: Arc<World>,
    service: &'static str,
    scope: &'static str,
    /// What a failed call is reported as.
    failure: Failure,
    /// Its counts are taken from traces.
    sampled: bool,
    back_at: Instant,
}

/// Makes calls until the calm.
pub(super) async fn call(world: Arc<World>) {
    let scope = world.pick(&["", "acme", "acme/one"]);
    let throttle = Failure {
        http_status: 429,
        message: "retry after 2 seconds".into(),
        ..outage(scope)
    };
    let fleet = Fleet {
        service: world.pick(&SERVICES),
        scope,
        failure: Failure {
            dependency: DEPENDENCY.into(),
            ..world.pick(&[outage(scope), outage(scope), outage(scope), block(scope), throttle])
        },
        sampled: world.one_in(5),
        back_at: Instant::now() + Duration::from_secs(2) + world.span(&[1_000, 10_000]),
        world,
    };
    while !fleet.world.is_calm() {
        fleet.call_from(fleet.world.pick(&INSTANCES)).await;
        sleep(fleet.world.span(&[600])).await;
    }
}

impl Fleet {
    async fn call_from(&self, instance: &str) {
        let Some(node) = self.world.any_node() else { return };
        let mut condition_id = String::new();
        if let Some(condition) = self.hold_known_to(&node) {
            if !self.is_granted(&node, &condition).await {
                return;
            }
            condition_id = condition.id;
        }
        let works = Instant::now() >= self.back_at;
        let calls = if condition_id.is_empty() { 3 } else { 1 };
        let mut records = vec![Kind::Calls(Calls {
            scope: self.scope.into(),
            dependency: DEPENDENCY.into(),
            instance: instance.into(),
            ok: if works { calls } else { 0 },
            failed: if works { 0 } else { calls },
            sampled: self.sampled && condition_id.is_empty(),
            condition_id,
            ..Calls::default()
        })];
        if !works {
            records.push(Kind::Failure(self.failure.clone()));
        }
        publish(&self.world, self.service, records);
    }

    fn hold_known_to(&self, node: &Node) -> Option<Condition> {
        let find = |Committed { state, .. }: &Committed| {
            let mut holding = state.entries().filter(|entry| entry.description.hold);
            let own = holding.find(|entry| entry.description.dependency == DEPENDENCY)?;
            Some(state.view(own))
        };
        node.lane.hub.read(find)?
    }

    async fn is_granted(&self, node: &Node, condition: &Condition) -> bool {
        // It remembers no earlier asker, so the input stream alone has to pick the winner.
        let answer = Probes::default().ask(&node.lane, condition).await;
        let is_granted = answer.is_ok_and(|answer| answer.granted);
        if is_granted {
            self.world.note("probe granted", &node.process);
            self.world.record.lock().grants.push(Grant {
                at: Instant::now(),
                condition: condition.clone(),
            });
        }
        is_granted
    }
}
