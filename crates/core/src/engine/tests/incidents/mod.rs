//! Timelines of incidents, as the whole lane sees them. What tokens see is in `incident_views`.

mod endings;
mod grouping;
mod invariants;
mod room;
mod takeover;
mod totals;

use faultgate_proto::{Named, journal::control::Command};

use super::*;
use crate::state::IncidentDetail;

const DB: &str = "orders-db:5432";

/// A refused connection to the database, which will be retried.
fn refused(scope: &str) -> Failure {
    outage(scope).on(DB)
}

/// The same on the only attempt, which makes it tier C.
fn last_attempt(scope: &str) -> Failure {
    refused(scope).attempt(1, 1)
}

fn from_instance(instance: &str, failure: Failure) -> Failure {
    Failure {
        attributes: [("service.instance.id".into(), instance.into())].into(),
        ..failure
    }
}

impl Scenario {
    /// All that the replica keeps, in the order in which they opened.
    fn incidents(&self) -> Vec<Incident> {
        let (tables, salt) = (&self.replica.incidents, self.replica.summary.salt);
        let views = tables
            .all()
            .map(|row| tables.view(row.number, salt, IncidentDetail::Full));
        views.map(Option::unwrap).collect()
    }

    #[track_caller]
    fn only_incident(&self) -> Incident {
        let mut incidents = self.incidents();
        assert_eq!(incidents.len(), 1, "{incidents:#?}");
        incidents.remove(0)
    }

    /// Every notice of an incident from page `from` on, with its time.
    fn incident_notices(&self, from: usize) -> Vec<(Millis, IncidentNotice)> {
        let request = SubscribeRequest {
            incidents: true,
            ..everything()
        };
        let timed = |(at, update): (Millis, Update)| update.incidents.into_iter().map(move |notice| (at, notice));
        self.updates(&request, from).into_iter().flat_map(timed).collect()
    }

    /// `120: changed, paging` for each notice but the repeats, in whole seconds.
    fn incident_timeline(&self) -> Vec<String> {
        let line = |(at, notice): (Millis, IncidentNotice)| {
            let kind = notice.kind();
            let paging = if notice.incident?.paging { ", paging" } else { "" };
            (kind != NoticeKind::Repeated).then(|| format!("{}: {}{paging}", at / SECOND, kind.name()))
        };
        self.incident_notices(0).into_iter().filter_map(line).collect()
    }
}

/// `api x3` for each service.
fn services(incident: &Incident) -> Vec<String> {
    let line = |service: &IncidentService| format!("{} x{}", service.service, service.total);
    incident.services.iter().map(line).collect()
}

/// Each minute since the start, with its failures of tiers A, B and C.
fn minutes(incident: &Incident) -> Vec<(u64, [u64; 3])> {
    let row = |minute: &MinuteCount| {
        let since_start = (0..).find(|n| time(n * MINUTE) >= minute.time).unwrap();
        (since_start, [minute.tier_a, minute.tier_b, minute.tier_c])
    };
    incident.minutes.iter().map(row).collect()
}

/// `acme x3` for each scope or instance that is named.
fn named(affected: &Affected) -> Vec<String> {
    let line = |one: &NamedCount| format!("{} x{}", one.name, one.total);
    affected.worst.iter().map(line).collect()
}

fn scopes_of(incident: &Incident) -> &Affected {
    incident.services[0].scopes.as_ref().unwrap()
}

fn instances_of(incident: &Incident) -> &Affected {
    incident.services[0].instances.as_ref().unwrap()
}
