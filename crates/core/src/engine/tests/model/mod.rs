//! The engine against a naive model of the rules, on random histories below the limits.
//!
//! `rules` is the model, and reads as the definition of `docs/rules.md`. To change a rule,
//! change it there and in the engine. To add one, also let `histories` reach it, and name it in `RULES` below.

mod comparison;
pub(super) mod driver;
mod fleets;
pub(super) mod histories;
mod rules;
pub(super) mod shrink;
mod verdicts;

use fastrand::Rng;

use self::{
    comparison::{Mismatch, Pace, SCOPES, Trial},
    histories::{Author, Step, some_of},
    rules::Kind,
    shrink::shrink,
};
use super::*;
use crate::model::units::Span;

const SEEDS: u64 = 64;
const STEPS: usize = 120;

/// The rules that the model notes as it applies them. The seeds must reach each.
const RULES: &[&str] = &[
    "calls: all have worked",
    "calls: failed ones call off an end",
    "calls: they speak for a scope above",
    "calls: under 1% have failed in a stretch",
    "calls: under 1% have failed since it opened",
    "circuit: 80% fail",
    "circuit: a sick instance does not keep it open",
    "circuit: five fail in a row",
    "circuit: it is the page of its outage",
    "circuit: it pages after two minutes",
    "circuit: it would hold a scope that works",
    "circuit: its outage has a page already",
    "circuit: sampled calls do not count",
    "circuit: the instances do not agree",
    "end: a failure calls it off",
    "flapping: the end waits",
    "flapping: the quiet doubles",
    "flapping: the quiet is at its longest",
    "guard: a call that worked resets it",
    "guard: a fallback takes back a give-up",
    "guard: a first pause",
    "guard: a give-up during a pause is not counted",
    "guard: a longer pause",
    "guard: a recovery of the scope resets it",
    "guard: concurrent give-ups count as one",
    "guard: the users' doing is not counted",
    "guard: work that got done resets it",
    "hold: a block that held again allows a longer gap",
    "hold: a flapping block lets go when it recovers",
    "hold: a system block that is back does not hold at first",
    "hold: calls work in spite of a block",
    "identity: only the dependency differs",
    "identity: only the environment differs",
    "outage: a stray failure elsewhere is left out",
    "outage: a success in another scope does not count",
    "outage: it is quiet for five minutes",
    "outage: its counts are halved",
    "outage: something has worked, and it is quiet",
    "outage: the clock outlasts a page that gave up",
    "outage: the clock starts again once its page has ended",
    "outage: three in four have recovered",
    "outage: under 1% of calls fail",
    "outcome: a dependency narrows it",
    "outcome: a fingerprint narrows it",
    "outcome: a stage other than the sample's",
    "outcome: an environment narrows it",
    "outcome: an id reaches a scope below",
    "outcome: an operation ends under its other codes too",
    "outcome: another operation keeps the condition open",
    "outcome: tier C follows a give-up",
    "page: a failure asks for none",
    "page: a fold at the scope that the failures share",
    "page: a long silence",
    "page: a wider one takes its place",
    "page: an outage keeps failing",
    "page: an outage pages only once",
    "page: it ends with its outage",
    "page: it outlasts its operations",
    "page: its fold widens",
    "page: one operation is still retrying",
    "page: two failures are not enough",
    "probe: it ends its hold",
    "probe: it ends the other holds that it passed",
    "probe: one from elsewhere ends nothing",
    "quota: a reading of a period that is over",
    "quota: a threshold speaks once",
    "rate: a fallback counts as recovered",
    "rate: a quiet operation is forgotten",
    "rate: a repeated last attempt counts once",
    "rate: abandoned",
    "rate: an operation in several conditions counts once",
    "rate: an operation that has had its outcome is not counted again",
    "rate: an operation that still fails elsewhere is not counted yet",
    "rate: gave up",
    "rate: recovered",
    "surge: it is raised",
    "surge: it is under ten times the usual rate",
    "surge: one burst is none",
    "throttle: a last attempt opens tier B",
    "throttle: a shorter wait changes nothing",
    "throttle: it lasts until its reset",
    "throttle: it outlasts the request",
];

