//! One timeline for each kind of failure: how it is detected, what the gateway does, and how a UI is told to show it.

use super::*;

/// Checks how a UI is told to show the latest condition, and what that makes of its scope.
#[track_caller]
fn assert_shown(run: &Scenario, loudness: Loudness, status: StatusLevel) {
    let condition = run.latest();
    assert_eq!(
        (condition.loudness(), run.status(&condition.scope).level()),
        (loudness, status)
    );
}

#[test]
fn hard_block() {
    let mut run = Scenario::new();
    let offer = |kind: ActionKind| Action {
        kind: kind.into(),
        label: "Go".into(),
        ..Action::default()
    };
    let actions = vec![offer(ActionKind::Retry), offer(ActionKind::UpgradePlan)];
    assert_eq!(
        run.send(Failure {
            actions,
            ..block("acme")
        })
        .wait(10)
        .told(),
        ["opened A UNPAID @acme x1"]
    );
    assert_shown(&run, Loudness::Notify, StatusLevel::Blocked);
    let offered: Vec<_> = run
        .latest()
        .actions
        .into_iter()
        .map(|action| (action.id, action.primary))
        .collect();
    assert_eq!(offered, [("upgrade_plan".into(), true)]);
    assert_eq!(
        run.at(DAY).send(outcome(Recovered, "acme")).settle().told(),
        ["recovered A UNPAID @acme"]
    );
}

#[test]
fn outage_with_retries() {
    let mut run = Scenario::new();
    run.send(outage("acme").op(1).attempt(1, 5).retry_in(2 * SECOND));
    run.at(2 * SECOND)
        .send(outage("acme").op(1).attempt(2, 5).retry_in(4 * SECOND))
        .settle();
    assert_shown(&run, Loudness::Status, StatusLevel::Recovering);
    let Condition {
        attempt,
        max_attempts,
        retry_at,
        auto_retry,
        ..
    } = run.latest();
    assert_eq!(
        (attempt, max_attempts, retry_at, auto_retry),
        (2, 5, time(6 * SECOND), true)
    );
    assert_eq!(run.status("acme").resume_at, time(6 * SECOND));
    run.at(6 * SECOND).send(outcome(Recovered, "acme").op(1)).settle();
    assert_eq!(
        run.told(),
        [
            "opened B DOWN @acme x1",
            "repeated B DOWN @acme x1",
            "recovered B DOWN @acme"
        ]
    );
}

#[test]
fn upstream_rate_limit() {
    let mut run = Scenario::new();
    run.send(Failure {
        http_status: 429,
        ..outage("acme").resets(time(MINUTE))
    })
    .settle();
    assert_shown(&run, Loudness::Status, StatusLevel::Throttled);
    assert_eq!(
        (run.latest().retry_at, run.status("acme").resume_at),
        (time(MINUTE), time(MINUTE))
    );
}

#[test]
fn long_outage() {
    let mut run = Scenario::new();
    run.send(outage("acme"))
        .at(119 * SECOND)
        .send(outage("acme").retry_in(10 * SECOND))
        .wait(500)
        .skip();
    assert_shown(&run, Loudness::Status, StatusLevel::Recovering);
    assert_eq!(run.settle().timeline(), ["120100: changed B DOWN @acme"]);
    assert_shown(&run, Loudness::Notify, StatusLevel::Recovering);
}

#[test]
fn retries_run_out() {
    let mut run = Scenario::new();
    run.send(outage("acme").op(1).attempt(1, 2)).settle().skip();
    run.send(outage("acme").op(1).attempt(2, 2).retry_in(SECOND)).settle();
    assert_eq!(run.told(), ["gave_up B DOWN @acme", "opened C DOWN @acme x1"]);
    assert_shown(&run, Loudness::Inline, StatusLevel::Ok);
    assert_eq!(
        (run.latest().auto_retry, run.latest().retry_at, run.terms()),
        (false, None, (0, 1, 0))
    );
}

