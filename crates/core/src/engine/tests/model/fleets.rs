//! Histories of a fleet that calls one dependency, which reach the rules of holds, circuits and probes.

use fastrand::Rng;

use super::histories::{Step, some_of};
use crate::engine::tests::*;

const DEPENDENCY: &str = "llm";

/// A few instances and tenants, through spells in which different ones of them fail.
pub(super) fn fleet(seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let scopes = some_of(&mut rng, 4, &["", "acme", "acme/chat", "acme/mail", "acme2"]);
    let instances = some_of(&mut rng, 4, &["one", "two", "three"]);
    let mut history = Vec::new();
    for _ in 0..6 {
        let sick = some_of(&mut rng, 5, &instances);
        let broken = some_of(&mut rng, 4, &scopes);
        let failing = pick(&mut rng, &[(0, 1), (0, 2), (0, 5), (4, 16), (4, 16), (5, 15)]);
        let gaps = some_of(&mut rng, 2, &[100, 700, SECOND, 2 * SECOND, 8 * SECOND, 25 * SECOND]);
        for _ in 0..10 {
            let (scope, instance) = (pick(&mut rng, &scopes), pick(&mut rng, &instances));
            let fails = sick.contains(&instance) && broken.contains(&scope);
            let mut calls = calls(scope, if fails { failing } else { (1, 0) });
            calls.instance = instance.into();
            calls.sampled = rng.u8(..20) == 0;
            if rng.u8(..6) == 0 {
                calls.condition_id = pick(&mut rng, &["CIRCUIT_OPEN", "CIRCUIT_OPEN", "UNPAID", "DOWN"]).into();
            }
            if fails && rng.bool() {
                history.push(send(failure(&mut rng, scope)));
            }
            history.extend([send(calls), Step::Wait(pick(&mut rng, &gaps))]);
        }
        let code = "CIRCUIT_OPEN";
        history.push(match rng.u8(..10) {
            0 => Step::Restart,
            1 => Step::Dismiss { scope: broken[0], code },
            2 => send(outcome(pick(&mut rng, &[Closed, Recovered]), "")),
            _ => Step::Wait(pick(&mut rng, &[1, 1, 2 * MINUTE, 6 * MINUTE])),
        });
    }
    history
}

/// A disk that refuses writes now and then, and serves reads.
pub(super) fn full_disk(seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let write = send(Failure {
        category: pick(&mut rng, &[Category::System, Category::Usage]).into(),
        ..block("").on(DEPENDENCY)
    });
    let probe = send(Calls {
        condition_id: "UNPAID".into(),
        ..calls("", (1, 0))
    });
    let read = send(calls("", (1, 0)));
    let mut history = Vec::new();
    for _ in 0..30 {
        history.push(pick(&mut rng, &[&write, &write, &write, &read, &probe]).clone());
        history.push(Step::Wait(pick(&mut rng, &[SECOND, 2 * SECOND, 7 * SECOND])));
    }
    history
}

fn failure(rng: &mut Rng, scope: &str) -> Failure {
    let refused = outage(scope).on(DEPENDENCY);
    match rng.u8(..8) {
        0 => block(scope).on(DEPENDENCY),
        1 => Failure {
            http_status: 429,
            ..refused.retry_in(20 * SECOND)
        },
        _ => refused,
    }
}

fn calls(scope: &str, (ok, failed): (u32, u32)) -> Calls {
    Calls {
        scope: scope.into(),
        dependency: DEPENDENCY.into(),
        ok,
        failed,
        ..Calls::default()
    }
}

fn send(record: impl IntoRecord) -> Step {
    Step::Send {
        service: "api",
        record: record.into_record().into(),
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
