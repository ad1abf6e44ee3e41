//! An owner takes over from one that knew no incidents, or from one whose clock was ahead.

use faultgate_proto::journal::Frame;

use super::*;
use crate::{journal::lane_clock, state::State};

impl Scenario {
    /// A new owner starts from the replica's checkpoint, as `change` leaves it.
    fn take_over_after(&mut self, change: impl FnOnce(&mut Frame)) -> &mut Self {
        let mut stored = self.settle().replica.checkpoint();
        change(&mut stored);
        self.replica = State::default();
        self.replica.apply(&stored);
        self.take_over(self.replica.clone());
        self.settle()
    }

    fn set_clock_back_to(&mut self, since_start: Millis) -> &mut Self {
        let frame = lane_clock::set_back(self.settle().replica.checkpoint(), START + since_start);
        self.replica.apply(&frame);
        self.restart()
    }
}

/// An owner of format 1 writes conditions without their incidents.
fn erase_links(stored: &mut Frame) {
    for description in &mut stored.descriptions {
        description.incident = 0;
    }
}

fn as_format_1(stored: &mut Frame) {
    erase_links(stored);
    stored.incidents.clear();
    stored.incident_services.clear();
    stored.incident_minutes.clear();
    stored.incident_hits.clear();
    stored.ended_conditions.clear();
    for description in &mut stored.descriptions {
        description.knows_dependency = false;
    }
}

#[test]
fn conditions_of_format_1_get_incidents_that_began_with_them() {
    let mut run = Scenario::new();
    run.send_all([block("acme"), block("acme"), mistake("acme")]);
    run.at(MINUTE).send(block("beta")).at(HOUR).take_over_after(as_format_1);

    let incident = run.only_incident();
    assert_eq!((incident.started_at, incident.last_seen), (time(0), time(MINUTE)));
    assert_eq!((incident.total, incident.standing, incident.paging), (3, 2, true));
    assert_eq!(named(scopes_of(&incident)), ["acme x2", "beta x1"]);
    assert_eq!(run.restart().settle().only_incident(), incident);
}

#[test]
fn conditions_of_format_1_come_together_as_they_learn_their_dependency() {
    let mut run = Scenario::new();
    run.send(outage("")).send_as("shop", outage(""));
    assert_eq!(run.take_over_after(as_format_1).incidents().len(), 2);
    run.send(refused("")).send_as("shop", refused("")).settle();

    let incidents = run.at(3 * MINUTE).incidents();
    assert_eq!((&*incidents[0].dependency, incidents[0].standing), (DB, 2));
    assert_eq!(services(&incidents[0]), ["api x2", "shop x1"]);
    assert_eq!(
        (incidents[1].total, incidents[1].end_reason()),
        (1, EndReason::Escalated)
    );
}

#[test]
fn an_owner_of_format_1_in_between_makes_nothing_count_twice() {
    let mut run = Scenario::new();
    let before = run.send_all([block("acme"), block("beta")]).settle().only_incident();
    assert_eq!(run.take_over_after(erase_links).only_incident(), before);
    assert_eq!(
        run.incident_timeline().last().map(|line| line.ends_with("paging")),
        Some(true)
    );
    assert!(
        run.snapshot(&everything())
            .iter()
            .all(|one| one.incident_id == before.id)
    );
}

#[test]
fn an_incident_ends_if_an_owner_of_format_1_has_ended_its_conditions() {
    let mut run = Scenario::new();
    run.at(MINUTE).send(block("acme")).take_over_after(|stored| {
        stored.descriptions.clear();
        stored.progress.clear();
        stored.operation_groups.clear();
    });
    let expected = ["60: opened, paging", "60: changed", "180: ended"];
    assert_eq!(run.at(HOUR).incident_timeline(), expected);
    assert_eq!(run.only_incident().ended_at, time(MINUTE));
}

#[test]
fn a_lane_that_is_set_back_keeps_every_failure_and_none_in_the_future() {
    let mut run = Scenario::new();
    for minute in [0, 60, 61] {
        run.at(minute * MINUTE).send(block("acme"));
    }
    run.send(outcome(Recovered, "acme")).set_clock_back_to(5 * MINUTE);

    let incident = run.at(7 * MINUTE + SECOND).only_incident();
    assert_eq!(minutes(&incident), [(0, [1, 0, 0]), (5, [2, 0, 0])]);
    assert_eq!(
        (incident.last_seen, incident.ended_at),
        (time(5 * MINUTE), time(5 * MINUTE))
    );
}

#[test]
fn last_attempts_from_before_the_lane_was_set_back_are_not_in_the_future_either() {
    let mut run = Scenario::new();
    for second in [50, 70] {
        run.at(HOUR + second * SECOND).send(last_attempt(""));
    }
    run.set_clock_back_to(5 * MINUTE).send(refused("")).settle();
    assert_eq!(minutes(&run.only_incident()), [(5, [0, 1, 2])]);
}
