//! Each failure is counted once: for its service, its minute, its scope and its instance.

use super::*;

#[test]
fn an_outage_of_205_services_is_one_incident_that_pages_once() {
    let mut run = Scenario::new();
    let failures_each_time = |service: u64| 1 + service % 3;
    for second in (0..180).step_by(30) {
        run.at(second * SECOND);
        for service in 0..205 {
            for _ in 0..failures_each_time(service) {
                run.send_as(&format!("service-{service}"), refused(""));
            }
        }
    }
    let incident = run.settle().only_incident();
    let each_time: u64 = (0..205).map(failures_each_time).sum();
    assert_eq!((incident.total, incident.services.len()), (6 * each_time, 205));
    for service in &incident.services {
        let number = service.service.strip_prefix("service-").unwrap().parse().unwrap();
        assert_eq!(service.total, 6 * failures_each_time(number));
        assert_eq!((service.first_seen, service.last_seen), (time(0), time(150 * SECOND)));
    }
    assert_eq!(minutes(&incident), [0, 1, 2].map(|n| (n, [0, 2 * each_time, 0])));
    assert_eq!(run.incident_timeline(), ["0: opened", "120: changed, paging"]);
}

#[test]
fn a_batch_that_spans_two_minutes_counts_each_failure_in_its_own() {
    let mut run = Scenario::new();
    run.at(MINUTE - 1).send_all([refused(""), refused("")]);
    run.at(MINUTE).send(refused("")).at(3 * MINUTE).send(refused(""));
    let expected = [(0, [0, 2, 0]), (1, [0, 1, 0]), (3, [0, 1, 0])];
    assert_eq!(minutes(&run.settle().only_incident()), expected);
}

#[test]
fn of_500_tenants_all_are_counted_and_the_worst_named_though_most_are_folded() {
    let mut run = Scenario::new();
    run.send_all((0..500).map(|n| refused(&format!("t{n}"))));
    run.send_all(["t499", "t499", "t7"].map(refused)).settle();
    assert!(run.standing().len() < 100);

    let incident = run.only_incident();
    let scopes = scopes_of(&incident);
    assert_eq!((incident.total, scopes.count, scopes.capped), (503, 500, false));
    assert_eq!(named(scopes)[..3], ["t499 x3", "t7 x2", "t0 x1"]);
    assert_eq!(scopes.worst.len(), 500);
}

#[test]
fn last_attempts_count_once_in_the_incident_of_their_outage() {
    let mut run = Scenario::new();
    for request in 0..2 {
        for attempt in 1..=3 {
            run.send(refused("acme").op(request).attempt(attempt, 3)).wait(SECOND);
        }
    }
    let incident = run.settle().only_incident();
    assert_eq!(minutes(&incident), [(0, [0, 4, 2])]);
    assert_eq!(named(scopes_of(&incident)), ["acme x6"]);
}

#[test]
fn suppressed_last_attempts_count_too_and_other_tier_c_does_not() {
    let mut run = Scenario::limited(toml::from_str("rate = 1\nburst = 2\nown_scope_rate = 1").unwrap());
    run.send_all([refused(""), bug("").on(DB)]);
    run.send_all((0..100).map(|n| last_attempt(&format!("t{n}")))).settle();
    assert!(run.told().iter().any(|line| line.starts_with("suppressed")));

    let incident = run.only_incident();
    assert_eq!(minutes(&incident), [(0, [0, 1, 100])]);
    assert_eq!(scopes_of(&incident).count, 100);
}

#[test]
fn an_outage_of_last_attempts_alone_begins_with_its_first_failure_and_not_with_its_page() {
    let mut run = Scenario::new();
    for second in (0..180).step_by(30) {
        run.at(second * SECOND);
        run.send_all((0..100).map(|n| last_attempt(&format!("t{n}"))));
        run.send_as("shop", last_attempt("acme"));
        run.send_as("shop", last_attempt("beta")).settle().restart();
    }
    let incident = run.only_incident();
    assert_eq!((incident.started_at, incident.paged_at), (time(0), time(2 * MINUTE)));
    assert_eq!(services(&incident), ["api x600", "shop x12"]);
    assert_eq!(minutes(&incident), [0, 1, 2].map(|n| (n, [0, 0, 204])));
    let scopes = scopes_of(&incident);
    assert_eq!((scopes.count, scopes.capped), (100, false));
    assert!(scopes.worst.iter().all(|scope| scope.total == 6), "{scopes:?}");
    let of_shop = incident.services[1].scopes.as_ref().unwrap();
    assert_eq!(named(of_shop), ["acme x6", "beta x6"]);
    // The third give-up in a scope pauses it, and that is the first condition to stand.
    assert_eq!(run.incident_timeline(), ["60: opened", "120: changed, paging"]);
}

#[test]
fn instances_are_named_by_their_failures_or_by_their_failed_calls() {
    let calls = |instance: &str, failed| Calls {
        dependency: DB.into(),
        instance: instance.into(),
        ok: 1,
        failed,
        ..Calls::default()
    };
    let mut run = Scenario::new();
    run.send_all(["pod-1", "pod-2", "pod-2"].map(|pod| from_instance(pod, refused(""))));
    run.send_all([calls("healthy", 0), calls("pod-3", 5)]).settle();
    let incident = run.only_incident();
    assert_eq!(named(instances_of(&incident)), ["pod-2 x2", "pod-1 x1", "pod-3 x0"]);
    assert_eq!((incident.total, scopes_of(&incident).count), (3, 0));
}

#[test]
fn a_surge_is_an_incident_with_the_failures_that_led_up_to_it() {
    let type_error = Failure {
        message: "TypeError: cart is undefined".into(),
        ..bug("")
    };
    let mut run = Scenario::new();
    for second in (0..180).step_by(10) {
        run.at(second * SECOND).send_all(vec![type_error.clone(); 10]);
        run.send(bug("").coded("RARE")).settle().restart();
    }
    let incident = run.at(HOUR).only_incident();
    assert_eq!((incident.started_at, incident.total), (time(0), 180));
    assert_eq!(minutes(&incident), [0, 1, 2].map(|n| (n, [0, 0, 60])));
    assert!(incident.error.ends_with("TypeError: cart is undefined"));
    assert_eq!(
        (incident.tier(), incident.end_reason()),
        (Tier::C, EndReason::Recovered)
    );
    assert_eq!(run.incident_timeline()[0], "120: opened, paging");
}

#[test]
fn subscribers_hear_the_latest_total_at_most_every_ten_seconds() {
    let mut run = Scenario::new();
    for second in 0..25 {
        run.at(second * SECOND + 500 * second.min(1)).send(refused(""));
    }
    let line = |(at, notice): (Millis, IncidentNotice)| (at / SECOND, notice.incident.unwrap().total);
    let told: Vec<_> = run.at(MINUTE).incident_notices(0).into_iter().map(line).collect();
    assert_eq!(told, [(0, 1), (10, 10), (20, 20), (30, 25)]);
}
