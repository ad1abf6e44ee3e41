//! Each operation of a tier C condition has a note of its own, which ends alone.

use faultgate_proto::journal::{DismissNotes, control::Command};
use prost::Message;

use super::*;
use crate::{
    feed::access::{Grant, Right},
    journal::lane_clock::set_back,
};

const CHAT: &str = "acme/chat";

fn says(id: impl ToString, user_message: &str) -> Failure {
    Failure {
        user_message: user_message.into(),
        ..mistake(CHAT).op(id)
    }
}

fn notes(condition: &Condition) -> Vec<String> {
    let line = |note: &FailedOperation| format!("{}: {}", note.correlation_id, note.user_message);
    condition.operations.iter().map(line).collect()
}

/// The conditions as a listing has them.
fn stored(run: &Scenario) -> Vec<Condition> {
    run.replica.entries().map(|entry| run.replica.view(entry)).collect()
}

fn dismiss(run: &mut Scenario, correlation_id: &str) {
    let notes = DismissNotes {
        condition_id: stored(run).remove(0).id,
        correlation_ids: vec![correlation_id.into()],
    };
    run.control_by("page", Command::DismissNotes(notes)).settle();
}

#[test]
fn fifteen_failures_at_once_get_fifteen_notes_with_their_own_words() {
    let mut run = Scenario::new();
    run.send_all((0..15).map(|n| says(n, &format!("Message {n} failed"))))
        .settle();
    let expected: Vec<_> = (0..15).map(|n| format!("{n}: Message {n} failed")).collect();
    assert_eq!(notes(&run.latest()), expected);
    assert_eq!(notes(&stored(&run)[0]), expected);
    assert_eq!(run.latest().operations[0].failed_at, time(0));
}

#[test]
fn a_second_failure_replaces_its_note_and_a_give_up_does_not() {
    let mut run = Scenario::new();
    run.send_all([says("a", "First"), says("b", "")]).settle();
    run.send(says("a", "Second")).settle();
    assert_eq!(
        notes(&run.latest()),
        ["b: The request could not be handled as it is.", "a: Second"]
    );

    let last_attempt = Failure {
        user_message: "No luck".into(),
        ..outage(CHAT).op("c").attempt(2, 2)
    };
    run.send_all([last_attempt, outage(CHAT).op("c"), outage(CHAT).op("d")]);
    run.send_all(["c", "d"].map(|id| outcome(GaveUp, CHAT).op(id))).settle();
    assert_eq!(
        notes(&stored(&run)[1]),
        ["c: No luck", "d: A service could not be reached. Try again shortly."]
    );
}

#[test]
fn a_note_keeps_its_own_warning_against_a_retry() {
    let mut run = Scenario::new();
    let running = Failure {
        may_still_be_running: true,
        ..says("a", "A")
    };
    let half_done = Failure {
        partial_output: true,
        ..says("b", "B")
    };
    run.send_all([running, half_done, says("c", "C")]).settle();
    let warnings: Vec<_> = run
        .latest()
        .operations
        .iter()
        .map(|note| note.unsafe_to_retry)
        .collect();
    assert_eq!(warnings, [true, true, false]);
}

#[test]
fn a_recovery_ends_its_own_note_only() {
    let kinds: [fn(Failure) -> Failure; 4] = [
        |failure| failure,
        |failure| failure.attempt(3, 3),
        |failure| failure.attempt(1, 3),
        |failure| Failure {
            warning: true,
            ..failure
        },
    ];
    for kind in kinds {
        let mut run = Scenario::new();
        // Long enough for an operation that promised a retry to be forgotten.
        run.send_all([says("a", "A"), says("b", "B")].map(kind)).wait(HOUR);
        run.skip().send(outcome(Recovered, "other").op("a"));
        run.send(outcome(Recovered, CHAT).op("b")).settle();
        assert_eq!(run.told(), ["changed C TYPO @acme/chat"]);
        assert_eq!(notes(&run.latest()), ["a: A"]);
        run.send(outcome(Recovered, CHAT).op("a")).settle();
        assert_eq!(run.told(), ["recovered C TYPO @acme/chat"]);
    }
}

#[test]
fn a_condition_that_outlasts_its_notes_names_no_operation_that_recovered() {
    let mut run = Scenario::new();
    run.send_all([mistake(CHAT), says("a", "A")]).settle();
    assert_eq!(run.latest().sample.unwrap().correlation_id, "a");
    run.send(outcome(Recovered, "acme").op("a")).settle();
    let left = run.latest();
    assert_eq!((left.ended_at, left.operations.len()), (None, 0));
    assert_eq!(left.sample.unwrap().correlation_id, "");
}

