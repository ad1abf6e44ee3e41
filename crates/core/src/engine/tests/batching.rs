//! When updates leave, and what gathers into one notice.

use prost::Message;

use super::*;

#[test]
fn five_failures_within_the_window_are_one_notice() {
    let mut run = Scenario::new();
    for at in [0, 20, 40, 60, 99] {
        run.at(at).send(outage("acme"));
    }
    assert_eq!(run.settle().timeline(), ["100: opened B DOWN @acme x5"]);
    let notice = &run.notices(&everything())[0];
    assert_eq!((notice.first_seen, notice.last_seen), (time(0), time(99)));
}

#[test]
fn a_hundred_failures_in_ten_milliseconds_are_one_update() {
    let mut run = Scenario::new();
    for n in 0..100 {
        run.at(n / 10).send(mistake("acme").coded(format!("TYPO_{}", n % 4)));
    }
    assert_eq!(run.settle().updates(&everything(), 0).len(), 1);
    assert_eq!(run.counted(&everything()), 100);
}

#[test]
fn a_mixed_burst_keeps_its_tiers_and_leaves_early_for_tier_a() {
    let mut run = Scenario::new();
    run.send_all([mistake("a"), outage("a"), mistake("b"), block("a"), mistake("c")])
        .wait(10);
    assert_eq!(run.updates(&everything(), 0).len(), 1);
    let expected = ["C TYPO @a", "B DOWN @a", "C TYPO @b", "A UNPAID @a", "C TYPO @c"];
    assert_eq!(run.told(), expected.map(|name| format!("opened {name} x1")));
}

#[test]
fn thousands_of_repeats_that_fall_due_in_one_leap_leave_in_several_frames() {
    let mut run = Scenario::limited(model::driver::no_limits());
    let storm = RecordBatch {
        records: (0..2500).map(|n| outage(&format!("t{n}")).into_record()).collect(),
    };
    run.publish("api", &storm.encode_to_vec());
    run.publish("api", &storm.encode_to_vec());
    let first_repeats = run.pages.len();
    let later = run.engine.now() + 2 * SECOND;
    while !run.engine.advance_while_the_frame_has_room(later) {
        run.commit();
    }
    run.settle();
    let largest = run.pages[first_repeats..].iter().map(|page| page.items.len()).max();
    assert_eq!((largest, run.counted(&everything())), (Some(1000), 5000));
}

#[test]
fn repeats_gather_for_a_second_and_are_flushed_when_the_code_goes_quiet() {
    let mut run = Scenario::new();
    run.send(outage("acme"));
    for n in 0..15 {
        run.at(200 + n).send(Failure {
            message: format!("try {n}"),
            ..outage("acme").op(n)
        });
    }
    assert_eq!(
        run.settle().timeline(),
        ["100: opened B DOWN @acme x1", "1200: repeated B DOWN @acme x15"]
    );
    let notice = run.notices(&everything()).pop().unwrap();
    assert_eq!(
        (notice.first_seen, notice.last_seen, notice.correlation_ids.len()),
        (time(200), time(214), 10)
    );
    assert_eq!(
        (run.latest().total, &*run.latest().sample.unwrap().message),
        (16, "try 14")
    );
}

#[test]
fn held_failures_are_left_out_of_the_total_and_survive_a_restart() {
    let mut run = Scenario::new();
    run.send(outage("acme"))
        .at(200)
        .send_all(vec![outage("acme"); 3])
        .at(400)
        .skip();
    assert_eq!(run.snapshot(&everything())[0].total, 1);
    assert_eq!(run.restart().settle().timeline(), ["1200: repeated B DOWN @acme x3"]);
}

#[test]
fn an_end_carries_the_held_count_and_never_overtakes_its_opening() {
    let mut run = Scenario::new();
    run.send(outage("a")).send(outcome(Recovered, "a")).send(outage("b"));
    run.at(200).send(outage("b")).send(outcome(Recovered, "b")).settle();
    let expected = [
        "opened B DOWN @a x1",
        "recovered B DOWN @a",
        "opened B DOWN @b x1",
        "recovered B DOWN @b x1",
    ];
    assert_eq!(run.told(), expected);
}

#[test]
fn an_owner_that_stops_tells_all_that_it_holds() {
    let mut run = Scenario::new();
    run.send_all((0..60).map(|n| mistake(&n.to_string())))
        .at(200)
        .send(mistake("0"));
    run.engine.flush();
    run.commit();
    assert_eq!(run.counted(&everything()), 61);
    assert_eq!(run.settle().counted(&everything()), 61);
}

#[test]
fn a_fingerprint_or_a_service_splits_a_code() {
    let mut run = Scenario::new();
    let printed = |fingerprint: &str| Failure {
        fingerprint: fingerprint.into(),
        ..mistake("a")
    };
    run.send_all([printed("x"), printed("y"), printed("x")])
        .send_as("web", printed("x"))
        .settle();
    assert_eq!(
        run.told(),
        ["opened C TYPO @a x2", "opened C TYPO @a x1", "opened C TYPO @a x1"]
    );
}
