use prost::Message;

use super::*;
use crate::state::{State, counts::MINUTE};

const NOON: Millis = 1_800_000_000_000;

fn add(counts: &mut MinuteCounts, now: Millis, failures: impl IntoIterator<Item = (String, u64)>) {
    let mut new = NewFailures::default();
    for (service, count) in failures {
        new.add(&service, Tier::B, count);
    }
    counts.add(new, now);
}

fn one(service: &str, count: u64) -> [(String, u64); 1] {
    [(service.into(), count)]
}

/// Counts in which every place is taken. `s0` is the quietest, with 100 failures.
fn full() -> MinuteCounts {
    let mut counts = MinuteCounts::new(CountTable::default(), 0, NOON);
    let failures = (100..)
        .zip(0..SERVICES_MAX)
        .map(|(count, at)| (format!("s{at}"), count));
    add(&mut counts, NOON, failures);
    counts
}

fn frame(counts: &mut MinuteCounts, now: Millis) -> Frame {
    let mut frame = Frame::default();
    counts.write_changes(&mut frame, now);
    frame
}

#[test]
fn a_service_that_fails_a_little_at_a_time_takes_the_place_of_the_quietest_and_keeps_it() {
    let mut counts = full();
    for step in 1..=13 {
        assert!(counts.table.get("riser").is_none());
        add(&mut counts, NOON + step * 1000, one("riser", 10));
    }
    add(&mut counts, NOON + 14_000, one("stray", 20));
    let riser = counts.table.get("riser").unwrap();
    assert_eq!((sum(&riser.minutes), riser.complete_since), (10, NOON + 12_001));
    assert_eq!(frame(&mut counts, NOON + 14_000).dropped_counts, ["s0"]);
    assert_eq!(counts.table.get("s1").unwrap().complete_since, 0);
}

#[test]
fn services_that_are_equally_busy_leave_each_other_their_places() {
    let mut counts = MinuteCounts::new(CountTable::default(), 0, NOON);
    for step in 0..50 {
        add(
            &mut counts,
            NOON + step * 1000,
            (0..200).map(|at| (format!("s{at}"), 3)),
        );
    }
    let kept = counts
        .table
        .services()
        .map(|row| (sum(&row.minutes), row.complete_since));
    assert_eq!(kept.collect::<Vec<_>>(), [(150, 0); SERVICES_MAX]);
}

#[test]
fn a_service_that_has_been_quiet_for_a_day_gives_way_to_any_other() {
    let mut counts = full();
    add(&mut counts, NOON + 1, one("new", 1));
    add(&mut counts, NOON + COUNTS_KEPT_FOR + 2 * MINUTE, one("new", 1));
    assert_eq!(sum(&counts.table.get("new").unwrap().minutes), 1);
}

#[test]
fn failures_under_no_name_or_under_an_earlier_release_leave_every_service_incomplete() {
    let mut counts = full();
    add(&mut counts, NOON + 5, one(OTHER_SERVICE, 1));
    assert!(counts.table.services().all(|row| row.complete_since == NOON + 6));

    let total = counts.table.get(WHOLE_LANE).unwrap().total;
    let mut same = MinuteCounts::new(counts.table.clone(), total, NOON + 9);
    assert_eq!(frame(&mut same, NOON + 9), Frame::default());
    let behind = MinuteCounts::new(counts.table, total + 1, NOON + 9);
    assert!(behind.table.services().all(|row| row.complete_since == NOON + 10));
}

#[test]
fn after_two_busy_days_a_frame_is_small_and_the_whole_is_under_a_mebibyte() {
    let mut counts = full();
    let mut replica = State::default();
    let mut frame_bytes = 0;
    for minute in 1..=2 * 24 * 60 {
        let now = NOON + minute * MINUTE;
        add(
            &mut counts,
            now,
            (0..SERVICES_MAX).map(|at| (format!("s{at}"), 100_000)),
        );
        let frame = frame(&mut counts, now);
        frame_bytes = frame.encoded_len();
        replica.summary.time = now;
        replica.apply(&frame);
    }
    assert!(replica.counts == counts.table);
    assert!(frame_bytes < 1000, "{frame_bytes}");
    let rows = counts.table.services().chain(counts.table.get(WHOLE_LANE));
    let memory: usize = rows
        .map(|row| row.minutes.capacity() * size_of::<CountedMinute>())
        .sum();
    assert!(memory.max(replica.checkpoint().encoded_len()) < 1 << 20, "{memory}");
}