#[test]
fn unsafe_to_retry() {
    let failure = Failure {
        wasted: [("tokens".into(), 600.0)].into(),
        ..outage("acme").retry_in(SECOND)
    };
    let partial = Failure {
        partial_output: true,
        ..failure.clone()
    };
    for failure in [
        partial,
        Failure {
            may_still_be_running: true,
            ..failure
        },
    ] {
        let mut run = Scenario::new();
        let condition = run.send_all(vec![failure; 2]).settle().latest();
        assert_eq!(
            (condition.auto_retry, condition.retry_at, condition.wasted["tokens"]),
            (false, None, 1200.0)
        );
        assert_eq!(run.metric(|counter| matches!(counter, Counter::Wasted { .. })), 1200.0);
    }
}

#[test]
fn one_request() {
    let mut run = Scenario::new();
    assert_eq!(run.send(mistake("acme")).settle().told(), ["opened C TYPO @acme x1"]);
    assert_shown(&run, Loudness::Inline, StatusLevel::Ok);
    assert_eq!(run.standing(), NOTHING);
    assert_eq!(
        run.at(2 * DAY).timeline(),
        [format!("{}: expired C TYPO @acme", DAY + 100)]
    );
}

#[test]
fn low_severity() {
    let mut run = Scenario::new();
    run.send(Failure {
        severity: Severity::Low.into(),
        ..mistake("acme")
    })
    .settle();
    assert_shown(&run, Loudness::Silent, StatusLevel::Ok);
    assert_eq!(run.told_to(&SubscribeRequest::default()), NOTHING);
    assert_eq!(run.totals().failures, 1);
}

#[test]
fn warning() {
    let mut run = Scenario::new();
    let parts = Parts {
        failed: 2,
        total: 5,
        names: vec!["git".into(), "lint".into()],
    };
    run.send(Failure {
        warning: true,
        parts: Some(parts.clone()),
        ..block("acme")
    })
    .settle();
    assert_eq!(run.told(), ["opened C UNPAID @acme x1"]);
    assert_shown(&run, Loudness::Inline, StatusLevel::Ok);
    assert_eq!(run.latest().sample.unwrap().parts, Some(parts));
    assert_eq!(run.send(outcome(Recovered, "acme")).settle().terms(), (0, 0, 0));
}

#[test]
fn running_on_a_fallback() {
    let mut run = Scenario::new();
    run.send(fallback("acme", "models").op(1))
        .send(fallback("acme", "prices").op(2))
        .at(HOUR);
    assert_shown(&run, Loudness::Status, StatusLevel::Degraded);
    assert_eq!((run.standing().len(), run.totals().fallbacks), (2, 2));
    assert_eq!(
        run.skip().send(outcome(Recovered, "acme").op(1)).settle().told(),
        ["recovered C STALE @acme"]
    );
    assert_eq!(
        run.at(2 * DAY).timeline(),
        [format!("{}: expired C STALE @acme", DAY + 100)]
    );
    assert_eq!(run.status("acme").level(), StatusLevel::Ok);
}

#[test]
fn storm() {
    let mut run = Scenario::new();
    run.send_all((0..1000).map(|n| outage(&format!("tenant{n}")))).settle();
    assert_eq!(run.told()[49..], ["opened B DOWN @tenant49 x1", "opened B DOWN @ x950"]);
    assert!(run.latest().folded);
    assert_shown(&run, Loudness::Status, StatusLevel::Recovering);
    assert_eq!(run.at(MINUTE).timeline(), ["30100: expired B DOWN @"]);
}

#[test]
fn flapping() {
    let mut run = Scenario::new();
    for round in 0..4 {
        run.at(round * MINUTE).skip().send(outage("acme")).settle();
        assert_eq!(run.latest().flapping, round == 3);
        run.send(outcome(Recovered, "acme"));
    }
    assert_eq!(
        run.at(6 * MINUTE).timeline(),
        ["180100: opened B DOWN @acme x1", "303100: recovered B DOWN @acme"]
    );
}

