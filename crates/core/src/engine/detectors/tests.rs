//! Each detector by itself. Their timelines in a whole engine are in `engine/tests`.

use faultgate_proto::v1::{Heartbeat, Quota};

use super::*;
use crate::{
    engine::{
        admission::TrackerRoom,
        conditions::{Conditions, Key},
    },
    triage::Policy,
};

struct Bench {
    policy: Policy,
    conditions: Conditions,
}

impl Bench {
    fn new() -> (Self, Detectors) {
        let policy = Policy::new(Default::default(), Default::default(), &Default::default()).unwrap();
        (
            Self {
                policy,
                conditions: Conditions::empty(),
            },
            Detectors::new(
                &Table::default(),
                Table::default(),
                Table::default(),
                1,
                &Default::default(),
            ),
        )
    }

    fn at(&self, now: Millis) -> Context<'_> {
        let room = TrackerRoom {
            requested: 1 << 20,
            incidental: 1 << 20,
            reserve: 0,
            watched: 1 << 20,
        };
        Context {
            now,
            rules: &self.policy.rules,
            triage: &self.policy.triage,
            conditions: &self.conditions,
            room,
            salt: 1,
        }
    }
}

fn raised(findings: impl IntoIterator<Item = Finding>) -> Vec<String> {
    let code = |finding| match finding {
        Finding::Raise(alarm) => alarm.class.code.to_string(),
        other => panic!("{other:?}"),
    };
    findings.into_iter().map(code).collect()
}

#[test]
fn a_quota_asks_again_until_its_alarm_is_raised() {
    let (bench, mut detectors) = Bench::new();
    let low = Quota {
        used: 85.0,
        limit: 100.0,
        ..Quota::default()
    };
    assert_eq!(raised(detectors.quotas.read("api", &low, &bench.at(1))), ["QUOTA_LOW"]);
    let Some(Finding::Raise(alarm)) = detectors.quotas.read("api", &low, &bench.at(2)).pop() else {
        panic!("no alarm")
    };
    detectors.note_raised(*alarm, ConditionNumber(7), &bench.at(2));
    assert!(matches!(
        detectors.quotas.read("api", &low, &bench.at(3))[..],
        [Finding::Renew(..)]
    ));
}

#[test]
fn a_component_is_silent_after_three_intervals() {
    let (bench, mut detectors) = Bench::new();
    assert_eq!(
        detectors.heartbeats.beat("api", &Heartbeat::default(), &bench.at(0)),
        []
    );
    assert_eq!(detectors.on_due(&bench.at(89_999)), []);
    assert_eq!(raised(detectors.on_due(&bench.at(90_000))), ["PRODUCER_SILENT"]);
}

#[test]
fn the_third_give_up_in_a_row_asks_for_a_pause() {
    let (bench, mut detectors) = Bench::new();
    let key = Key::example("acme");
    detectors.runaway.note_give_up(&key, 0, &bench.at(0));
    detectors.runaway.note_success(&key);
    let alarms =
        [10_000, 20_000, 30_000].map(|now| raised(detectors.runaway.note_give_up(&key, now, &bench.at(now))).len());
    assert_eq!(alarms, [0, 0, 1]);
}

#[test]
fn the_third_return_away_for() {
    let (bench, mut detectors) = Bench::new();
    let key = Key::example("acme");
    let flapping = [1000, 2000, 3000, 4000].map(|now| {
        let away_for = detectors.flapping.note_opening(&key, &bench.at(now));
        detectors.flapping.note_recovery(&key, &bench.at(now));
        away_for
    });
    assert_eq!(flapping, [None, None, None, Some(1000)]);
}
