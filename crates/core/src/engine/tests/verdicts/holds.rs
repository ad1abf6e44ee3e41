//! Blocks and rate limits hold calls back, and a probe ends that.

use super::*;

fn disk_full() -> Failure {
    Failure {
        category: Category::System.into(),
        ..block("").coded("FULL").on(DB)
    }
}

fn rate_limit(wait: Millis) -> Failure {
    Failure {
        http_status: 429,
        ..refused("").retry_in(wait)
    }
}

/// When subscribers were told that calls are held, or no longer are.
fn changes_of_hold(run: &Scenario) -> Vec<(Millis, bool)> {
    let mut changes = Vec::new();
    for (at, update) in run.updates(&everything(), 0) {
        for notice in update.notices {
            changes.push((at, notice.kind() != NoticeKind::Ended && notice.condition.unwrap().hold));
        }
    }
    changes.dedup_by_key(|&mut (_, holds)| holds);
    changes
}

#[test]
fn a_block_holds_from_its_first_notice_and_a_late_success_does_not_lift_that() {
    let mut run = Scenario::new();
    run.send(calls("", 50, 0)).send(block("").on(DB));
    run.wait(SECOND).send(calls("", 50, 0)).wait(SECOND).restart();
    run.send(block("").on(DB)).at(DAY);
    assert_eq!(changes_of_hold(&run), [(2, true)]);
}

#[test]
fn what_names_no_one_dependency_or_no_time_holds_nothing() {
    let mut run = Scenario::new();
    let without_a_wait = Failure {
        http_status: 429,
        ..refused("beta")
    };
    run.send_all([block(""), refused("acme"), without_a_wait]);
    assert_eq!(run.settle().holding(), NOTHING);

    run.send_all((0..25).map(|host| block("acme").on(&format!("host{host}"))));
    run.send_all((0..60).map(|tenant| Failure {
        scope: format!("tenant{tenant}"),
        ..rate_limit(MINUTE)
    }));
    let mut shared = run.settle().snapshot(&everything());
    shared.retain(|condition| condition.folded || condition.dependency == "_other");
    assert_eq!(
        shared.iter().map(|condition| condition.hold).collect::<Vec<_>>(),
        [false, false]
    );
}

#[test]
fn a_rate_limit_holds_until_its_time_under_any_owner() {
    let mut run = Scenario::new();
    run.send(rate_limit(20 * SECOND)).at(5 * SECOND).restart();
    assert_eq!(run.latest().reset_at, time(20 * SECOND));
    assert_eq!(run.skip().at(MINUTE).timeline(), ["20100: changed B DOWN @"]);
    run.send(rate_limit(5 * SECOND).attempt(3, 3)).at(HOUR);
    assert_eq!(
        changes_of_hold(&run),
        [(100, true), (20_100, false), (60_100, true), (65_100, false)]
    );
}

#[test]
fn a_block_lets_go_while_calls_work_and_holds_again_when_they_stop() {
    let mut run = Scenario::new();
    run.each_second(0, 60, |run, second| {
        run.send(disk_full()).wait(500);
        run.send_all((second < 30).then(|| calls("", 9, 0)));
    });
    assert_eq!(changes_of_hold(&run), [(2, true), (2600, false), (40_100, true)]);
}

#[test]
fn reads_as_probes_do_not_make_a_partial_block_hold_and_let_go_for_ever() {
    let one_model_unpaid = block("").on(DB);
    for (write, write_every, read_every) in [(disk_full(), 120, 1), (disk_full(), 1, 45), (one_model_unpaid, 5, 1)] {
        let mut run = Scenario::new();
        let mut held_for = 0;
        run.each_second(0, 1200, |run, second| {
            held_for = if run.holding().is_empty() { 0 } else { held_for + 1 };
            if held_for == 30 {
                run.send(run.probe(&write.code, ""));
            } else if held_for == 0 {
                run.send_all((second % write_every == 0).then(|| write.clone()));
                run.send_all((second % read_every == 0).then(|| calls("", 1, 0)));
            }
        });
        let changes = changes_of_hold(&run);
        assert!(
            matches!(changes[..], [(_, true), .., (at, false)] if at < 10 * MINUTE),
            "{changes:?}"
        );
    }
}

#[test]
fn a_probe_ends_every_hold_that_it_passed_and_counts_no_recovery() {
    let mut run = Scenario::new();
    run.send_all(["acme", "beta"].map(|tenant| block(tenant).on(DB).op(tenant)));
    run.send(calls("", 0, 5)).settle();
    run.send(block("acme").on(DB)).settle().skip();
    run.send(run.probe("UNPAID", "acme/chat")).wait(100);
    assert_eq!(run.holding(), ["UNPAID @beta"]);
    assert_eq!(run.told(), ["recovered A UNPAID @acme", "recovered B CIRCUIT_OPEN @"]);
    assert_eq!(run.terms(), (0, 0, 0));
}

#[test]
fn a_probe_that_failed_or_is_from_elsewhere_ends_nothing() {
    let mut run = Scenario::new();
    run.send(block("acme").on(DB)).wait(100);
    let probe = run.probe("UNPAID", "acme");
    let changes: [fn(&mut Calls); 6] = [
        |calls| calls.scope = "beta".into(),
        |calls| calls.scope.clear(),
        |calls| calls.dependency = "redis".into(),
        |calls| calls.environment = "staging".into(),
        |calls| calls.condition_id = "no id".into(),
        |calls| (calls.ok, calls.failed) = (0, 1),
    ];
    for change in changes {
        let mut other = probe.clone();
        change(&mut other);
        run.send(other);
    }
    assert_eq!(run.send_as("web", probe.clone()).at(MINUTE).holding(), ["UNPAID @acme"]);
    assert_eq!(run.send(probe).wait(100).standing(), NOTHING);
}

#[test]
fn a_probe_lifts_the_hold_of_a_flapping_condition_which_stands_on() {
    for failure in [block("").on(DB), rate_limit(HOUR)] {
        let mut run = Scenario::new();
        for _ in 0..4 {
            assert_eq!(run.send(failure.clone()).wait(SECOND).holding().len(), 1);
            assert_eq!(run.send(run.probe(&failure.code, "")).wait(100).holding(), NOTHING);
        }
        assert!(run.latest().flapping && run.standing().len() == 1);
    }
}
