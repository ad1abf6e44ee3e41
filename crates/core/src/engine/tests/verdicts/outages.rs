//! Which infrastructure failures page, and for how long.

use faultgate_proto::journal::control::Command;

use super::*;

#[test]
fn request_after_request_fails_all_its_attempts_and_pages_once() {
    for failure in [refused("acme"), outage("acme")] {
        let mut run = Scenario::new();
        run.each_second(0, 170, |run, second| _ = run.fail_thrice(&failure, second).restart());
        assert_eq!(
            (run.pages(), run.terms()),
            (vec!["120: page DOWN @acme".into()], (0, 170, 0))
        );
        assert_eq!(run.at(HOUR).pages()[1..], ["469: expired"]);
    }
}

#[test]
fn a_producer_that_reports_only_last_attempts_or_outcomes_pages_once_too() {
    let mut run = Scenario::new();
    run.each_second(0, 170, |run, second| _ = run.send(refused("").op(second).attempt(3, 3)));
    assert_eq!(run.pages(), ["120: page DOWN @"]);

    let mut run = Scenario::new();
    run.each_second(0, 170, |run, _| _ = run.send(refused("")).send(outcome(GaveUp, "")));
    assert_eq!(run.pages(), ["120: page DOWN @"]);
    assert_eq!(
        run.send(outcome(Recovered, "")).settle().pages()[1..],
        ["169: recovered"]
    );
}

#[test]
fn an_outage_across_scopes_and_codes_pages_once_at_the_scope_that_they_share() {
    let mut run = Scenario::new();
    run.each_second(0, 300, |run, second| {
        let failure = refused(&format!("eu/tenant{second}")).coded(["DOWN", "SLOW"][second as usize % 2]);
        run.fail_thrice(
            &Failure {
                message: "a tenant's words".into(),
                ..failure
            },
            second,
        );
    });
    assert_eq!(run.pages(), ["120: page DOWN @eu"]);
    let page = run.snapshot(&everything()).pop().unwrap();
    let message = page.sample.unwrap().message;
    assert!(
        page.folded && message.contains(DB) && !message.contains("words"),
        "{message}"
    );
    run.each_second(300, 330, |run, _| _ = run.send(calls("eu/tenant1", 3, 0)));
    assert_eq!(run.pages()[1..], ["309: recovered"]);
}

#[test]
fn each_service_environment_and_dependency_has_its_own_clock() {
    let mut run = Scenario::new();
    run.each_second(0, 80, |run, second| _ = run.send(refused("").op(second)));
    run.each_second(80, 190, |run, second| {
        run.send(outage("").on("redis").op(second))
            .send_as("web", refused("").op(second));
        run.send(Failure {
            environment: "staging".into(),
            ..refused("").op(second)
        });
    });
    assert_eq!(run.pages(), NOTHING);
}

#[test]
fn a_job_that_fails_every_ninety_seconds_pages_at_its_third_failure_unless_it_succeeds() {
    for id in ["", "nightly"] {
        let mut run = Scenario::new();
        for round in 0..10 {
            run.at(round * 90 * SECOND).send(refused("jobs").op(id).attempt(1, 1));
        }
        assert_eq!(run.pages(), ["180: page DOWN @jobs"]);
    }
    let mut run = Scenario::new();
    for round in 0..10 {
        run.at(round * 90 * SECOND).send(refused("jobs").attempt(1, 1));
        run.wait(30 * SECOND)
            .send_all((round % 2 == 1).then(|| outcome(Recovered, "jobs")));
    }
    assert_eq!(run.pages(), NOTHING);
}

#[test]
fn one_operation_that_is_still_retrying_pages_until_it_ends() {
    for (kind, end) in [(Recovered, "200: recovered"), (GaveUp, "200: gave_up")] {
        let mut run = Scenario::new();
        run.send(refused("").op(1).attempt(1, 0).retry_in(100 * SECOND));
        run.at(100 * SECOND)
            .send(refused("").op(1).attempt(2, 0).retry_in(100 * SECOND));
        run.send(refused("").op(2).attempt(1, 0).retry_in(SECOND))
            .send(outcome(Interrupted, "").op(2));
        run.at(200 * SECOND).send(outcome(kind, "").op(1)).settle();
        assert_eq!(run.pages(), ["120: page DOWN @", end]);
    }
}

#[test]
fn a_retry_that_was_due_late_does_not_page_once_its_operation_has_recovered() {
    let mut run = Scenario::new();
    run.send(refused("").op(1).retry_in(10 * MINUTE))
        .send(refused("").op(2));
    assert_eq!(
        run.at(MINUTE).send(outcome(Recovered, "").op(1)).at(HOUR).pages(),
        NOTHING
    );
}