#[test]
fn a_dismissal_ends_its_own_note_and_the_last_ends_the_condition() {
    let mut run = Scenario::new();
    run.send_all([says("a", "A"), says("b", "B")]).settle().skip();
    for id in ["a", "a", "unknown"] {
        dismiss(&mut run, id);
    }
    assert_eq!(run.told(), ["changed C TYPO @acme/chat"]);
    assert_eq!(notes(&run.latest()), ["b: B"]);
    dismiss(&mut run, "b");
    assert_eq!(run.told(), ["dismissed C TYPO @acme/chat"]);
    assert_eq!(run.latest().dismissed_by, "page");

    run.send_all([says("a", "A"), says("b", "B")]).settle();
    dismiss(&mut run, "a");
    run.skip().send(outcome(Recovered, CHAT).op("b")).settle();
    assert_eq!(run.told(), ["recovered C TYPO @acme/chat"]);

    run.send(block(CHAT).op("a")).settle();
    dismiss(&mut run, "a");
    assert_eq!(run.standing(), ["A UNPAID @acme/chat"]);
}

#[test]
fn notes_survive_a_crash_before_their_notice_and_a_clock_that_is_set_back() {
    let mut run = Scenario::new();
    run.send(says("a", "A")).wait(200).send(says("b", "B")).wait(200);
    assert_eq!(notes(&run.latest()), ["a: A"]);
    run.restart().settle();
    assert_eq!(notes(&run.latest()), ["a: A", "b: B"]);

    let earlier = set_back(run.replica.checkpoint(), START + 100);
    let times = earlier.descriptions[0].notes.iter().map(|note| note.failed_at - START);
    assert_eq!(times.collect::<Vec<_>>(), [0, 100]);
}

#[test]
fn notes_are_redacted_and_cut_and_an_end_user_sees_them() {
    let mut run = Scenario::new();
    let id = "password=hunter2hunter2";
    run.send_all([
        says(id, "Sent password=hunter2hunter2"),
        says("b", &"word ".repeat(500)),
    ])
    .settle();
    let checkpoint = run.replica.checkpoint().encode_to_vec();
    assert!(!String::from_utf8_lossy(&checkpoint).contains("hunter2"));

    let mut shown = run.latest();
    let end_user = Grant {
        can: vec![Right::Subscribe],
        scope: CHAT.into(),
        ..Grant::default()
    };
    end_user.show(&mut shown);
    assert!(shown.operations[0].user_message.starts_with("Sent password="));
    assert_eq!(shown.operations[1].user_message.len(), 400);
    dismiss(&mut run, &shown.operations[0].correlation_id);
    assert_eq!(run.latest().operations, shown.operations[1..]);
}

#[test]
fn only_a_scoped_operation_that_does_not_stand_gets_a_note() {
    let mut run = Scenario::new();
    run.send_all([mistake("").op(1), mistake(CHAT), outage(CHAT).op(2), block(CHAT).op(3)])
        .settle();
    let counts: Vec<_> = stored(&run).iter().map(|one| one.operations.len()).collect();
    assert_eq!(counts, [0; 4]);
}

#[test]
fn a_storm_stores_its_latest_five_notes_with_each_notice_and_no_others() {
    let mut run = Scenario::new();
    run.send(says("first", "")).wait(100);
    for tenth in 0..5 {
        run.send_all((0..100).map(|n| says(tenth * 100 + n, "No"))).wait(100);
        assert_eq!(
            notes(&stored(&run)[0]),
            ["first: The request could not be handled as it is."]
        );
    }
    let latest: Vec<_> = (495..500).map(|n| format!("{n}: No")).collect();
    assert_eq!(notes(&run.settle().latest()), latest);
}

#[test]
fn a_burst_of_a_hundred_keeps_its_latest_fifty_notes_also_after_a_storm() {
    let mut run = Scenario::new();
    run.send_all((0..500).map(|n| says(n, "No"))).settle();
    run.send_all((500..600).map(|n| says(n, "No"))).settle();
    let latest: Vec<_> = (550..600).map(|n| format!("{n}: No")).collect();
    assert_eq!(notes(&run.latest()), latest);
}

#[test]
fn a_flood_of_notes_keeps_to_its_share_and_costs_nobody_else_theirs() {
    let mut run = Scenario::limited(Limits {
        state_bytes: Size(256 << 10),
        ..Limits::default()
    });
    run.send(says("a", "A")).settle();
    for chat in 0..20 {
        run.send_all((0..50).map(|n| mistake(&format!("flood/{chat}")).op(n)))
            .settle();
    }
    let conditions = stored(&run);
    let counts: Vec<_> = conditions.iter().map(|one| one.operations.len()).collect();
    assert_eq!(counts, [&[1][..], &[0; 17], &[50; 3]].concat());
}
