//! Which give-ups pause a scope, and how a request that a fallback served is counted.

use super::*;
use crate::model::tally::Ending;

fn served_by_the_fallback() -> Failure {
    Failure {
        fallback: Some(Fallback {
            component: "model".into(),
            name: "small".into(),
        }),
        ..refused("acme")
    }
}

fn is_paused(run: &mut Scenario) -> bool {
    run.settle().status("acme").level() == StatusLevel::Paused
}

#[test]
fn concurrent_give_ups_in_a_blip_are_one_and_give_ups_in_a_row_are_three() {
    let mut run = Scenario::new();
    run.send_all((0..3).map(|n| refused("acme").op(n).attempt(1, 2)));
    run.each_second(1, 4, |run, second| {
        _ = run.send(refused("acme").op(second - 1).attempt(2, 2))
    });
    assert!(!is_paused(&mut run));

    let mut run = Scenario::new();
    for request in 0..3 {
        run.at(request * 2 * SECOND).fail_thrice(&refused("acme"), request);
    }
    assert!(is_paused(&mut run));
    assert!(!is_paused(run.send(calls("acme/chat", 1, 0))));
}

#[test]
fn a_call_that_works_between_give_ups_starts_the_count_again() {
    let mut run = Scenario::new();
    for request in 0..10 {
        run.at(request * 2 * SECOND)
            .fail_thrice(&refused("acme"), request)
            .send(calls("acme", 1, 3));
    }
    assert!(!run.settle().told().iter().any(|line| line.contains("RUNAWAY_PAUSED")));
}

#[test]
fn prompts_that_are_too_long_pause_nobody() {
    let mut run = Scenario::new();
    run.each_second(0, 10, |run, second| {
        _ = run.send(mistake("acme").op(second).attempt(1, 1))
    });
    assert_eq!((is_paused(&mut run), run.terms()), (false, (0, 10, 0)));
}

#[test]
fn a_request_that_the_fallback_served_is_one_operation_that_fell_back() {
    type FallBack = fn(&mut Scenario, &str);
    let ways: [FallBack; 3] = [
        |run, id| _ = run.send(outcome(FellBack, "acme").op(id)),
        |run, id| _ = run.send(served_by_the_fallback().op(id).attempt(2, 2)),
        |run, id| {
            _ = run
                .send(served_by_the_fallback().op(id))
                .send(outcome(FellBack, "acme").op(id))
        },
    ];
    for fall_back in ways {
        let mut run = Scenario::new();
        for request in 0..5 {
            run.at(request * 2 * SECOND)
                .send(refused("acme").op(request).attempt(1, 2));
            fall_back(&mut run, &request.to_string());
        }
        assert_eq!((is_paused(&mut run), run.terms()), (false, (5, 0, 0)));
        assert!(run.status("acme").level() <= StatusLevel::Degraded);
        run.send(outcome(Recovered, "acme")).settle();
        assert_eq!(
            run.metric(|counter| matches!(
                counter,
                Counter::Outcomes {
                    outcome: Ending::FellBack,
                    ..
                }
            )),
            5.0
        );
        assert_eq!(run.metric(|counter| matches!(counter, Counter::Outcomes { .. })), 5.0);
    }
}

#[test]
fn falling_back_without_ids_is_one_operation_and_leaves_a_block_standing() {
    let mut run = Scenario::new();
    run.send(refused("acme").attempt(1, 2))
        .send(served_by_the_fallback().attempt(2, 2))
        .settle();
    assert_eq!(
        (run.terms(), run.status("acme").level()),
        ((1, 0, 0), StatusLevel::Degraded)
    );
    run.send(block("acme").op(1))
        .send(outcome(FellBack, "acme").op(1))
        .settle();
    assert_eq!(
        (run.terms(), run.status("acme").level()),
        ((2, 0, 0), StatusLevel::Blocked)
    );
}

#[test]
fn an_operation_that_gives_up_and_is_then_said_to_have_recovered_is_counted_once() {
    for by_outcome in [false, true] {
        for on_a_fallback in [false, true] {
            let mut run = Scenario::new();
            for request in 0..5 {
                run.at(request * 2 * SECOND)
                    .send(refused("acme").op(request).attempt(1, 2));
                if by_outcome {
                    run.send(outcome(GaveUp, "acme").op(request));
                } else {
                    run.send(refused("acme").op(request).attempt(2, 2));
                }
                run.send_all(on_a_fallback.then(|| served_by_the_fallback().op(request)));
                run.send(outcome(Recovered, "acme").op(request));
            }
            assert_eq!((is_paused(&mut run), run.terms()), (false, (0, 5, 0)));
        }
    }
}

#[test]
fn give_ups_without_ids_that_a_fallback_follows_pause_nobody() {
    let mut run = Scenario::new();
    for request in 0..5 {
        run.at(request * 2 * SECOND)
            .send(refused("acme").attempt(1, 1))
            .send(served_by_the_fallback());
    }
    assert!(!run.settle().told().iter().any(|line| line.contains("RUNAWAY_PAUSED")));
}

#[test]
fn last_attempts_that_an_outcome_says_fell_back_pause_nobody() {
    for names_the_request in [true, false] {
        let mut run = Scenario::new();
        for request in 0..5 {
            let fell_back = outcome(FellBack, "acme");
            run.at(request * 2 * SECOND)
                .send(refused("acme").op(request).attempt(3, 3));
            run.send(if names_the_request {
                fell_back.op(request)
            } else {
                fell_back
            });
        }
        assert!(!run.settle().told().iter().any(|line| line.contains("RUNAWAY_PAUSED")));
    }
}
