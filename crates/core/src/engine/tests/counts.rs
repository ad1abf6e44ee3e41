//! The counts by minute, as the API gives them.

use faultgate_proto::journal::Position;
use prost::Message;

use super::*;
use crate::{feed::list_counts, journal::lane_clock};

fn counts(run: &Scenario, services: &[&str], span: Option<Millis>) -> ListCountsResponse {
    let services: Vec<String> = services.iter().map(|&service| service.into()).collect();
    list_counts(&run.replica, &services, span, run.engine.now())
}

/// Each minute since the start, with its failures of tier A, B and C.
fn table(minutes: &[MinuteCount]) -> Vec<(Millis, [u64; 3])> {
    let row = |minute: &MinuteCount| {
        let since_start = minute.time.unwrap().millis() - START;
        (since_start / MINUTE, [minute.tier_a, minute.tier_b, minute.tier_c])
    };
    minutes.iter().map(row).collect()
}

#[test]
fn they_add_up_to_the_total_through_storms_and_takeovers() {
    let mut run = Scenario::new();
    for round in 0..3 {
        for tenant in 0..400 {
            let scope = format!("tenant{tenant}");
            run.send(outage(&scope)).send(mistake(&scope));
            run.send_as(&format!("service{}", tenant % 30), bug(&scope));
        }
        run.send(block("acme")).send(outcome(Recovered, "tenant1"));
        run.settle().restart().at((round + 1) * MINUTE);
    }
    assert!(run.totals().suppressed > 0);
    assert!(
        run.notices(&everything())
            .iter()
            .any(|notice| notice.condition.as_ref().unwrap().folded)
    );
    assert_eq!(run.totals().failures, 3 * 1201);
    let all = counts(&run, &[], None);
    assert_eq!(table(&all.minutes), [0, 1, 2].map(|minute| (minute, [1, 400, 800])));
    let busiest = &all.services[0];
    assert_eq!(
        (all.services.len(), &*busiest.service, busiest.complete_since),
        (20, "api", None)
    );
    assert_eq!(table(&busiest.minutes), [0, 1, 2].map(|minute| (minute, [1, 400, 400])));
}

#[test]
fn a_frame_that_spans_a_backlog_puts_each_failure_in_its_minute() {
    let mut run = Scenario::new();
    let records = vec![outage("acme").into_record(), mistake("acme").into_record()];
    let payload = RecordBatch { records }.encode_to_vec();
    for since_start in [0, MINUTE - 1, MINUTE, 90 * MINUTE] {
        run.engine.advance(START + since_start);
        run.engine.handle_records(Position::default(), "api", None, &payload);
    }
    run.commit();
    let expected = [(0, [0, 2, 2]), (1, [0, 1, 1]), (90, [0, 1, 1])];
    assert_eq!(table(&counts(&run, &[], None).minutes), expected);
    assert_eq!(table(&counts(&run, &[], Some(HOUR)).minutes), expected[2..]);
    run.at(DAY + MINUTE).commit();
    assert_eq!(table(&counts(&run, &[], Some(7 * DAY)).minutes), expected[1..]);
}

#[test]
fn named_services_are_summed_and_one_without_counts_says_since_when_it_had_no_failure() {
    let mut run = Scenario::new();
    for number in 0..21 {
        run.send_as(&format!("s{number:02}"), mistake("acme")).settle();
    }
    let named = counts(&run, &["s00", "s01", "s20"], None);
    assert_eq!(table(&named.minutes), [(0, [0, 0, 2])]);
    let since: Vec<_> = named.services.iter().map(|one| one.complete_since).collect();
    assert_eq!(since, [None, None, time(MINUTE + 101)]);
}

#[test]
fn a_lane_that_is_set_back_keeps_every_failure_and_none_in_the_future() {
    let mut run = Scenario::new();
    for minute in [0, 5, 60, 61] {
        run.at(minute * MINUTE).send(mistake("acme")).settle();
    }
    let frame = lane_clock::set_back(run.replica.checkpoint(), START + 5 * MINUTE + SECOND);
    run.replica.apply(&frame);
    run.take_over(run.replica.clone());
    run.send(mistake("acme")).settle();
    let expected = [(0, [0, 0, 1]), (5, [0, 0, 4])];
    assert_eq!(table(&counts(&run, &[], None).minutes), expected);
    assert_eq!(table(&counts(&run, &["api"], None).minutes), expected);
}
