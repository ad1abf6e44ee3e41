//! Operations, their outcomes and the terms of the recovery rate.

use super::*;

#[test]
fn seven_of_ten_recover_however_often_that_is_said() {
    let mut run = Scenario::new();
    run.send_all((0..20).map(|n| outage("acme").op(n % 10))).settle();
    for _ in 0..2 {
        run.send_all((0..10).map(|n| outcome(if n < 7 { Recovered } else { GaveUp }, "acme").op(n)));
        assert_eq!(run.settle().restart().terms(), (7, 3, 0));
        assert_eq!(run.metric(|counter| matches!(counter, Counter::Outcomes { .. })), 10.0);
    }
}

#[test]
fn a_condition_ends_with_its_last_failing_operation() {
    let mut run = Scenario::new();
    run.send_all([outage("acme").op(1), outage("acme").op(2)])
        .settle()
        .skip();
    assert_eq!(run.send(outcome(Recovered, "acme").op(1)).settle().told(), NOTHING);
    assert_eq!(
        run.send(outcome(Recovered, "").op(2)).settle().told(),
        ["recovered B DOWN @acme"]
    );
}

#[test]
fn an_operation_counts_once_whatever_it_failed_with() {
    let mut run = Scenario::new();
    run.send_all([outage("acme").op(1), mistake("acme").op(1)])
        .send_all(vec![outage("other"); 5])
        .settle();
    assert_eq!(run.send(outcome(Recovered, "")).settle().terms(), (2, 0, 0));
}

#[test]
fn an_outcome_that_matches_nothing_changes_nothing() {
    let mut run = Scenario::new();
    run.send(outage("acme").op(1)).settle().skip();
    let recovered = |scope| outcome(Recovered, scope);
    run.send_all([
        recovered("acme").op(2),
        recovered("acme2").op(1),
        recovered("acme/chat"),
        recovered("").coded("X"),
    ]);
    run.send_as("web", recovered("")).settle();
    assert_eq!((run.told().len(), run.terms()), (0, (0, 0, 0)));
}

#[test]
fn a_code_or_a_stage_narrows_an_outcome() {
    let mut run = Scenario::new();
    let work = Some(Work {
        stage: "build".into(),
        ..Work::default()
    });
    run.send_all([block("a"), outage("a"), Failure { work, ..mistake("a") }])
        .settle()
        .skip();
    assert_eq!(
        run.send(outcome(Recovered, "a").coded("down")).settle().told(),
        ["recovered B DOWN @a"]
    );
    run.send(Outcome {
        stage: "build".into(),
        ..outcome(Recovered, "a")
    })
    .settle();
    assert_eq!(run.told(), ["recovered C TYPO @a"]);
}

#[test]
fn giving_up_graduates_tier_b_and_leaves_tier_a() {
    let mut run = Scenario::new();
    run.send_all([outage("acme").op(1), block("acme").op(2)])
        .settle()
        .skip()
        .send(outcome(GaveUp, "acme"))
        .settle();
    assert_eq!(run.told(), ["gave_up B DOWN @acme", "opened C DOWN @acme"]);
    assert_eq!(
        run.send(outcome(Recovered, "acme").op(2)).settle().told(),
        ["recovered A UNPAID @acme"]
    );
    assert_eq!(run.terms(), (0, 2, 0));
}

#[test]
fn a_last_attempt_and_its_outcome_are_one_give_up() {
    let mut run = Scenario::new();
    run.send_all([1, 2, 2].map(|attempt| outage("acme").op(1).attempt(attempt, 2)));
    assert_eq!(run.send(outcome(GaveUp, "acme").op(1)).at(2 * DAY).terms(), (0, 1, 0));
}

#[test]
fn an_interruption_ends_tier_b_and_changes_no_term() {
    let mut run = Scenario::new();
    run.send(outage("acme").attempt(1, 3))
        .settle()
        .skip()
        .send(outcome(Interrupted, "acme"))
        .at(2 * DAY);
    assert_eq!(run.told(), ["interrupted B DOWN @acme"]);
    assert_eq!(run.terms(), (0, 0, 0));
}

#[test]
fn only_an_operation_that_was_being_retried_is_abandoned() {
    let mut run = Scenario::new();
    run.send_all([outage("a").op(1).attempt(1, 3), outage("a").op(2), mistake("a").op(3)]);
    assert_eq!(run.at(4 * MINUTE).terms(), (0, 0, 0));
    assert_eq!(run.at(2 * DAY).terms(), (0, 0, 1));
}

#[test]
fn an_operation_is_abandoned_while_others_keep_its_condition_alive() {
    let mut run = Scenario::new();
    run.send(outage("acme").op("lost").attempt(1, 3));
    for _ in 0..7 {
        run.send(outage("acme").op("busy").attempt(1, 0)).wait(MINUTE);
    }
    assert_eq!((run.terms(), run.standing().len()), ((0, 0, 1), 1));
}

#[test]
fn an_operation_whose_retry_is_still_to_come_is_not_abandoned() {
    let mut run = Scenario::new();
    run.send_all([
        outage("acme").op("patient").retry_in(HOUR),
        outage("acme").op("quick").retry_in(SECOND),
    ]);
    run.send(outcome(Recovered, "acme").op("quick")).at(HOUR);
    assert_eq!(
        run.send(outcome(Recovered, "acme").op("patient")).settle().terms(),
        (2, 0, 0)
    );
    assert_eq!(run.standing(), NOTHING);
}

#[test]
fn a_fallback_that_followed_retries_still_ends_by_its_id_much_later() {
    let mut run = Scenario::new();
    run.send(fallback("acme", "models").op(1).attempt(3, 3)).at(HOUR).skip();
    assert_eq!(
        run.send(outcome(Recovered, "acme").op(1)).settle().told(),
        ["recovered C STALE @acme"]
    );
    assert_eq!(run.terms(), (1, 0, 0));
}
