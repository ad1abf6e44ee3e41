//! The verdicts of `docs/rules.md`, row by row. The model must reach each verdict, and the engine must agree with it.

use super::{
    comparison::{Pace, Trial},
    histories::{Step, repeated},
    rules::{Condition, Kind, Model},
};
use crate::engine::tests::*;

fn send(record: impl IntoRecord) -> Step {
    Step::Send {
        service: "api",
        record: record.into_record().into(),
    }
}

fn calls(ok: u32, failed: u32) -> Step {
    send(Calls {
        dependency: "db".into(),
        ok,
        failed,
        ..Calls::default()
    })
}

fn request(id: usize, failure: Failure) -> Step {
    send(Failure {
        correlation_id: format!("r{id}"),
        ..failure
    })
}

/// So many requests that each fail as `failure`, with `gap` after each.
fn requests(count: usize, failure: &Failure, gap: Millis) -> Vec<Step> {
    (0..count)
        .flat_map(|id| [request(id, failure.clone()), Step::Wait(gap)])
        .collect()
}

/// So many bugs in each of so many periods of 30 s.
fn bugs(count: usize, periods: usize) -> Vec<Step> {
    let mut period = repeated(&[send(bug("acme"))], count);
    period.push(Step::Wait(30 * SECOND));
    repeated(&period, periods)
}

fn play(history: &[Step]) -> Model {
    let trial = Trial::fair(Pace::Seldom);
    if let Err(mismatch) = trial.run(history) {
        panic!("{mismatch:#?}");
    }
    trial.model_after(history)
}

/// The conditions that have paged, whether or not they have ended since.
fn pages(model: &Model) -> Vec<&Condition> {
    let all = model
        .conditions
        .iter()
        .chain(model.ended.iter().map(|(condition, _)| condition));
    all.filter(|condition| condition.loudness() == Loudness::Notify)
        .collect()
}

fn ends(model: &Model) -> Vec<EndReason> {
    model.ended.iter().map(|(_, reason)| *reason).collect()
}

/// The recovered and the given up.
fn outcomes(model: &Model) -> (u64, u64) {
    (model.totals.recovered, model.totals.gave_up)
}

#[test]
fn each_dependency_and_environment_has_its_own_condition() {
    let model = play(&[send(outage("").on("postgres")), send(outage("").on("redis"))]);
    assert_eq!(model.conditions.len(), 2);

    let model = play(&["staging", "production"].map(|name| {
        send(Failure {
            environment: name.into(),
            ..block("")
        })
    }));
    assert_eq!(model.conditions.len(), 2);
}

#[test]
fn calls_that_work_end_what_stands_after_ten_quiet_seconds() {
    let after = |wait| {
        play(&[
            send(block("").on("db")),
            send(bug("").on("db")),
            send(outage("acme").on("cache")),
            calls(1, 0),
            Step::Wait(wait),
        ])
    };
    assert_eq!(ends(&after(10 * SECOND - 1)), []);
    assert_eq!(ends(&after(10 * SECOND)), [EndReason::Recovered]);

    let model = play(&[send(outage("").on("db")), calls(1, 0), Step::Wait(10 * SECOND)]);
    assert_eq!(ends(&model), [EndReason::Recovered]);
    assert_eq!(outcomes(&model), (0, 0));
}

#[test]
fn requests_that_fail_all_their_attempts_page_once_and_steadily() {
    let mut history = Vec::new();
    for id in 0..34 {
        history.extend((1..=3).map(|attempt| request(id, outage("").on("db").attempt(attempt, 3))));
        history.push(Step::Wait(5 * SECOND));
    }
    let model = play(&history);
    assert_eq!(pages(&model).len(), 1);
    assert!(
        model
            .conditions
            .iter()
            .any(|condition| condition.loudness() == Loudness::Notify)
    );
}

#[test]
fn a_job_that_fails_every_90_seconds_pages_at_its_third_failure() {
    let pages_after = |runs| pages(&play(&requests(runs, &outage("").attempt(1, 1), 90 * SECOND))).len();
    assert_eq!([2, 3, 10].map(pages_after), [0, 1, 1]);
}

#[test]
fn a_long_retry_pages_and_so_does_a_long_silence() {
    let retry = send(outage("").attempt(1, 5).retry_in(3 * MINUTE));
    assert_eq!(pages(&play(&[retry, Step::Wait(2 * MINUTE)])).len(), 1);

    let beat = send(Heartbeat {
        component: "worker".into(),
        ..Heartbeat::default()
    });
    assert_eq!(pages(&play(&[beat, Step::Wait(90 * SECOND + 2 * MINUTE)])).len(), 1);
}

#[test]
fn two_resets_page_nobody() {
    assert_eq!(pages(&play(&requests(2, &outage(""), 125 * SECOND))).len(), 0);
}

