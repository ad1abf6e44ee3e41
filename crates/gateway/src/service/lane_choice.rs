//! Which lane a call is for.

use std::sync::Arc;

use faultgate_core::{feed::access::Grant, model::text};

use super::{CallError, Service};
use crate::lanes::Lane;

impl Service {
    /// The lanes of this replica that the grant covers.
    pub(super) fn lanes_of(&self, grant: &Grant) -> Vec<&Arc<Lane>> {
        self.lanes.iter().filter(|lane| grant.has_lane(lane.name())).collect()
    }

    /// The lane called `name`. The name may be empty if the grant covers only one.
    pub(super) fn lane(&self, grant: &Grant, name: &str) -> Result<&Arc<Lane>, CallError> {
        let lanes = self.lanes_of(grant);
        let names_another = !name.is_empty() && !grant.has_lane(name);
        if lanes.is_empty() || names_another {
            let allowed = grant.lanes.join(", ");
            return Err(CallError::LaneNotGranted { allowed });
        }
        if name.is_empty() {
            return match lanes[..] {
                [only] => Ok(only),
                _ => Err(CallError::LaneNotNamed { choices: names(&lanes) }),
            };
        }
        let named = lanes.iter().copied().find(|lane| lane.name() == name);
        named.ok_or_else(|| CallError::NoSuchLane {
            name: text::name(name).into(),
            choices: names(&lanes),
        })
    }
}

fn names(lanes: &[&Arc<Lane>]) -> String {
    let names: Vec<_> = lanes.iter().map(|lane| lane.name()).collect();
    names.join(", ")
}
