//! What makes conditions one incident.

use std::net::IpAddr;

use faultgate_proto::journal::{ConditionKind, IncidentRow};

use crate::engine::conditions::Key;

/// Standing conditions with equal causes are in the same incident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cause<'a> {
    /// Blocks are kept apart, so that one tenant's old block cannot swallow the page for a new outage.
    pub blocks: bool,
    pub environment: &'a str,
    pub dependency: &'a str,
    /// Empty if the dependency links services.
    pub service: &'a str,
    /// Empty if there is a dependency.
    pub code: &'a str,
}

impl<'a> Cause<'a> {
    pub(crate) fn of(key: &Key<'a>) -> Self {
        let blocks = key.kind == ConditionKind::Block;
        if key.names_a_dependency() {
            return Self {
                blocks,
                ..Self::of_calls(key.service, key.environment, key.dependency)
            };
        }
        Self {
            blocks,
            environment: key.environment,
            dependency: key.dependency,
            service: key.service,
            code: key.code.as_str(),
        }
    }

    /// That of an outage of a dependency that `service` calls.
    pub(crate) fn of_calls(service: &'a str, environment: &'a str, dependency: &'a str) -> Self {
        Self {
            environment,
            dependency,
            service: if is_loopback(dependency) { service } else { "" },
            ..Self::default()
        }
    }

    pub(super) fn of_row(row: &'a IncidentRow) -> Self {
        Self {
            blocks: row.blocks,
            environment: &row.environment,
            dependency: &row.dependency,
            service: &row.service,
            code: &row.code,
        }
    }

    pub(super) fn write_to(self, row: &mut IncidentRow) {
        row.blocks = self.blocks;
        row.environment = self.environment.into();
        row.dependency = self.dependency.into();
        row.service = self.service.into();
        row.code = self.code.into();
    }
}

/// Whether a dependency is on the caller's own machine, so that each service means another by that name.
fn is_loopback(dependency: &str) -> bool {
    let host = match dependency.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => dependency.split(':').next(),
    };
    let host = host.unwrap_or_default();
    let is_own_address = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_own_address)
}
