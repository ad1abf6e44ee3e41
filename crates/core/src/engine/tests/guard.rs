//! The runaway guard.

use super::*;

/// Requests that give up one after another, a second apart.
fn give_up(run: &mut Scenario, times: usize) -> StatusLevel {
    for _ in 0..times {
        run.send(bug("acme").attempt(1, 1)).wait(SECOND);
    }
    run.status("acme").level()
}

#[test]
fn each_pause_is_twice_as_long_up_to_eight_hours() {
    let mut run = Scenario::new();
    for minutes in [5, 10, 20, 40, 80, 160, 320, 480, 480] {
        assert_eq!(give_up(&mut run, 2), StatusLevel::Ok);
        let until = run.engine.now() - START + minutes * MINUTE;
        assert_eq!(give_up(&mut run, 1), StatusLevel::Paused);
        // Work that was under way neither lengthens this pause nor hastens the next.
        give_up(&mut run, 5);
        assert_eq!(run.status("acme").resume_at, time(until));
        assert_eq!(run.restart().at(until + SECOND).status("acme").level(), StatusLevel::Ok);
    }
}

#[test]
fn a_recovery_ends_the_pause_and_starts_the_count_and_the_doubling_afresh() {
    let mut run = Scenario::new();
    let recover = |run: &mut Scenario| {
        run.send(bug("acme").op(1))
            .send(outcome(Recovered, "acme").op(1))
            .settle()
            .status("acme")
            .level()
    };
    give_up(&mut run, 2);
    recover(&mut run);
    assert_eq!(give_up(&mut run, 2), StatusLevel::Ok);
    assert_eq!(give_up(&mut run, 1), StatusLevel::Paused);
    assert_eq!(recover(&mut run), StatusLevel::Ok);
    give_up(run.at(MINUTE), 3);
    assert_eq!(run.status("acme").resume_at, time(6 * MINUTE + 2 * SECOND));
}

#[test]
fn give_ups_of_other_codes_and_scopes_do_not_add_up() {
    let mut run = Scenario::new();
    let failures = [bug("a"), bug("a"), bug("b"), bug("a").coded("OTHER")];
    for failure in failures {
        run.send(failure.attempt(1, 1)).settle();
    }
    assert_eq!((run.terms(), run.standing().len()), ((0, 4, 0), 0));
}

#[test]
fn the_guard_can_be_turned_off() {
    let mut run = Scenario::with(
        Rules {
            pause_after: 0,
            ..Rules::default()
        },
        Limits::default(),
    );
    assert_eq!(give_up(&mut run, 10), StatusLevel::Ok);
}

#[test]
fn pauses_keep_to_the_rate_limit_and_a_refused_one_comes_with_the_next_give_up() {
    let mut run = Scenario::new();
    let last_attempt = |n: u32| bug(&format!("tenant{n}")).attempt(1, 1);
    for _ in 0..3 {
        run.send_all((0..500).map(last_attempt)).settle();
    }
    assert_eq!(run.standing().len(), 50);
    assert_eq!(
        run.send(last_attempt(499)).settle().status("tenant499").level(),
        StatusLevel::Paused
    );
}
