//! Which conditions are one incident.

use super::*;

#[test]
fn one_dependency_is_one_incident_whatever_the_services_scopes_and_codes() {
    let mut run = Scenario::new();
    run.send(refused("acme")).send(refused("beta").coded("TIMEOUT"));
    run.at(SECOND).send_as("shop", refused("")).settle();

    let incident = run.only_incident();
    assert_eq!((&*incident.dependency, incident.standing), (DB, 3));
    assert_eq!((incident.started_at, incident.last_seen), (time(0), time(SECOND)));
    assert_eq!(services(&incident), ["api x2", "shop x1"]);
    assert_eq!(incident.services[0].codes, ["DOWN", "TIMEOUT"]);
    assert_eq!(incident.services[1].first_seen, time(SECOND));
    for condition in run.snapshot(&everything()) {
        assert_eq!(condition.incident_id, incident.id);
    }
    assert_eq!(run.incident_timeline(), ["0: opened"]);
}

#[test]
fn another_dependency_or_environment_is_another_incident() {
    let mut run = Scenario::new();
    let in_staging = Failure {
        environment: "staging".into(),
        ..refused("")
    };
    run.send_all([refused(""), outage("").on("redis"), in_staging]).settle();
    let cause = |incident: Incident| format!("{} ({})", incident.dependency, incident.environment);
    let causes: Vec<_> = run.incidents().into_iter().map(cause).collect();
    assert_eq!(causes, ["orders-db:5432 ()", "redis ()", "orders-db:5432 (staging)"]);
}

#[test]
fn conditions_without_a_dependency_group_by_service_and_code() {
    let mut run = Scenario::new();
    run.send_all([outage("acme"), outage("beta"), outage("acme").coded("SLOW")]);
    run.send_as("shop", outage("acme")).settle();
    let groups: Vec<_> = run.incidents().iter().map(services).collect();
    assert_eq!(groups, [["api x2"], ["api x1"], ["shop x1"]]);
}

#[test]
fn each_service_means_its_own_machine_by_localhost() {
    for dependency in ["localhost:6379", "127.0.0.1:6379", "[::1]:6379"] {
        let mut run = Scenario::new();
        run.send_all([outage("").on(dependency), outage("").coded("SLOW").on(dependency)]);
        run.send_as("shop", outage("").on(dependency)).settle();
        let groups: Vec<_> = run.incidents().iter().map(services).collect();
        assert_eq!(groups, [["api x2"], ["shop x1"]], "{dependency}");
    }
}

#[test]
fn an_old_block_does_not_swallow_the_page_for_a_new_outage() {
    let mut run = Scenario::new();
    run.send(block("acme").on(DB));
    for second in (3600..=3720).step_by(10) {
        run.at(second * SECOND).send(refused(""));
    }
    let expected = ["0: opened, paging", "3600: opened", "3720: changed, paging"];
    assert_eq!(run.settle().incident_timeline(), expected);
    let figures = |incident: Incident| (incident.tier(), incident.total);
    let figures: Vec<_> = run.incidents().into_iter().map(figures).collect();
    assert_eq!(figures, [(Tier::A, 1), (Tier::B, 13)]);
}

#[test]
fn tier_c_alone_makes_no_incident() {
    let mut run = Scenario::new();
    run.send_all([mistake("acme"), bug("").on(DB), last_attempt("acme")]);
    assert_eq!(run.settle().latest().incident_id, "");
    assert_eq!(run.at(HOUR).incidents(), []);
}

#[test]
fn the_error_is_a_real_one_and_is_redacted() {
    let mut run = Scenario::new();
    run.send(refused("acme")).send(Failure {
        message: "connect failed, password=hunter2hunter2".into(),
        ..refused("beta")
    });
    let error = run.settle().only_incident().error;
    assert!(
        error.starts_with("connect failed") && !error.contains("hunter2"),
        "{error}"
    );
}