#[test]
fn two_resets_or_two_blips_125_seconds_apart_page_nobody() {
    let blips: [fn(u64) -> Vec<Failure>; 3] = [
        |_| vec![refused("")],
        |_| vec![refused("").attempt(1, 3).retry_in(SECOND)],
        |blip| (0..50).map(|n| refused("").op(blip * 100 + n)).collect(),
    ];
    for blip in blips {
        let mut run = Scenario::new();
        run.send_all(blip(0)).at(125 * SECOND).send_all(blip(1)).at(HOUR);
        assert_eq!(run.pages(), NOTHING);
    }
}

#[test]
fn requests_that_recover_on_a_retry_page_nobody_and_one_tenant_s_do_not_hide_the_others_outage() {
    let retried = |run: &mut Scenario, second: u64| {
        run.send(refused("lucky").op(second).attempt(1, 3));
        run.send(outcome(Recovered, "lucky").op(second.saturating_sub(2)));
    };
    assert_eq!(Scenario::new().each_second(2, 600, retried).pages(), NOTHING);

    let mut run = Scenario::new();
    run.each_second(2, 600, |run, second| {
        retried(run.fail_thrice(&refused("acme"), second), second)
    });
    assert_eq!(run.pages(), ["122: page DOWN @"]);
}

#[test]
fn a_dismissed_page_starts_the_clock_again_and_a_setting_turns_it_off() {
    let mut run = Scenario::new();
    run.each_second(0, 130, |run, second| _ = run.send(refused("").op(second)));
    run.control(Command::Dismiss(run.latest().id));
    run.each_second(130, 260, |run, second| _ = run.send(refused("").op(second)));
    assert_eq!(run.pages(), ["120: page DOWN @", "129: dismissed", "250: page DOWN @"]);

    let mut run = Scenario::with(
        Rules {
            notify_failures: 0,
            ..Rules::default()
        },
        Limits::default(),
    );
    assert_eq!(
        run.each_second(0, 300, |run, second| _ = run.fail_thrice(&refused(""), second))
            .pages(),
        NOTHING
    );
}

#[test]
fn a_rate_limit_outlasts_the_last_attempt_and_its_end_never_moves_earlier() {
    let limited = |wait| Failure {
        http_status: 429,
        ..refused("acme").attempt(3, 3).retry_in(wait)
    };
    for has_earlier_attempts in [false, true] {
        let mut run = Scenario::new();
        run.send_all(has_earlier_attempts.then(|| refused("acme").op(1).attempt(1, 3)));
        run.send(limited(MINUTE).op(1))
            .at(5 * SECOND)
            .send(limited(SECOND).op(2))
            .at(59 * SECOND)
            .skip()
            .restart();
        let status = run.status("acme");
        assert_eq!(
            (status.level(), status.resume_at),
            (StatusLevel::Throttled, time(MINUTE))
        );
        assert_eq!(run.at(HOUR).timeline(), ["60100: reset B DOWN @acme"]);
        assert_eq!(
            (run.terms(), run.counted(&everything())),
            ((0, 2, 0), 2 + u64::from(has_earlier_attempts))
        );
    }
    let mut run = Scenario::new();
    run.send(limited(MINUTE))
        .at(5 * SECOND)
        .send(outcome(Recovered, "acme"))
        .settle();
    assert_eq!(run.status("acme").level(), StatusLevel::Ok);
}

#[test]
fn no_failure_moves_a_block_s_reset_or_a_retry_earlier() {
    let mut run = Scenario::new();
    run.send(block("a").resets(time(HOUR)))
        .send(block("a").resets(time(MINUTE)));
    run.send(outage("b").op(1).retry_in(MINUTE))
        .send(outage("b").op(2).retry_in(SECOND))
        .settle();
    assert_eq!(
        ["a", "b"].map(|scope| run.status(scope).resume_at),
        [time(HOUR), time(MINUTE)]
    );
}

#[test]
fn a_condition_that_comes_back_every_forty_seconds_stays_open_once_it_is_flapping() {
    let mut run = Scenario::new();
    for round in 0..30 {
        run.at(round * 40 * SECOND)
            .send(refused(""))
            .wait(SECOND)
            .send(outcome(Recovered, ""))
            .wait(200)
            .restart();
    }
    let ends = |run: &mut Scenario| -> Vec<_> {
        run.timeline()
            .into_iter()
            .filter(|line| line.contains("recovered"))
            .collect()
    };
    assert_eq!(
        ends(&mut run),
        [1100, 41_100, 81_100].map(|at| format!("{at}: recovered B DOWN @"))
    );
    assert_eq!(ends(run.at(HOUR)), ["1281100: recovered B DOWN @"]);
    assert_eq!(run.pages(), NOTHING);
}

#[test]
fn the_quiet_that_a_flapping_condition_needs_doubles_up_to_fifteen_minutes() {
    let mut run = Scenario::new();
    for gap in [5, 5, 5, 25, 55, 115, 235, 475, 0] {
        run.send(block("")).send(outcome(Recovered, "")).wait(gap * SECOND);
    }
    assert_eq!(
        run.wait(200).skip().wait(HOUR).timeline(),
        [format!("{}: recovered A UNPAID @", (920 + 900) * SECOND + 100)]
    );
}

