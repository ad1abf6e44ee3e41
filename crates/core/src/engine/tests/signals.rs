//! Quotas and heartbeats: conditions that the gateway raises itself.

use super::*;

#[test]
fn a_quota_speaks_once_for_each_threshold() {
    let mut run = Scenario::new();
    let mut spoken = Vec::new();
    for used in 0..=105 {
        let from = run.pages.len();
        run.send(quota(used.into())).wait(SECOND).restart();
        let notices = run
            .updates(&everything(), from)
            .into_iter()
            .flat_map(|(_, update)| update.notices);
        let news = notices
            .filter(|notice| notice.kind() != NoticeKind::Ended)
            .filter_map(|notice| notice.condition);
        spoken.extend(news.map(|condition| (used, condition.loudness(), condition.standing)));
    }
    use Loudness::{Notify, Silent, Status};
    let expected = [
        (20, Silent, false),
        (50, Silent, false),
        (80, Status, true),
        (90, Status, true),
        (100, Notify, true),
    ];
    assert_eq!(spoken, expected);
    assert_eq!(run.standing(), ["A QUOTA_EXHAUSTED @acme"]);
    assert_eq!((run.counted(&everything()), run.totals().failures), (0, 0));
}

#[test]
fn a_quota_that_wavers_at_a_threshold_speaks_once() {
    let mut run = Scenario::new();
    for used in [81.0, 79.0, 81.0, 79.0, 81.0] {
        run.send(quota(used)).settle();
    }
    assert_eq!(run.told(), ["opened C QUOTA_LOW @acme"]);
}

#[test]
fn a_quota_is_armed_again_at_its_reset_and_ignores_late_readings() {
    let mut run = Scenario::new();
    run.send(quota(85.0)).at(HOUR + SECOND).skip();
    assert_eq!(run.send(quota(100.0)).settle().told(), NOTHING);
    run.send(Quota {
        reset_at: time(2 * HOUR),
        ..quota(85.0)
    })
    .settle();
    assert_eq!(run.told(), ["opened C QUOTA_LOW @acme"]);
}

#[test]
fn raising_a_quota_or_lifting_its_limit_ends_the_block_and_arms_it_again() {
    for limit in [1000.0, 0.0] {
        let mut run = Scenario::new();
        run.send(quota(100.0))
            .settle()
            .skip()
            .send(Quota { limit, ..quota(100.0) })
            .settle();
        assert_eq!(run.told(), ["recovered A QUOTA_EXHAUSTED @acme"]);
        assert_eq!(
            run.send(Quota {
                limit: 1000.0,
                ..quota(850.0)
            })
            .settle()
            .told(),
            ["opened C QUOTA_LOW @acme"]
        );
    }
}

#[test]
fn subscribers_learn_that_the_reset_of_a_quota_has_moved() {
    let mut run = Scenario::new();
    run.send(quota(100.0)).settle().skip();
    assert_eq!(
        run.send(Quota {
            reset_at: time(HOUR + SECOND),
            ..quota(100.0)
        })
        .settle()
        .told(),
        NOTHING
    );
    run.send(Quota {
        reset_at: time(DAY),
        ..quota(100.0)
    })
    .at(2 * HOUR);
    assert_eq!(run.told(), ["changed A QUOTA_EXHAUSTED @acme"]);
    assert_eq!(run.status("acme").resume_at, time(DAY));
}

#[test]
fn a_deliberate_stop_raises_nothing_and_ends_a_silence() {
    let stop = || Heartbeat {
        stopping: true,
        ..beat()
    };
    let mut run = Scenario::new();
    assert_eq!(run.send(beat()).wait(SECOND).send(stop()).at(HOUR).told(), NOTHING);
    run.send(beat()).wait(MINUTE).send(stop()).wait(HOUR);
    assert_eq!(run.told(), ["opened B PRODUCER_SILENT @", "closed B PRODUCER_SILENT @"]);
}

#[test]
fn an_outage_of_the_gateway_makes_only_the_dead_look_silent() {
    let mut run = Scenario::new();
    run.send(beat())
        .send(Heartbeat {
            component: "dead".into(),
            ..beat()
        })
        .wait(SECOND)
        .restart();
    run.engine.excuse_silence(START + HOUR);
    run.at(HOUR + 4 * SECOND);
    for _ in 0..10 {
        run.send(beat()).wait(SECOND);
    }
    assert_eq!(run.timeline(), ["3608100: opened B PRODUCER_SILENT @"]);
    assert_eq!(run.latest().fingerprint, "dead");
}

#[test]
fn reconnecting_does_not_end_a_silence() {
    let mut run = Scenario::new();
    run.send(beat()).wait(MINUTE).send(outcome(Reconnected, "")).settle();
    assert_eq!(run.standing(), ["B PRODUCER_SILENT @"]);
}

#[test]
fn a_flapping_component_that_is_beating_again_pages_nobody() {
    let mut run = Scenario::new();
    for _ in 0..4 {
        run.send(beat()).wait(4 * SECOND);
    }
    assert!(run.latest().flapping);
    run.wait(110 * SECOND).skip();
    for _ in 0..40 {
        run.send(beat()).wait(SECOND);
    }
    assert_eq!(run.told(), ["recovered B PRODUCER_SILENT @"]);
}
