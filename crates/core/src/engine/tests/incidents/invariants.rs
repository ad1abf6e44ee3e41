//! What holds of incidents after every step of the model's random histories.
//!
//! That a follower has the owner's rows is checked by `Scenario::commit`, for each frame.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::swap,
};

use super::*;
use crate::engine::{
    cause_name,
    tests::model::{
        driver::{no_limits, take_step, tell_all},
        histories::FIRST_MOMENT,
        history,
    },
};

/// Their histories have a trickle, a spreading outage, a dismissed pause and a dismissed surge.
const SEEDS: [u64; 4] = [0, 3, 4, 18];

#[test]
fn incidents_add_up_after_every_step_and_a_restart_changes_none() {
    let (mut ended, mut shared) = (0, 0);
    let mut spare = Scenario::new();
    for seed in SEEDS {
        let mut steady = Scenario::limited(no_limits());
        let mut restarting = Scenario::limited(no_limits());
        steady.at(FIRST_MOMENT);
        restarting.at(FIRST_MOMENT);
        let mut subscriber = Subscriber::default();
        for (index, step) in history(seed).iter().enumerate() {
            for run in [&mut steady, &mut restarting] {
                take_step(run, step);
                tell_all(run);
            }
            restart_with_recent_calls(&mut restarting, &mut spare);
            let place = format!("seed {seed}, step {index}, {step}");
            let incidents = steady.incidents();
            assert_eq!(incidents, restarting.incidents(), "{place}");
            assert_grouped_by_cause(&steady, &incidents, &place);
            assert_totals_add_up(&steady, &incidents, &place);
            subscriber.assert_knows_the_open_ones(&steady, &incidents, &place);
            ended += incidents.iter().filter(|one| one.ended_at.is_some()).count();
            shared += incidents.iter().filter(|one| one.standing > 1).count();
        }
    }
    assert!(ended > 0 && shared > 0);
}

/// The calls that may open a circuit are not in the journal, so the next owner is handed them by way of `spare`.
fn restart_with_recent_calls(run: &mut Scenario, spare: &mut Scenario) {
    let calls = &mut spare.engine.detectors.circuits;
    swap(calls, &mut run.engine.detectors.circuits);
    swap(calls, &mut run.restart().engine.detectors.circuits);
}

/// Each standing condition is in one open incident, with all those of its cause and no others.
fn assert_grouped_by_cause(run: &Scenario, incidents: &[Incident], place: &str) {
    let mut by_cause: BTreeMap<String, Vec<Condition>> = BTreeMap::new();
    for entry in run.replica.entries() {
        let condition = run.replica.view(entry);
        assert_eq!(entry.standing(), !condition.incident_id.is_empty(), "{place}");
        if entry.standing() {
            by_cause.entry(cause_name(&condition)).or_default().push(condition);
        }
    }
    let with_conditions = incidents.iter().filter(|one| one.standing > 0);
    assert_eq!(with_conditions.count(), by_cause.len(), "{place}");
    for members in by_cause.values() {
        let incident = incidents.iter().find(|one| one.id == members[0].incident_id).unwrap();
        assert!(members.iter().all(|one| one.incident_id == incident.id), "{place}");
        let is_paging = members.iter().any(|one| one.loudness() == Loudness::Notify);
        assert_eq!(
            (incident.standing as usize, incident.paging, incident.ended_at),
            (members.len(), is_paging, None),
            "{place}"
        );
    }
    for row in run
        .replica
        .incidents
        .all()
        .filter(|row| row.standing == 0 && !row.ended)
    {
        assert!(run.engine.now() < row.quiet_since + 2 * MINUTE, "{place}");
    }
}

fn assert_totals_add_up(run: &Scenario, incidents: &[Incident], place: &str) {
    let of_all: u64 = incidents.iter().map(|one| one.total).sum();
    assert!(of_all <= run.totals().failures, "{place}");
    for (row, incident) in run.replica.incidents.all().zip(incidents) {
        let by_service: u64 = incident.services.iter().map(|one| one.total).sum();
        let above_c: u64 = incident.minutes.iter().map(|one| one.tier_a + one.tier_b).sum();
        let tier_c: u64 = incident.minutes.iter().map(|one| one.tier_c).sum();
        assert_eq!(
            (by_service, above_c + tier_c),
            (incident.total, incident.total),
            "{place}"
        );

        let members = run.replica.members(row.number);
        let members_above_c = members.filter(|member| member.description.tier() != Tier::C);
        assert_eq!(
            members_above_c.map(|member| member.total()).sum::<u64>(),
            above_c,
            "{place}"
        );
        for service in &incident.services {
            let scopes = service.scopes.as_ref().unwrap();
            assert_eq!(scopes.count as usize, scopes.worst.len(), "{place}");
            let by_scope: u64 = scopes.worst.iter().map(|one| one.total).sum();
            assert!(by_scope <= service.total, "{place}");
        }
        let end = incident.ended_at.or(time(run.engine.now() - START));
        assert!([incident.started_at, incident.last_seen, end].is_sorted(), "{place}");
    }
}

/// Keeps a copy of the open incidents from the feed.
#[derive(Default)]
struct Subscriber {
    /// By id, whether each is paging.
    open: BTreeMap<String, bool>,
    pages_read: usize,
}

impl Subscriber {
    fn assert_knows_the_open_ones(&mut self, run: &Scenario, incidents: &[Incident], place: &str) {
        for (_, notice) in run.incident_notices(self.pages_read) {
            let kind = notice.kind();
            let incident = notice.incident.unwrap();
            let before = match kind {
                NoticeKind::Ended => self.open.remove(&incident.id),
                _ => self.open.insert(incident.id, incident.paging),
            };
            assert_eq!(before.is_none(), kind == NoticeKind::Opened, "{place}");
        }
        self.pages_read = run.pages.len();
        let open = incidents.iter().filter(|one| one.ended_at.is_none());
        let expected: BTreeSet<_> = open.map(|one| (&one.id, &one.paging)).collect();
        assert_eq!(self.open.iter().collect::<BTreeSet<_>>(), expected, "{place}");
    }
}