#[test]
fn requests_that_recover_on_a_retry_page_nobody() {
    let round = [
        send(outage("").attempt(1, 3)),
        Step::Wait(SECOND),
        send(outcome(Recovered, "")),
        Step::Wait(14 * SECOND),
    ];
    let model = play(&repeated(&round, 20));
    assert_eq!(pages(&model).len(), 0);
    assert_eq!(outcomes(&model), (20, 0));
}

#[test]
fn one_call_in_a_thousand_failing_for_an_hour_pages_nobody() {
    let round = [send(outage("").on("db")), calls(999, 1), Step::Wait(20 * SECOND)];
    let model = play(&repeated(&round, 180));
    assert_eq!(pages(&model).len(), 0);
    assert_eq!(ends(&model), [EndReason::Recovered; 180]);
}

#[test]
fn a_bad_deploy_is_a_surge_that_blocks_nobody_and_ends_when_the_rate_falls() {
    let mut history = bugs(1334, 6);
    let model = play(&history);
    let kinds: Vec<_> = pages(&model).iter().map(|page| page.key.kind).collect();
    assert_eq!(kinds, [Kind::Surge]);
    assert_eq!(model.status("acme"), StatusLevel::Ok);

    history.push(Step::Wait(MINUTE));
    assert_eq!(ends(&play(&history)), [EndReason::Recovered]);
}

#[test]
fn a_surge_that_goes_on_for_hours_becomes_usual() {
    let five_hours = bugs(25, 600);
    assert_eq!(ends(&Trial::fair(Pace::Seldom).model_after(&five_hours)), []);
    assert_eq!(ends(&play(&bugs(25, 720))), [EndReason::Expired]);
}

#[test]
fn only_give_ups_in_a_row_that_are_not_the_users_doing_pause() {
    let status = |failure: &Failure, gap| play(&requests(3, &failure.clone().attempt(3, 3), gap)).status("");
    let too_long = Failure {
        category: Category::Context.into(),
        ..bug("")
    };
    assert_eq!(status(&outage(""), SECOND), StatusLevel::Paused);
    assert_eq!(status(&outage(""), 400), StatusLevel::Ok);
    assert_eq!(status(&too_long, SECOND), StatusLevel::Ok);
    assert_eq!(status(&fallback("", "models"), SECOND), StatusLevel::Degraded);
}

#[test]
fn a_request_that_the_fallback_served_is_one_recovered_operation() {
    for said in [
        send(outcome(FellBack, "")),
        request(1, fallback("", "models").attempt(2, 2)),
    ] {
        let model = play(&[request(1, outage("").attempt(1, 2)), said]);
        assert_eq!(outcomes(&model), (1, 0));
        assert_eq!(ends(&model), [EndReason::Recovered]);
    }
}

#[test]
fn a_give_up_that_is_then_said_to_have_recovered_counts_once() {
    let model = play(&[request(1, outage("").attempt(3, 3)), send(outcome(Recovered, ""))]);
    assert_eq!(outcomes(&model), (0, 1));
}

#[test]
fn a_shorter_wait_does_not_shorten_a_throttle() {
    let limited = |id, wait| {
        request(
            id,
            Failure {
                http_status: 429,
                ..outage("").attempt(3, 3).retry_in(wait)
            },
        )
    };
    let status_after = |wait| play(&[limited(1, MINUTE), limited(2, SECOND), Step::Wait(wait)]).status("");
    assert_eq!(
        [MINUTE - 1, MINUTE].map(status_after),
        [StatusLevel::Throttled, StatusLevel::Ok]
    );
}

#[test]
fn a_condition_that_comes_back_every_40_seconds_stays_open_once_it_is_flapping() {
    let round = [send(outage("")), send(outcome(Recovered, "")), Step::Wait(40 * SECOND)];
    let model = play(&repeated(&round, 12));
    assert_eq!(ends(&model), [EndReason::Recovered; 3]);
    assert_eq!(model.conditions[0].flap_quiet, Some(2 * MINUTE));
}

#[test]
fn a_block_that_must_page_nobody_still_blocks() {
    let model = play(&[send(Failure {
        notify: Some(false),
        ..block("branch")
    })]);
    assert_eq!(model.status("branch"), StatusLevel::Blocked);
    assert_eq!(pages(&model).len(), 0);
}

#[test]
fn a_long_wait_that_gave_up_is_not_joined_to_a_later_failure() {
    let model = play(&[
        request(1, outage("acme").retry_in(11 * MINUTE)),
        Step::Wait(MINUTE),
        request(2, outage("globex").attempt(3, 3)),
        Step::Wait(11 * MINUTE),
        send(outcome(GaveUp, "acme")),
        Step::Wait(SECOND),
        request(3, outage("acme").attempt(2, 5)),
    ]);
    assert_eq!(pages(&model).len(), 1);
    assert_eq!(model.status("globex"), StatusLevel::Ok);
}
