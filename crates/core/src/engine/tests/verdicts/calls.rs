//! Calls end what stands on their dependency.

use super::*;

#[test]
fn a_block_or_an_outage_ends_ten_seconds_after_its_last_failure_once_calls_work() {
    for (failure, name) in [(refused("acme"), "B DOWN"), (block("acme").on(DB), "A UNPAID")] {
        let mut run = Scenario::new();
        run.each_second(0, 61, |run, second| {
            _ = run.send(failure.clone().op(second)).send(calls("acme", 0, 1))
        });
        run.at(62 * SECOND)
            .skip()
            .send(calls("acme/chat", 5, 0))
            .wait(200)
            .restart();
        let ends = [name, "B CIRCUIT_OPEN"].map(|name| format!("70100: recovered {name} @acme"));
        let stops_holding = name.starts_with('A').then(|| format!("62100: changed {name} @acme"));
        assert_eq!(
            run.at(HOUR).timeline(),
            Vec::from_iter(stops_holding.into_iter().chain(ends))
        );
        assert_eq!((run.terms(), run.totals().failures), ((0, 0, 0), 61));
    }
}

#[test]
fn calls_of_another_dependency_environment_service_or_scope_are_no_evidence() {
    let mut run = Scenario::new();
    run.send(block("acme").on(DB)).send(refused("acme"));
    run.each_second(1, 30, |run, _| {
        run.send_all([calls("", 500, 0), calls("beta", 500, 0), calls("acme", 0, 0)])
            .send_as("web", calls("acme", 500, 0));
        run.send(Calls {
            dependency: "redis".into(),
            ..calls("acme", 500, 0)
        });
        run.send(Calls {
            environment: "staging".into(),
            ..calls("acme", 500, 0)
        });
    });
    assert_eq!(run.standing(), ["A UNPAID @acme", "B DOWN @acme"]);
}

#[test]
fn a_failure_or_a_failed_call_calls_off_the_end() {
    let mut run = Scenario::new();
    run.send(refused("")).send(block("").on("stripe"));
    run.each_second(0, 60, |run, second| {
        let fails = second % 8 == 0;
        run.send(calls("", 50, u32::from(fails) * 50));
        run.send(Calls {
            dependency: "stripe".into(),
            ..calls("", 500, 0)
        });
        run.send_all(fails.then(|| block("").on("stripe")));
    });
    assert_eq!(run.standing(), ["B DOWN @", "A UNPAID @"]);
    assert!(!run.told().iter().any(|line| line.starts_with("recovered")));
}

#[test]
fn one_call_in_a_thousand_fails_for_an_hour_and_pages_nobody() {
    for (calls_a_second, scope) in [(1000, ""), (100, ""), (1000, "acme")] {
        // Each frame is checked against the whole state, which would take minutes with every ended condition kept.
        let mut run = Scenario::limited(Limits {
            incident_bytes: Size(8 << 10),
            ..Limits::default()
        });
        run.each_second(0, 3600, |run, second| {
            let fails = second % (1000 / u64::from(calls_a_second)) == 0;
            run.send_all(fails.then(|| refused(scope).op(second).attempt(1, 3)));
            run.wait(500)
                .send(calls(scope, calls_a_second - u32::from(fails), fails.into()));
        });
        assert_eq!((run.wait(11 * SECOND).pages(), run.standing()), (vec![], vec![]));
        let notices = run.notices(&everything());
        assert!(
            notices
                .iter()
                .filter(|notice| notice.kind() == NoticeKind::Ended)
                .count()
                >= 360
        );
        assert!(
            notices
                .iter()
                .all(|notice| !notice.condition.as_ref().unwrap().flapping)
        );
    }
}

#[test]
fn one_call_in_twenty_pages_and_the_page_ends_when_it_is_one_in_a_thousand() {
    let mut run = Scenario::new();
    run.each_second(0, 400, |run, second| {
        let failed = if second < 300 { 50 } else { 1 };
        run.send(refused("").op(second)).send(calls("", 1000 - failed, failed));
    });
    assert_eq!(run.pages(), ["120: page DOWN @", "310: recovered"]);
}

#[test]
fn the_successes_from_just_before_an_outage_do_not_end_it() {
    let mut run = Scenario::new();
    run.send(refused("")).wait(500).send(calls("", 1000, 1));
    run.each_second(1, 20, |run, _| _ = run.send(calls("", 0, 1000)));
    assert_eq!(run.told(), ["opened B DOWN @ x1", "opened B CIRCUIT_OPEN @"]);
}

#[test]
fn calls_from_below_end_a_fold_and_are_counted_in_the_metrics() {
    let mut run = Scenario::new();
    run.send_all((0..60).map(|n| refused(&format!("tenant{n}"))))
        .wait(SECOND)
        .skip();
    assert_eq!(
        run.send(calls("tenant59", 7, 0)).wait(11 * SECOND).told(),
        ["recovered B DOWN @"]
    );
    assert_eq!(
        run.metric(|counter| matches!(counter, Counter::DependencyCalls { ok: true, .. })),
        7.0
    );
    assert_eq!(
        run.metric(|counter| matches!(counter, Counter::DependencyFailures { .. })),
        60.0
    );
}

#[test]
fn failed_calls_do_not_keep_a_block_past_its_reset() {
    let calls = |ok, failed| Calls {
        dependency: "db".into(),
        ok,
        failed,
        ..Calls::default()
    };
    let mut run = Scenario::new();
    run.send(block("").on("db").resets(time(5 * SECOND)));
    run.send(calls(1, 0)).at(6 * SECOND);
    run.send(calls(0, 1)).at(7 * SECOND);
    assert_eq!(run.status("").level(), StatusLevel::Ok);
}
