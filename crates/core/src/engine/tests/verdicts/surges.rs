//! Which tier C errors page.

use prost::Message;

use super::*;
use crate::state::State;

fn type_error() -> Failure {
    Failure {
        message: "TypeError: Cannot read properties of undefined".into(),
        fingerprint: "cart".into(),
        ..bug("")
    }
}

impl Scenario {
    /// Sends `each` copies of a failure every `step` seconds.
    fn fail_steadily(
        &mut self,
        failure: &Failure,
        each: usize,
        step: usize,
        seconds: std::ops::Range<u64>,
    ) -> &mut Self {
        let batch = RecordBatch {
            records: vec![failure.clone().into_record(); each],
        }
        .encode_to_vec();
        for second in seconds.step_by(step) {
            self.at(second * SECOND).publish("api", &batch);
        }
        self
    }
}

#[test]
fn a_deploy_that_brings_8000_type_errors_pages_once_names_the_error_and_blocks_nobody() {
    let mut run = Scenario::new();
    run.each_second(0, 180, |run, second| {
        let failure = Failure {
            scope: format!("tenant{}", second % 7),
            ..type_error()
        };
        run.fail_steadily(&failure, 45, 1, second..second + 1)
            .wait(200)
            .restart();
    });
    let [surge] = &run.snapshot(&everything())[..] else {
        panic!("{:?}", run.standing())
    };
    assert_eq!(
        (surge.tier(), surge.total, &*surge.fingerprint),
        (Tier::C, 0, "BUG:cart")
    );
    let expected = "5400 failures of BUG in 2m, where 0 are usual. TypeError: Cannot read properties of undefined";
    assert_eq!(surge.sample.as_ref().unwrap().message, expected);
    assert_eq!(
        ["", "tenant1"].map(|scope| run.status(scope).level()),
        [StatusLevel::Ok; 2]
    );
    assert!(
        run.told_to(&scoped("tenant1"))
            .iter()
            .all(|line| !line.contains("SURGE"))
    );

    run.send(outcome(Recovered, "")).at(HOUR);
    assert_eq!(run.pages(), ["120: page ERROR_SURGE @", "240: recovered"]);
    assert_eq!(run.counted(&everything()), 8100);
}

#[test]
fn a_burst_a_trickle_and_the_users_own_doing_are_no_surge() {
    let mut run = Scenario::new();
    run.fail_steadily(&type_error(), 8000, 1, 0..1)
        .fail_steadily(&type_error(), 1, 10, 1..600);
    assert_eq!(run.fail_steadily(&type_error(), 3, 4, 600..1200).pages(), NOTHING);

    let generation = Failure {
        category: Category::Generation.into(),
        ..type_error()
    };
    let low = Failure {
        severity: Severity::Low.into(),
        ..type_error()
    };
    for failure in [
        mistake(""),
        generation,
        low,
        Failure {
            warning: true,
            ..type_error()
        },
        Failure::default(),
    ] {
        assert_eq!(Scenario::new().fail_steadily(&failure, 20, 5, 0..300).pages(), NOTHING);
    }
    let mut run = Scenario::with(
        Rules {
            surge_failures: 0,
            ..Rules::default()
        },
        Limits::default(),
    );
    assert_eq!(run.fail_steadily(&type_error(), 50, 5, 0..300).pages(), NOTHING);
}

#[test]
fn a_burst_does_not_hide_the_surge_that_follows_it() {
    let mut run = Scenario::new();
    run.fail_steadily(&type_error(), 8000, 1, 0..1)
        .fail_steadily(&type_error(), 10, 5, 600..800);
    assert_eq!(run.pages(), ["720: page ERROR_SURGE @"]);
}

#[test]
fn a_usual_error_surges_only_at_ten_times_its_rate() {
    for (times, pages) in [(5, 0), (15, 1)] {
        let mut run = Scenario::new();
        run.fail_steadily(&type_error(), 5, 10, 0..3600)
            .fail_steadily(&type_error(), 5 * times, 10, 3600..4200);
        assert_eq!(run.pages().len(), pages, "{times} times the usual rate");
    }
}

#[test]
fn a_surge_that_goes_on_becomes_usual_after_hours_and_does_not_come_back() {
    let mut run = Scenario::new();
    run.fail_steadily(&type_error(), 30, 30, 0..8 * 3600);
    assert_eq!(run.pages(), ["120: page ERROR_SURGE @", "19410: expired"]);
}

/// A lane that saw `failure` a minute ago, under a release that watched no rates.
fn upgraded_after(failure: Failure) -> Scenario {
    let mut run = Scenario::new();
    run.send(failure).wait(MINUTE);
    let mut stored = run.replica.checkpoint();
    stored.error_rates.clear();
    stored.summary = stored.summary.map(|summary| faultgate_proto::journal::Summary {
        rates_since: 0,
        time: START + MINUTE,
        ..summary
    });
    run.replica = State::default();
    run.replica.apply(&stored);
    run.take_over(run.replica.clone());
    run
}

#[test]
fn an_error_whose_fingerprint_an_upgrade_changed_is_not_new() {
    let missing_column = |fingerprint: &str| Failure {
        message: "no such column: u.total".into(),
        fingerprint: fingerprint.into(),
        ..type_error()
    };
    let mut run = upgraded_after(missing_column("without the name"));
    assert_eq!(run.fail_steadily(&missing_column(""), 10, 5, 60..900).pages(), NOTHING);
    assert_eq!(
        run.fail_steadily(&missing_column(""), 200, 5, 900..1100).pages().len(),
        1
    );
}

#[test]
fn an_error_from_before_an_upgrade_learns_its_rate_first() {
    let mut run = upgraded_after(type_error());
    assert_eq!(run.fail_steadily(&type_error(), 10, 5, 60..900).pages(), NOTHING);
    assert_eq!(run.fail_steadily(&type_error(), 200, 5, 900..1100).pages().len(), 1);
    let new_error = Failure {
        fingerprint: "new".into(),
        ..type_error()
    };
    assert_eq!(
        run.fail_steadily(&new_error, 10, 5, 1500..1700).pages()[2..],
        ["1620: page ERROR_SURGE @"]
    );
}
