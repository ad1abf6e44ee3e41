//! The engine against a naive model of the rules, on random histories below the limits.
//!
//! `rules` is the model, and reads as the definition of `docs/rules.md`. To change a rule, change it there
//! and in the engine. To add one, also let `histories` reach it, and name it in `RULES` below.

mod comparison;
pub(super) mod driver;
pub(super) mod histories;
mod rules;
pub(super) mod shrink;

use fastrand::Rng;

use self::{
    comparison::{Mismatch, Pace, SCOPES, Trial},
    histories::{Author, Step, some_of},
    rules::{Kind, Model},
    shrink::shrink,
};
use super::*;
use crate::model::units::Span;

const SEEDS: u64 = 60;
const STEPS: usize = 120;

/// The rules that the model notes as it applies them. The seeds must reach each.
const RULES: &[&str] = &[
    "flapping: a failure cancels the end",
    "flapping: the end waits",
    "guard: a first pause",
    "guard: a give-up during a pause is not counted",
    "guard: a longer pause",
    "notify: a long outage",
    "notify: a long silence",
    "outcome: a stage other than the sample's",
    "outcome: an id reaches a scope below",
    "outcome: an operation ends under its other codes too",
    "outcome: another operation keeps the condition open",
    "outcome: tier C follows a give-up",
    "quota: a reading of a period that is over",
    "quota: a threshold speaks once",
    "rate: a quiet operation is forgotten",
    "rate: a repeated last attempt counts once",
    "rate: abandoned",
    "rate: an operation in several conditions counts once",
    "rate: gave up",
    "rate: recovered",
    "throttle: it lasts until its reset",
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
                Escalated,
            ],
        ),
        (Kind::Silence, &[Recovered, Closed, Dismissed, Expired]),
        (Kind::Pause, &[Recovered, Closed, Dismissed, Reset]),
        (
            Kind::Degraded,
            &[Recovered, Closed, Dismissed, Expired, Reset, Escalated],
        ),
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
    let models: Vec<_> = (0..SEEDS).map(|seed| model_after(&history(seed))).collect();

    let mut applied: Vec<_> = models.iter().flat_map(|model| model.applied.clone()).collect();
    applied.sort_unstable();
    applied.dedup();
    assert_eq!(applied, RULES);

    for (kind, expected) in ENDS {
        let ends = models.iter().flat_map(|model| &model.ended);
        let mut reasons: Vec<_> = ends
            .filter(|(ended, _)| ended.key.kind == *kind)
            .map(|(_, why)| *why)
            .collect();
        reasons.sort_unstable();
        reasons.dedup();
        assert_eq!(reasons, *expected, "the ends of {kind:?}");
    }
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
    ];
    for rules in wrong_rules {
        let trial = Trial {
            rules,
            ..Trial::fair(Pace::EveryStep)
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

fn history(seed: u64) -> Vec<Step> {
    let mut author = Author::new(seed);
    let scopes = some_of(&mut Rng::with_seed(!seed), 3, &SCOPES);
    let mut history = Vec::new();
    for _ in 0..STEPS {
        let scope = if author.one_in(10) {
            author.pick(&SCOPES)
        } else {
            author.pick(&scopes)
        };
        history.push(author.interlude().unwrap_or_else(|| author.act(scope)));
    }
    // Sometimes for long enough that blocks expire.
    if author.one_in(4) {
        history.extend([Step::Wait(29 * DAY), Step::Wait(3 * DAY)]);
    }
    history
}

fn model_after(history: &[Step]) -> Model {
    let mut model = Model::starting_at(START + histories::FIRST_MOMENT);
    for step in history {
        Trial::fair(Pace::EveryStep).take_step(&mut model, step);
    }
    model
}

fn first_mismatch(trial: &Trial) -> Option<(u64, Mismatch)> {
    (0..SEEDS).find_map(|seed| Some((seed, trial.run(&history(seed)).err()?)))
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
