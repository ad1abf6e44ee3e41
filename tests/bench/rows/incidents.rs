//! The cost of a fleet whose dependencies all fail at once, and the check that each of those is one incident.

use std::collections::BTreeMap;

use super::storms::{STORM, against_naive};
use crate::{
    backlog::compare_and_check,
    harness::*,
    table::{Target, figure, line},
    workload::{FLEET_DEPENDENCIES, PROBE, Shape, Workload},
};

const WORK: &str = "200 services on 20 dependencies";
const FLEET: Workload = Workload {
    shape: Shape::Fleet,
    ..STORM
};

/// Failures by dependency, and then by service.
type Totals = BTreeMap<String, BTreeMap<String, u64>>;

pub(super) async fn measure() {
    let mut sent = Totals::new();
    for (service, failures) in FLEET.batches() {
        for failure in failures {
            let of_dependency = sent.entry(failure.dependency).or_default();
            *of_dependency.entry(service.clone()).or_default() += 1;
        }
    }
    let fleet = compare_and_check(FLEET, async |gateway| check_incidents(gateway, &sent).await).await;

    against_naive(WORK, fleet, Target::None);
    line(
        &format!("{WORK}: memory"),
        &format!("peak RSS at {:.0} records/s", fleet.gateway.rate),
        fleet.peak_rss,
        " MiB",
        Target::AtMost(128.0),
    );
    let per_record = figure(fleet.journal_bytes / FLEET.records as f64);
    line(
        &format!("{WORK}: journal written"),
        &format!("{per_record} bytes a record of {:.0}", fleet.record_bytes),
        fleet.journal_bytes / f64::from(1 << 20),
        " MiB",
        Target::None,
    );
}

async fn check_incidents(gateway: &Gateway, sent: &Totals) {
    let answer = gateway.grpc().list_incidents(ListIncidentsRequest::default()).await;
    let mut incidents = answer.unwrap().into_inner().incidents;
    // The marker that ends the run is a block, and so has an incident of its own.
    incidents.retain(|incident| incident.services[0].service != PROBE);
    assert_eq!(incidents.len(), FLEET_DEPENDENCIES, "incidents");

    let mut counted = Totals::new();
    for incident in incidents {
        let parts = incident.services.into_iter().map(|part| (part.service, part.total));
        let by_service: BTreeMap<_, _> = parts.collect();
        assert_eq!(incident.total, by_service.values().sum::<u64>(), "an incident's total");
        counted.insert(incident.dependency, by_service);
    }
    assert_eq!(counted, *sent, "failures by dependency and service");
}
