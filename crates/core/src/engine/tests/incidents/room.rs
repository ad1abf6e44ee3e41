//! Floods keep to `limits.incident_bytes`, and detail goes before totals.

use super::*;

const BUDGET: usize = 256 << 10;

/// A lane in which no rate limit folds a flood before it reaches the incidents.
fn small_lane() -> Scenario {
    Scenario::limited(Limits {
        incident_bytes: Size(BUDGET as u64),
        ..model::driver::no_limits()
    })
}

/// Checks the budget, and that the incidents have every failure that was sent.
#[track_caller]
fn assert_all_counted_within_budget(run: &mut Scenario) {
    let bytes = run.settle().replica.incidents.bytes();
    assert!(bytes <= BUDGET, "{bytes} bytes");
    let incidents = run.incidents();
    let by_service = incidents.iter().flat_map(|one| &one.services).map(|one| one.total);
    let by_incident = incidents.iter().map(|one| one.total);
    let sent = run.totals().failures;
    assert_eq!((by_service.sum::<u64>(), by_incident.sum::<u64>()), (sent, sent));
}

#[test]
fn services_past_the_room_share_one_name() {
    let mut run = small_lane();
    for n in 0..600 {
        run.send_as(&format!("service-{n}"), refused(""));
    }
    assert_all_counted_within_budget(&mut run);
    let incident = run.only_incident();
    assert_eq!((&*incident.services[0].service, incident.standing), ("_other", 600));

    // The next owner knows where they are counted, too.
    run.restart();
    for n in 0..600 {
        run.send_as(&format!("service-{n}"), outcome(Recovered, ""));
    }
    assert_eq!(run.at(HOUR).only_incident().end_reason(), EndReason::Recovered);
}

#[test]
fn services_that_gain_codes_and_errors_later_keep_to_the_budget() {
    let mut run = small_lane();
    for code in 0..4 {
        let failure = Failure {
            message: "no route to the database ".repeat(8 * code),
            ..refused("").coded(format!("A_RATHER_LONG_CODE_FOR_A_REFUSED_CONNECTION_{code}"))
        };
        for n in 0..400 {
            run.send_as(&format!("service-{n}"), failure.clone());
        }
        assert_all_counted_within_budget(&mut run);
    }
}

#[test]
fn many_incidents_that_each_gain_a_service_keep_to_the_budget() {
    let mut run = small_lane();
    for prefix in ["first", "second"] {
        for n in 0..300 {
            run.send_as(&format!("{prefix}-{n}"), outage("").on(&format!("db{n}")));
        }
        assert_all_counted_within_budget(&mut run);
    }
}

#[test]
fn a_flood_of_causes_leaves_room_for_another_services_incident() {
    let mut run = small_lane();
    run.send_all((0..1000).map(|n| outage("").coded(format!("CODE_{n}"))));
    run.send_as("shop", refused(""));
    assert_all_counted_within_budget(&mut run);
    let last = run.incidents().pop().unwrap();
    assert_eq!((&*last.dependency, services(&last)), (DB, vec!["shop x1".into()]));
}

#[test]
fn a_flood_of_scopes_and_instances_costs_only_its_own_names() {
    let mut run = small_lane();
    run.send_as("shop", from_instance("pod", outage("acme").on("redis")));
    run.send_all(vec![refused("worst"); 5]);
    run.send_all((0..1200).map(|n| from_instance(&format!("pod-{n}"), last_attempt(&format!("worst/{n}")))));
    assert_all_counted_within_budget(&mut run);

    let incidents = run.incidents();
    assert_eq!(named(scopes_of(&incidents[0])), ["acme x1"]);
    assert_eq!(named(instances_of(&incidents[0])), ["pod x1"]);
    assert!(scopes_of(&incidents[1]).capped && instances_of(&incidents[1]).capped);
    assert_eq!(named(scopes_of(&incidents[1]))[0], "worst x5");
}

#[test]
fn a_long_outage_loses_the_minutes_of_its_services_before_its_own() {
    let mut run = small_lane();
    for minute in 0..15 {
        run.at(minute * MINUTE);
        for n in 0..100 {
            run.send_as(&format!("service-{n}"), refused(""));
        }
    }
    assert_all_counted_within_budget(&mut run);
    assert!(run.replica.incidents.services(1).any(|row| row.without_minutes));
    let expected: Vec<_> = (0..15).map(|minute| (minute, [0, 100, 0])).collect();
    assert_eq!(minutes(&run.only_incident()), expected);
}

#[test]
fn ended_incidents_make_way_and_a_noisy_service_pushes_out_only_its_own() {
    let mut run = small_lane();
    run.send_as("shop", refused("")).send_as("shop", outcome(Recovered, ""));
    for round in 1..=8 {
        run.at(round * 3 * MINUTE);
        run.send_all((0..50).map(|n| outage("").coded(format!("CODE_{round}_{n}"))));
        run.send(outcome(Recovered, "")).settle();
        assert!(run.replica.incidents.bytes() <= BUDGET);
    }
    let incidents = run.incidents();
    assert!(incidents.len() < 400);
    assert_eq!(services(&incidents[0]), ["shop x1"]);
    assert_eq!(incidents.last().unwrap().services[0].codes, ["CODE_8_49"]);
}