/// Every way in which each kind of condition can end. The seeds must reach each.
const ENDS: &[(Kind, &[EndReason])] = {
    use EndReason::*;
    &[
        (Kind::Block, &[Recovered, Closed, Dismissed, Expired, Reset]),
        (
            Kind::Outage,
            &[
                Recovered,
                GaveUp,
                Interrupted,
                Reconnected,
                Closed,
                Dismissed,
                Expired,
                Reset,
                Escalated,
            ],
        ),
        (Kind::Circuit, &[Recovered, Closed, Dismissed, Expired, Escalated]),
        (Kind::Silence, &[Recovered, Closed, Dismissed, Expired]),
        (Kind::Pause, &[Recovered, Closed, Dismissed, Reset]),
        (
            Kind::Degraded,
            &[Recovered, Closed, Dismissed, Expired, Reset, Escalated],
        ),
        // A surge also expires, but only after hours of failures, which `verdicts` has.
        (Kind::Surge, &[Recovered, Closed, Dismissed]),
        (Kind::OneOff, &[Recovered, Closed, Dismissed, Expired, Reset, Escalated]),
    ]
};

#[test]
fn the_engine_agrees_with_the_model_after_every_step() {
    assert_agreement(Pace::EveryStep);
}

#[test]
fn the_engine_agrees_with_the_model_when_records_share_batches() {
    assert_agreement(Pace::Seldom);
}

