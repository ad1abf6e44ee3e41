//! The checkers that hold incidents and counts by minute to what the producers sent.
//!
//! They judge the journal's frames. That every replica and checkpoint has the same state is checked by others.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_core::{Millis, engine::cause_name, feed::list_counts, state::State};
use faultgate_proto::{
    journal::{IncidentRow, MinuteRow},
    v1::{Loudness, MinuteCount},
};

use super::{Evidence, Verdict};
use crate::simulation::{traffic::Accepted, world::EPOCH};

const MINUTE: Millis = 60_000;

/// Failures of tiers A, B and C.
type Tiers = [u64; 3];

/// After every frame, each failure of tier A or B that was read is in one incident, as is each standing condition.
pub(super) fn incidents_add_up(evidence: &Evidence) -> Verdict {
    let mut read = Vec::new();
    let replayed = evidence.history.replay(|number, state| {
        read.extend(evidence.input_of(&evidence.history.steps[number]).0);
        check_members(state)?;

        let mut counted = BTreeMap::<&str, Tiers>::new();
        for incident in state.incidents.all() {
            for (service, tiers) in parts_of(state, incident)? {
                let so_far = counted.entry(service).or_default();
                *so_far = sum([*so_far, tiers]);
            }
        }
        let senders = read.iter().map(|accepted| accepted.service);
        let services: BTreeSet<_> = senders.chain(counted.keys().copied()).collect();
        for service in services {
            let sent = sent(&read, |accepted| accepted.service == service);
            let counted = counted.get(service).copied().unwrap_or_default();
            // Of tier C, an incident has only the last attempts of its outages.
            ensure!(
                counted[..2] == sent[..2] && counted[2] <= sent[2],
                "incidents have {counted:?} failures of {service}, which sent {sent:?}"
            );
        }
        Ok(())
    });
    replayed.map(drop)
}

/// Each service's failures in an incident, once they are known to add up to its total, by service and by minute.
fn parts_of<'a>(state: &'a State, incident: &IncidentRow) -> Result<Vec<(&'a str, Tiers)>, String> {
    let tiers_of = |row: &MinuteRow| [row.tier_a, row.tier_b, row.tier_c];
    let by_minute = |service| sum(state.incidents.minutes(incident.number, service).map(tiers_of));
    let mut parts = Vec::new();
    for part in state.incidents.services(incident.number) {
        let service = part.key.as_ref().unwrap().service.as_str();
        let tiers = by_minute(service);
        ensure!(
            part.total == tiers.iter().sum::<u64>(),
            "the minutes of {part:?} have {tiers:?}"
        );
        parts.push((service, tiers));
    }
    let of_services = sum(parts.iter().map(|&(_, tiers)| tiers));
    ensure!(
        of_services == by_minute("") && incident.total == of_services.iter().sum::<u64>(),
        "the services of {incident:?} have {of_services:?}, and its minutes {:?}",
        by_minute("")
    );
    Ok(parts)
}

/// Every standing condition is in an open incident, which counts it. Those with the same name of a cause are in
/// the same incident, and no others are.
fn check_members(state: &State) -> Verdict {
    let mut members = BTreeMap::<u64, (u32, u32)>::new();
    let mut by_name = BTreeMap::new();
    for entry in state.entries().filter(|entry| entry.standing()) {
        let description = &entry.description;
        let incident = state.incidents.get(description.incident);
        ensure!(
            incident.is_some_and(|incident| !incident.ended),
            "{description:?} stands in {incident:?}"
        );
        let name = cause_name(&state.view(entry));
        let of_the_same_name = *by_name.entry(name).or_insert(description.incident);
        ensure!(
            of_the_same_name == description.incident,
            "{description:?} has the cause of incident {of_the_same_name}"
        );
        let (standing, notifying) = members.entry(description.incident).or_default();
        *standing += 1;
        *notifying += u32::from(description.loudness() == Loudness::Notify);
    }
    ensure!(
        by_name.len() == members.len(),
        "an incident has two causes: {by_name:?}"
    );
    let mut causes = BTreeSet::new();
    for incident in state.incidents.all() {
        let found = members.get(&incident.number).copied().unwrap_or_default();
        ensure!(
            (incident.standing, incident.notifying) == found,
            "{found:?} conditions stand and notify in {incident:?}"
        );
        let place = [&incident.environment, &incident.dependency, &incident.service];
        let cause = (incident.blocks, place, &incident.code);
        ensure!(
            incident.ended || causes.insert(cause),
            "two incidents are open for {cause:?}"
        );
    }
    Ok(())
}

/// After every frame, the counts have each failure that was read, under its tier and its service.
/// It is in the minute in which it was sent, or in a later one if it was read only then.
pub(super) fn minutes_add_up(evidence: &Evidence) -> Verdict {
    let minute_ends = EPOCH.next_multiple_of(MINUTE);
    let mut read = Vec::new();
    let mut read_in_first_minute = Tiers::default();
    let replayed = evidence.history.replay(|number, state| {
        let step = &evidence.history.steps[number];
        read.extend(evidence.input_of(step).0);
        let counts = list_counts(state, &[], None, step.page.time);
        let (counted, all) = (counted_in(&counts.minutes), sent(&read, |_| true));
        ensure!(counted == all, "the lane counts {counted:?}, and {all:?} were sent");

        for service in read.iter().map(|accepted| accepted.service).collect::<BTreeSet<_>>() {
            let own = counts.services.iter().find(|own| own.service == service);
            let counted = own.map_or(Tiers::default(), |own| counted_in(&own.minutes));
            let sent = sent(&read, |accepted| accepted.service == service);
            ensure!(counted == sent, "{service} counts {counted:?}, and sent {sent:?}");
        }

        if step.page.time < minute_ends {
            read_in_first_minute = all;
        }
        let is_first = |minute: &&MinuteCount| minute.time.unwrap().millis() < minute_ends;
        let counted = counted_in(counts.minutes.iter().filter(is_first));
        let least = read_in_first_minute;
        let most = sent(&read, |accepted| accepted.time < minute_ends);
        ensure!(
            (0..3).all(|tier| (least[tier]..=most[tier]).contains(&counted[tier])),
            "the first minute counts {counted:?}, not from {least:?} to {most:?}"
        );
        Ok(())
    });
    replayed.map(drop)
}

fn sent(read: &[&Accepted], wanted: impl Fn(&Accepted) -> bool) -> Tiers {
    let messages = read.iter().filter(|accepted| wanted(accepted));
    sum(messages.map(|accepted| accepted.tiers))
}

fn counted_in<'a>(minutes: impl IntoIterator<Item = &'a MinuteCount>) -> Tiers {
    let tiers_of = |minute: &MinuteCount| [minute.tier_a, minute.tier_b, minute.tier_c];
    sum(minutes.into_iter().map(tiers_of))
}

fn sum(all: impl IntoIterator<Item = Tiers>) -> Tiers {
    all.into_iter().fold(Tiers::default(), |[a, b, c], more| {
        [a + more[0], b + more[1], c + more[2]]
    })
}
