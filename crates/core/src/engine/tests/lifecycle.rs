//! How long conditions stand, and what ends them.

use faultgate_proto::journal::control::Command;

use super::*;

#[test]
fn reconnected_ends_tier_b_and_leaves_tier_a_even_after_a_restart() {
    let mut run = Scenario::new();
    run.send_all([block("acme"), outage("acme"), mistake("acme")])
        .settle()
        .skip();
    let id = run.status("acme").condition_id;
    assert_eq!(
        run.send(outcome(Reconnected, "acme")).settle().told(),
        ["reconnected B DOWN @acme"]
    );
    assert_eq!(run.restart().send(outcome(Reconnected, "")).settle().told(), NOTHING);
    assert_eq!(run.standing(), ["A UNPAID @acme"]);
    assert_eq!((run.status("acme").condition_id, run.terms()), (id, (0, 0, 0)));
}

#[test]
fn tier_a_ends_at_its_reset_or_after_thirty_quiet_days_whichever_is_first() {
    let mut run = Scenario::new();
    run.send_all([
        block("a").resets(time(HOUR)),
        block("b"),
        block("c").resets(time(9000 * DAY)),
    ])
    .settle()
    .skip();
    let expected = [
        (HOUR, "reset A UNPAID @a"),
        (30 * DAY, "expired A UNPAID @b"),
        (30 * DAY, "expired A UNPAID @c"),
    ];
    assert_eq!(
        run.at(31 * DAY).timeline(),
        expected.map(|(at, line)| format!("{}: {line}", at + 100))
    );
}

#[test]
fn a_reset_that_is_already_past_does_not_open_a_block_for_every_failure() {
    let mut run = Scenario::new();
    for n in 1..=100 {
        run.at(n).send(block("acme").resets(time(0)));
    }
    let notices = run.settle().notices(&everything());
    assert_eq!(
        notices
            .iter()
            .filter(|notice| notice.kind() == NoticeKind::Opened)
            .count(),
        1
    );
    assert_eq!((run.standing().len(), run.counted(&everything())), (0, 100));
}

#[test]
fn a_block_whose_reset_moves_says_so() {
    let mut run = Scenario::new();
    run.send(block("acme").resets(time(HOUR))).settle().skip();
    assert_eq!(run.send(block("acme")).settle().told(), ["repeated A UNPAID @acme x1"]);
    assert_eq!(run.latest().reset_at, time(HOUR));
    assert_eq!(
        run.send(block("acme").resets(time(DAY))).at(2 * HOUR).told(),
        ["changed A UNPAID @acme x1"]
    );
    assert_eq!(run.status("acme").resume_at, time(DAY));
}

#[test]
fn tier_b_expires_five_minutes_after_its_retry_was_due_and_a_blip_never_notifies() {
    let mut run = Scenario::new();
    run.send_all([outage("a"), outage("b").retry_in(MINUTE)])
        .settle()
        .skip()
        .restart();
    assert_eq!(
        run.at(HOUR).timeline(),
        ["300100: expired B DOWN @a", "360100: expired B DOWN @b"]
    );
}

#[test]
fn a_block_takes_the_place_of_the_outage_with_its_key() {
    let system = |failure: Failure| Failure {
        category: Category::System.into(),
        ..failure.coded("DISK")
    };
    let mut run = Scenario::new();
    run.send(system(outage("acme")))
        .settle()
        .skip()
        .send(system(block("acme")))
        .wait(10);
    assert_eq!(run.told(), ["escalated B DISK @acme", "opened A DISK @acme x1"]);
}

#[test]
fn a_dismissal_ends_a_condition_once_and_its_return_has_a_new_id() {
    let mut run = Scenario::new();
    let id = run.send(block("acme").attempt(1, 3)).settle().skip().latest().id;
    for id in [&*id, &*id, "no such id"] {
        run.control(Command::Dismiss(id.into()));
    }
    assert_eq!(run.settle().told(), ["dismissed A UNPAID @acme"]);
    assert_ne!(run.send(block("acme")).settle().latest().id, id);
    assert_eq!(run.terms(), (0, 0, 0));
}

#[test]
fn closing_a_scope_ends_all_at_and_below_it() {
    let mut run = Scenario::new();
    run.send_all([block("acme"), outage("acme/chat"), outage("acme2"), outage("")])
        .send_as("web", outage("acme"));
    run.settle().skip().send(outcome(Closed, "acme")).settle();
    assert_eq!(run.told(), ["closed A UNPAID @acme", "closed B DOWN @acme/chat"]);
    assert_eq!(run.terms(), (0, 0, 0));
}

#[test]
fn a_flapping_condition_that_fails_during_its_quiet_goes_on_standing() {
    let mut run = Scenario::new();
    for _ in 0..4 {
        run.send(outage("acme")).settle().send(outcome(Recovered, "acme"));
    }
    run.wait(20 * SECOND).skip().restart().send(outage("acme")).wait(MINUTE);
    assert_eq!(run.told(), ["repeated B DOWN @acme x1"]);
    assert_eq!(
        run.send(outcome(Closed, "acme")).settle().told(),
        ["closed B DOWN @acme"]
    );
}

#[test]
fn slow_returns_and_tier_c_are_not_flapping() {
    for (failure, pause) in [(outage("acme"), 3 * MINUTE), (mistake("acme"), SECOND)] {
        let mut run = Scenario::new();
        for _ in 0..6 {
            assert!(!run.send(failure.clone()).settle().latest().flapping);
            run.send(outcome(Recovered, "acme")).wait(pause);
        }
    }
}