#[test]
fn the_seeds_reach_every_rule_and_every_end() {
    let models: Vec<_> = (0..seeds())
        .map(|seed| Trial::fair(Pace::EveryStep).model_after(&history(seed)))
        .collect();

    let mut applied: Vec<_> = models.iter().flat_map(|model| model.applied.clone()).collect();
    applied.sort_unstable();
    applied.dedup();
    let missed: Vec<_> = RULES.iter().filter(|rule| !applied.contains(rule)).collect();
    assert_eq!(applied, RULES, "no seed reaches {missed:#?}");

    let mut wrong = Vec::new();
    for (kind, expected) in ENDS {
        let ends = models.iter().flat_map(|model| &model.ended);
        let mut reasons: Vec<_> = ends
            .filter(|(ended, _)| ended.key.kind == *kind)
            .map(|(_, why)| *why)
            .collect();
        reasons.sort_unstable();
        reasons.dedup();
        if reasons != *expected {
            wrong.push(format!("{kind:?} ends as {reasons:?}, and not as {expected:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_engine_with_one_wrong_figure_is_noticed() {
    let usual = Rules::default;
    let wrong_rules = [
        Rules {
            high_blocks: true,
            ..usual()
        },
        Rules {
            tier_a_quiet: Span(29 * DAY),
            ..usual()
        },
        Rules {
            tier_b_quiet: Span(4 * MINUTE),
            ..usual()
        },
        Rules {
            tier_c_quiet: Span(DAY + 1),
            ..usual()
        },
        Rules {
            notify_after: Span(2 * MINUTE + 1),
            ..usual()
        },
        Rules {
            storm_quiet: Span(40 * SECOND),
            ..usual()
        },
        Rules {
            pause_after: 4,
            ..usual()
        },
        Rules {
            pause_first: Span(6 * MINUTE),
            ..usual()
        },
        Rules {
            flap_after: 2,
            ..usual()
        },
        Rules {
            flap_quiet_max: Span(2 * MINUTE),
            ..usual()
        },
        Rules {
            notify_failures: 2,
            ..usual()
        },
        Rules {
            notify_failures: 4,
            ..usual()
        },
        Rules {
            surge_failures: 101,
            ..usual()
        },
        Rules {
            success_quiet: Span(11 * SECOND),
            ..usual()
        },
        Rules {
            circuit_after: 6,
            ..usual()
        },
        Rules {
            circuit_percent: 81,
            ..usual()
        },
    ];
    for rules in wrong_rules {
        let trial = Trial {
            rules,
            ..Trial::fair(Pace::Seldom)
        };
        assert!(
            first_mismatch(&trial).is_some(),
            "no history tells {:?} from the defaults",
            trial.rules
        );
    }
}

#[test]
fn a_model_that_ignores_stages_is_noticed_and_the_history_shrinks_to_its_cause() {
    let tamper = |record: &mut Record| {
        if let Some(record::Kind::Outcome(outcome)) = &mut record.kind {
            outcome.stage.clear();
        }
    };
    let trial = Trial {
        tamper,
        ..Trial::fair(Pace::EveryStep)
    };
    let (seed, mismatch) = first_mismatch(&trial).unwrap();
    let short = shrink(&history(seed)[..mismatch.steps_taken], |history| {
        trial.run(history).is_err()
    });
    let steps: Vec<_> = short.iter().map(Step::to_string).collect();
    let last = steps.last().unwrap();
    assert!(
        steps.len() <= 3 && last.contains(r#"{"outcome":"#) && last.contains(r#""stage":"#),
        "{steps:#?}"
    );
}

pub(super) fn history(seed: u64) -> Vec<Step> {
    let mut author = Author::new(seed);
    let scopes = some_of(&mut Rng::with_seed(!seed), 3, &SCOPES);
    let mut history = Vec::new();
    for index in 0..STEPS {
        let scope = if author.one_in(10) {
            author.pick(&SCOPES)
        } else {
            author.pick(&scopes)
        };
        history.push(author.interlude().unwrap_or_else(|| author.act(scope)));
        if author.one_in(40) {
            history.extend(author.refrain(&scopes));
        }
        if index == STEPS / 2 {
            history.extend(episode(seed, &mut author, scope));
        }
    }
    match seed % 6 {
        0 => history.extend(fleets::full_disk(seed)),
        1 | 3 | 5 => history.extend(fleets::fleet(seed)),
        _ => {}
    }
    // Sometimes for long enough that blocks expire.
    if author.one_in(4) {
        history.extend([Step::Wait(29 * DAY), Step::Wait(3 * DAY)]);
    }
    history
}

/// What chance alone would hardly write. Many seeds have one of these amid their other steps.
fn episode(seed: u64, author: &mut Author, scope: &'static str) -> Vec<Step> {
    let just_a_surge = [25, 25, 25, 25, 1];
    let dismiss = |scope, code| vec![Step::Dismiss { scope, code }];
    let closing = Step::Send {
        service: "api",
        record: outcome(Closed, "").into_record().into(),
    };
    match seed % 27 {
        0 => author.trickle(scope),
        3 => author.spreading_outage(),
        1 => {
            let too_long = Failure {
                category: Category::Context.into(),
                ..bug(scope)
            };
            vec![Step::Send {
                service: "api",
                record: too_long.attempt(1, 1).into_record().into(),
            }]
        }
        4 => [author.runaway(scope), dismiss(scope, "RUNAWAY_PAUSED")].concat(),
        5 => [author.runaway(scope), vec![closing]].concat(),
        6 => author.crowd(scope, &[25, 25, 25, 25, 13, 12, 12]),
        7 => author.busy_outage(scope),
        8 => author.long_retry(scope),
        9 => author.crowd(scope, &[25, 25, 25, 24, 1]),
        12 => author.crowd(scope, &[40, 40, 40, 4, 1]),
        15 => author.crowd(scope, &[24, 24, 24, 24, 24, 24, 24, 24, 30, 1]),
        18 => [author.crowd(scope, &just_a_surge), dismiss("", "ERROR_SURGE")].concat(),
        21 => [author.crowd(scope, &just_a_surge), vec![closing]].concat(),
        24 => author.crowd(scope, &just_a_surge),
        _ => Vec::new(),
    }
}

/// `MODEL_SEEDS=5000` searches further than the usual run does.
fn seeds() -> u64 {
    std::env::var("MODEL_SEEDS").map_or(SEEDS, |count| count.parse().unwrap())
}

fn first_mismatch(trial: &Trial) -> Option<(u64, Mismatch)> {
    (0..seeds()).find_map(|seed| Some((seed, trial.run(&history(seed)).err()?)))
}

fn assert_agreement(pace: Pace) {
    let trial = Trial::fair(pace);
    let Some((seed, mismatch)) = first_mismatch(&trial) else {
        return;
    };
    let short = shrink(&history(seed)[..mismatch.steps_taken], |history| {
        trial.run(history).is_err()
    });
    let Mismatch {
        only_engine,
        only_model,
        ..
    } = trial.run(&short).unwrap_err();
    let steps: Vec<_> = short.iter().map(Step::to_string).collect();
    let start = serde_json::to_string(&time(histories::FIRST_MOMENT)).unwrap();
    panic!(
        "With seed {seed}, starting at {start}:\n  {}\nOnly the engine has {only_engine:#?}\n\
         Only the model has {only_model:#?}",
        steps.join("\n  "),
    );
}
