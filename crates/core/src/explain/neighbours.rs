//! The other services that fail on the same dependency.

use std::{cmp::Reverse, collections::BTreeMap};

use faultgate_proto::v1::Report;

use crate::{feed::access::Grant, state::State};

const NAMED_MAX: usize = 10;

/// The services besides the report's own that fail on its dependency now, or that did in its incident if its
/// condition has ended. The most failures come first.
///
/// Only conditions whose dependency `grant` may see are counted, so the answer tells a tenant nothing new.
pub fn find(state: &State, grant: &Grant, report: &Report) -> Vec<String> {
    let Some(failed) = &report.what_failed else {
        return Vec::new();
    };
    let has_ended = report.ended_at.is_some();
    let own_incident = state.incident_number(&report.incident_id);
    let incidents = state.incidents.all().filter(|row| {
        // One that is bound to a service has no dependency that others could share.
        let is_shared = row.service.is_empty() && !row.dependency.is_empty();
        let is_meant = if has_ended {
            own_incident == Some(row.number)
        } else {
            row.standing > 0
        };
        is_shared && is_meant && row.dependency == failed.dependency && row.environment == failed.environment
    });

    let mut totals = BTreeMap::<&str, u64>::new();
    for member in incidents.flat_map(|row| state.members(row.number)) {
        let service = &member.description.service;
        let is_seen = grant.check_service(service).is_ok() && grant.reads_details(&member.description.scope);
        if is_seen && *service != failed.service && (has_ended || member.stands()) {
            *totals.entry(service).or_default() += member.total();
        }
    }
    let mut services: Vec<_> = totals.into_iter().collect();
    services.sort_by_key(|&(_, total)| Reverse(total));
    services.into_iter().map(|(service, _)| service.into()).collect()
}

/// Puts what [`find`] gave into the report.
pub fn add(report: &mut Report, mut services: Vec<String>) {
    report.other_services_count = services.len() as u32;
    services.truncate(NAMED_MAX);
    report.other_services = services;
}
