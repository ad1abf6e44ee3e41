//! What the list and the timeline both say of an incident.

use std::collections::BTreeSet;

use faultgate_proto::{
    Timestamp,
    v1::{EndReason, Incident},
};

use crate::cli::{
    document::{Text, ours, theirs},
    render::{self, GREEN, RED, YELLOW, counted},
};

/// Stands for the services past a cap.
const OTHER_SERVICES: &str = "_other";
const SURGE_CODE: &str = "ERROR_SURGE";

/// One or two words.
pub(super) fn state(incident: &Incident) -> Text {
    match incident.ended_at {
        None if incident.paging => ours("paging").styled(RED),
        None if incident.standing > 0 => ours("open").styled(YELLOW),
        None => ours("settling").styled(YELLOW),
        Some(_) => ours(render::end_in_a_word(incident.end_reason())).styled(GREEN),
    }
}

/// How we know that it ended.
pub(super) fn how_it_ended(incident: &Incident) -> &'static str {
    match incident.end_reason() {
        EndReason::Recovered if incident.ended_by_calls => "calls to the dependency worked again",
        EndReason::Recovered if codes(incident) == [SURGE_CODE] => "the error's rate fell",
        EndReason::Recovered => "a producer reported that it had recovered",
        reason => render::how_it_ended(reason),
    }
}

/// From its first failure to its end, or until now.
pub(super) fn lasted(incident: &Incident, now: Timestamp) -> String {
    let end = incident
        .ended_at
        .unwrap_or(now)
        .max(incident.last_seen.unwrap_or_default());
    render::length(end.millis().saturating_sub(incident.started_at.unwrap_or(end).millis()))
}

/// `orders-db:5432 in production`. Without a dependency, the code stands in its place.
pub(super) fn subject(incident: &Incident) -> Text {
    let what = match incident.dependency.as_str() {
        "" => theirs(codes(incident).first().unwrap_or(&incident.title.as_str())),
        dependency => theirs(dependency),
    };
    match incident.environment.as_str() {
        "" => what,
        environment => what.ours(" in ").theirs(environment),
    }
}

pub(super) fn codes(incident: &Incident) -> Vec<&str> {
    let all = incident.services.iter().flat_map(|service| &service.codes);
    Vec::from_iter(all.map(String::as_str).collect::<BTreeSet<_>>())
}

/// The service's name if there is one, and otherwise how many they are.
pub(super) fn services(incident: &Incident) -> Text {
    let count = counted(incident.services.len() as u64, "service");
    match &incident.services[..] {
        all if all.iter().any(|one| one.service == OTHER_SERVICES) => ours(format!("at least {count}")),
        [only] => theirs(&only.service),
        _ => ours(count),
    }
}

/// `one, two`.
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> Text {
    let names = names.into_iter().map(theirs);
    names
        .reduce(|list, name| list.ours(", ").then(name))
        .unwrap_or_default()
}