#[test]
fn runaway() {
    let mut run = Scenario::new();
    for n in 0..3 {
        run.at(n * 2 * SECOND).skip().send(bug("acme").op(n).attempt(1, 1));
    }
    assert_eq!(
        run.settle().told(),
        ["opened C RUNAWAY_PAUSED @acme", "repeated C BUG @acme x1"]
    );
    let pause = run.snapshot(&everything()).pop().unwrap();
    assert_eq!(
        (pause.loudness(), run.status("acme").level()),
        (Loudness::Status, StatusLevel::Paused)
    );
    assert_eq!(run.status("acme").resume_at, time(5 * MINUTE + 4 * SECOND));
    assert_eq!(run.at(HOUR).timeline(), ["304100: reset C RUNAWAY_PAUSED @acme"]);
}

#[test]
fn dependency_down() {
    let mut run = Scenario::new();
    run.send(Calls {
        scope: "acme".into(),
        dependency: "db".into(),
        failed: 5,
        ..Calls::default()
    });
    assert_eq!(run.settle().timeline(), ["2100: opened B CIRCUIT_OPEN @acme"]);
    assert_shown(&run, Loudness::Status, StatusLevel::Recovering);
    assert!(run.latest().hold);
}

#[test]
fn surge() {
    let mut run = Scenario::new();
    for second in 0..=120 {
        run.at(second * SECOND).send(bug("acme"));
    }
    assert_eq!(run.settle().standing(), ["C ERROR_SURGE @"]);
    let surge = run.snapshot(&everything()).pop().unwrap();
    assert_eq!(
        (surge.loudness(), run.status("acme").level()),
        (Loudness::Notify, StatusLevel::Ok)
    );
}

#[test]
fn quota_low() {
    let mut run = Scenario::new();
    run.send(quota(85.0)).settle();
    assert_shown(&run, Loudness::Status, StatusLevel::Degraded);
    assert_eq!(
        run.at(2 * HOUR).timeline(),
        ["100: opened C QUOTA_LOW @acme", "3600100: reset C QUOTA_LOW @acme"]
    );
}

#[test]
fn quota_spent() {
    let mut run = Scenario::new();
    assert_eq!(
        run.send(quota(100.0)).wait(10).told(),
        ["opened A QUOTA_EXHAUSTED @acme"]
    );
    assert_shown(&run, Loudness::Notify, StatusLevel::Blocked);
    assert_eq!(run.status("acme").resume_at, time(HOUR));
    assert_eq!(run.at(2 * HOUR).timeline(), ["3600100: reset A QUOTA_EXHAUSTED @acme"]);
}

#[test]
fn silent_producer() {
    let mut run = Scenario::new();
    assert_eq!(
        run.send(beat()).at(2900).send(beat()).at(MINUTE).timeline(),
        ["6000: opened B PRODUCER_SILENT @"]
    );
    assert_shown(&run, Loudness::Status, StatusLevel::Recovering);
    assert_eq!(run.at(3 * MINUTE).timeline(), ["126000: changed B PRODUCER_SILENT @"]);
    assert_shown(&run, Loudness::Notify, StatusLevel::Recovering);
    assert_eq!(run.send(beat()).wait(SECOND).told(), ["recovered B PRODUCER_SILENT @"]);
}

#[test]
fn unreadable_input() {
    let payloads: [&[u8]; 5] = [
        b"null",
        b"{}",
        b"\"[object Object]\"",
        b"",
        b"\xff\x00\x9c\x01\xfe\x80\x07",
    ];
    for payload in payloads {
        let mut run = Scenario::new();
        run.publish("api", payload).settle();
        assert_shown(&run, Loudness::Inline, StatusLevel::Ok);
        let message = run.latest().sample.unwrap().message;
        assert!(message.split(' ').count() > 3, "{message:?} explains nothing");
        run.send(mistake("acme")).settle();
        assert_eq!(run.told(), ["opened C UNKNOWN_INBOUND @ x1", "opened C TYPO @acme x1"]);
        assert_eq!((run.totals().failures, run.totals().flawed), (2, 1));
        assert_eq!(run.metric(|counter| matches!(counter, Counter::Flawed { .. })), 1.0);
    }
}