#[test]
fn a_page_in_one_scope_gives_way_to_a_wider_one_when_the_outage_spreads() {
    let mut run = Scenario::new();
    run.each_second(0, 130, |run, second| _ = run.fail_thrice(&refused("eu/acme"), second));
    run.each_second(130, 160, |run, second| {
        _ = run.fail_thrice(&refused("eu/globex"), second)
    });
    run.each_second(160, 190, |run, second| {
        _ = run.fail_thrice(&refused("us/initech"), second)
    });
    assert_eq!(
        run.pages(),
        ["120: page DOWN @eu/acme", "150: escalated", "150: page DOWN @eu"]
    );
    assert_eq!(
        run.snapshot(&everything())
            .iter()
            .filter(|one| one.folded && one.scope.is_empty())
            .count(),
        1
    );
}

#[test]
fn requests_that_failed_in_another_way_and_recovered_do_not_stop_the_clock() {
    let mut run = Scenario::new();
    run.each_second(0, 130, |run, second| {
        run.fail_thrice(&refused(""), second);
        run.send(mistake("").on(DB).op("typo"))
            .send(outcome(Recovered, "").op("typo"));
    });
    assert_eq!(run.pages(), ["120: page DOWN @"]);
}

#[test]
fn another_tenant_s_stray_failures_and_healthy_calls_neither_end_nor_delay_a_page() {
    let mut run = Scenario::new();
    run.each_second(0, 400, |run, second| {
        run.fail_thrice(&refused("acme"), second).send(calls("lucky", 200, 0));
        run.send_all((second % 30 == 29).then(|| refused("lucky").op(second)));
    });
    assert_eq!(run.pages(), ["120: page DOWN @acme"]);
}

#[test]
fn one_worker_with_slow_retries_has_one_steady_page() {
    let mut run = Scenario::new();
    for request in 0..8 {
        for (attempt, second) in (1..).zip([0, 10, 30, 70]) {
            run.at((request * 71 + second) * SECOND)
                .send(refused("").op(request).attempt(attempt, 4));
        }
    }
    assert_eq!(run.settle().pages(), ["141: page DOWN @"]);
}

#[test]
fn a_page_ends_within_minutes_once_retries_get_through_again() {
    let mut run = Scenario::new();
    run.each_second(0, 600, |run, second| _ = run.fail_thrice(&refused(""), second));
    for second in (600..1200).step_by(5) {
        run.at(second * SECOND)
            .send(refused("").op(second).attempt(1, 3))
            .send(outcome(Recovered, "").op(second));
    }
    let pages = run.pages();
    let ended_at = pages
        .last()
        .and_then(|end| end.strip_suffix(": recovered")?.parse::<u64>().ok());
    assert!(
        pages.len() == 2 && ended_at.is_some_and(|second| second < 900),
        "{pages:?}"
    );
}

#[test]
fn a_page_across_scopes_waits_for_the_retries_that_are_due() {
    let mut run = Scenario::new();
    for (attempt, (second, wait)) in (1..).zip([(0, 20), (20, 40), (60, 600), (660, 1200), (1860, 60)]) {
        run.at(second * SECOND);
        run.send_all(["a", "b", "c"].map(|scope| refused(scope).op(1).attempt(attempt, 0).retry_in(wait * SECOND)));
    }
    assert_eq!(run.settle().pages(), ["120: page DOWN @"]);
}

#[test]
fn yesterday_s_give_ups_on_other_hosts_do_not_keep_an_outage_from_paging() {
    let mut run = Scenario::new();
    run.send_all((0..30).map(|n| outage("").on(&format!("site{n}")).attempt(1, 1)));
    run.each_second(600, 730, |run, second| {
        _ = run.send(refused("").op(second).attempt(1, 1))
    });
    assert_eq!(run.pages(), ["720: page DOWN @"]);
    assert_eq!(run.standing(), ["B DOWN @", "C RUNAWAY_PAUSED @"]);
    assert_eq!(run.dependencies(), [DB, DB]);
}

#[test]
fn a_rate_limit_that_is_said_to_last_for_years_ends_after_a_month() {
    let mut run = Scenario::new();
    run.send(Failure {
        http_status: 429,
        ..refused("").attempt(1, 1).resets(time(900 * DAY))
    })
    .settle();
    assert_eq!(run.status("").resume_at, time(31 * DAY));
}

#[test]
fn a_page_that_a_reconnection_ends_says_so() {
    let mut run = Scenario::new();
    for scope in ["acme", "globex", "initech"] {
        run.send(outage(scope).on("db")).wait(MINUTE);
    }
    let from_page = run.pages.len();
    run.send(outcome(Reconnected, "")).wait(SECOND);
    let updates = run.updates(&everything(), from_page);
    let notices = updates.into_iter().flat_map(|(_, update)| update.notices);
    let reasons: Vec<_> = notices.map(|notice| notice.condition.unwrap().end_reason()).collect();
    assert_eq!(reasons, [EndReason::Reconnected; 4]);
}
