//! A numbered message counts once, and none is lost for its number.

use std::collections::BTreeSet;

use super::*;
use crate::{journal::lane_clock::set_back, state::State};

/// Whether the engine would read this message of `api`.
fn is_read(run: &mut Scenario, sender: u128, sequence: u64) -> bool {
    is_read_on(run, "api", sender, sequence)
}

fn is_read_on(run: &mut Scenario, subject: &str, sender: u128, sequence: u64) -> bool {
    let position = run.next_position();
    let is_skipped = run.engine.skip_if_repeated(position, subject, sender, sequence);
    if !is_skipped {
        run.engine.begin_message(position);
    }
    assert_eq!(run.engine.summary().input, Some(position));
    !is_skipped
}

/// Stores a frame, and lets a new owner start from a checkpoint of what the journal then holds.
fn change_owner(run: &mut Scenario) {
    run.wait(SECOND);
    let checkpoint = run.replica.checkpoint();
    assert_eq!(checkpoint.senders, run.engine.checkpoint().senders);
    let mut state = State::default();
    state.apply(&checkpoint);
    run.take_over(state);
}

#[test]
fn a_repeat_is_skipped_after_any_time_and_by_any_owner() {
    let mut run = Scenario::new();
    assert!(is_read(&mut run, 1, 1));
    change_owner(&mut run);
    run.wait(90 * DAY);
    assert!(!is_read(&mut run, 1, 1));
    assert!(is_read(&mut run, 2, 1));
    assert!(is_read_on(&mut run, "chat", 1, 1));
    run.wait(SECOND);
    assert_eq!(run.metric(|counter| matches!(counter, Counter::Duplicates)), 1.0);
}

#[test]
fn in_any_order_exactly_the_repeats_are_skipped() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut run = Scenario::new();
        let mut read = BTreeSet::new();
        let lowest = [0, 1, u64::MAX - 99][seed as usize % 3];
        for step in 0..600 {
            let (sender, sequence) = (random.u128(..2), lowest + random.u64(..100));
            let is_new = read.insert((sender, sequence));
            assert_eq!(is_read(&mut run, sender, sequence), is_new, "seed {seed}, step {step}");
            if step % 150 == 0 {
                change_owner(&mut run);
            }
        }
    }
}

#[test]
fn filled_holes_leave_one_run() {
    let mut run = Scenario::new();
    for sequence in [5, 1, 3, 4, 2, 7, 6] {
        assert!(is_read(&mut run, 1, sequence));
    }
    assert_eq!(run.engine.checkpoint().senders[0].runs, [1, 7]);
}

#[test]
fn too_many_holes_cost_the_lowest_runs_and_lose_no_message() {
    let mut run = Scenario::new();
    assert!((1..=200).all(|half| is_read(&mut run, 1, 2 * half)));
    assert_eq!(run.engine.checkpoint().senders[0].runs.len(), 2 * 64);
    assert!((137..=200).all(|half| !is_read(&mut run, 1, 2 * half)));
    assert!((0..200).all(|half| is_read(&mut run, 1, 2 * half + 1)));
}

#[test]
fn a_full_table_forgets_the_senders_that_have_been_silent_longest() {
    let mut run = Scenario::new();
    for round in 0..10 {
        assert!(is_read(&mut run, u128::MAX, 1 + round as u64));
        assert!((0..1000).all(|sender| is_read(&mut run, 1000 * round + sender, 1)));
        run.wait(SECOND);
    }
    change_owner(&mut run);
    assert!((6_000..7_500).contains(&run.replica.senders.len()));
    assert!(!is_read(&mut run, u128::MAX, 1));
    assert!((4_000..10_000).all(|sender| !is_read(&mut run, sender, 1)));
    assert!(is_read(&mut run, 0, 1));
}

#[test]
fn a_lane_that_is_set_back_keeps_no_sender_in_the_future() {
    let mut run = Scenario::new();
    run.wait(HOUR);
    assert!(is_read(&mut run, 1, 1));
    assert_eq!(set_back(run.engine.checkpoint(), START).senders[0].last_seen, START);
}
