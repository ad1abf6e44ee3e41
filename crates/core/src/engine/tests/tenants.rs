//! Tenants are apart: nothing that one sends changes what another's subscriber sees.
//!
//! Each history runs twice, with and without one tenant's records. The stated exception is a condition above several
//! tenants: a storm's fold, a surge, the page or the circuit of an outage that they share, and what calls from below
//! end. So the rate limits and surges are out of reach here, and the operator's failures have a dependency of their own.

use fastrand::Rng;
use faultgate_proto::v1::subscribe_response::Event;

use super::{
    model::{
        driver::{no_limits, take_step, tell_all, without},
        histories::{Author, FIRST_MOMENT, Step},
        shrink::shrink,
    },
    *,
};
use crate::{
    feed::access::{Grant, Right},
    model::units::Span,
};

const SEEDS: u64 = 12;
const STEPS: usize = 150;

/// Each tenant's scopes, its own first. Two share a parent, and one begins like another.
const TENANTS: [[&str; 2]; 4] = [
    ["org/acme", "org/acme/chat"],
    ["org/globex", "org/globex/chat"],
    ["org/acme2", "org/acme2/chat"],
    ["initech", "initech/org/acme"],
];
/// The scopes above the tenants, in which only the operator acts.
const SHARED_SCOPES: [&str; 2] = ["", "org"];

/// Fields of an outcome whose narrowing cannot be read. `SCOPE` stands for the sender's.
const MALFORMED: [&str; 8] = [
    r#""scope": {"tenant": "SCOPE"}"#,
    r#""scope": ["SCOPE"]"#,
    r#""scope": null"#,
    r#""scop": "SCOPE""#,
    r#""correlation_ids": [null]"#,
    r#""correlationId": null"#,
    r#""request_id": "r1""#,
    r#""scope": "SCOPE", "correlation_ids": [null]"#,
];

#[derive(Clone)]
enum Input {
    Step(Step),
    Json(String),
}

/// One input, and the tenant that it comes from, if any.
#[derive(Clone)]
struct Sent {
    tenant: Option<&'static str>,
    input: Input,
}

/// The terms of a comparison.
#[derive(Clone)]
struct Terms {
    rules: Rules,
    limits: Limits,
    /// Which of the lines that a tenant sees must be the same in both runs.
    is_compared: fn(&str) -> bool,
}

impl Terms {
    fn usual() -> Self {
        Self {
            rules: Rules::default(),
            limits: no_limits(),
            is_compared: |_| true,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Dependencies {
    Shared,
    /// Each failure names one, and no two tenants have the same.
    Separate,
}

#[test]
fn tenants_are_apart() {
    let seen = seen_in_mixed_histories(Dependencies::Separate, &Terms::usual());
    assert_seen(&seen, &["NOTICE_KIND_ENDED"], 100);
    assert_seen(
        &seen,
        &["NOTICE_KIND_ENDED", "TIER_B", "LOUDNESS_NOTIFY", r#""dependency""#],
        5,
    );
}

#[test]
fn tenants_are_apart_on_a_shared_dependency_until_it_pages_or_has_a_circuit() {
    let rules = Rules {
        notify_after: Span(1000 * DAY),
        circuit_after: 0,
        ..Rules::default()
    };
    let seen = seen_in_mixed_histories(
        Dependencies::Shared,
        &Terms {
            rules,
            ..Terms::usual()
        },
    );
    assert_seen(&seen, &["NOTICE_KIND_ENDED"], 100);
    assert_seen(&seen, &["END_REASON_RECOVERED", r#""dependency":"db""#], 20);
}

#[test]
fn tenants_are_apart_in_their_blocks_and_pauses_while_a_shared_dependency_pages() {
    let is_compared = |line: &str| line.contains("TIER_A") || line.contains("RUNAWAY_PAUSED");
    let seen = seen_in_mixed_histories(
        Dependencies::Shared,
        &Terms {
            is_compared,
            ..Terms::usual()
        },
    );
    assert_seen(&seen, &["NOTICE_KIND_ENDED"], 20);
}

/// All that the other tenants saw, once it is known to be the same without the one that each seed removes.
fn seen_in_mixed_histories(dependencies: Dependencies, terms: &Terms) -> Vec<String> {
    let mut seen = Vec::new();
    for seed in 0..SEEDS {
        let removed = TENANTS[seed as usize % TENANTS.len()][0];
        seen.extend(assert_apart(seed, &mixed_history(seed, dependencies), removed, terms));
    }
    seen
}

fn assert_seen(seen: &[String], parts: &[&str], at_least: usize) {
    let count = seen
        .iter()
        .filter(|line| parts.iter().all(|part| line.contains(part)))
        .count();
    assert!(
        count > at_least,
        "the other tenants saw {parts:?} only {count} times, which proves little"
    );
}

#[test]
fn tenants_are_apart_when_one_floods_the_cap_on_blocks() {
    assert_apart_in_floods(&Limits {
        tier_a_conditions: 40.try_into().unwrap(),
        ..no_limits()
    });
}

#[test]
fn tenants_are_apart_when_one_floods_the_state_with_blocks() {
    assert_apart_in_floods(&Limits {
        state_bytes: Size(256 << 10),
        ..no_limits()
    });
}

#[test]
fn a_record_that_reaches_beyond_its_tenant_is_noticed() {
    let history = [
        sent_by("org/acme", "api", block("org/acme")),
        Sent {
            tenant: None,
            input: Input::Step(Step::Wait(SECOND)),
        },
        sent_by("org/globex", "api", outcome(Recovered, "org")),
    ];
    let difference = compare(&history, "org/globex", &Terms::usual()).unwrap_err();
    assert!(difference.contains("END_REASON_RECOVERED"), "{difference}");
}

/// All tenants draw on the same codes, ids, stages, environments, quotas and components.
fn mixed_history(seed: u64, dependencies: Dependencies) -> Vec<Sent> {
    let mut author = Author::new(seed);
    let mut history = Vec::new();
    for _ in 0..STEPS {
        let scopes = author.pick(&TENANTS);
        let scope = author.pick(&scopes);
        let tenant = scopes[0];
        if let Some(step) = author.interlude() {
            history.push(Sent {
                tenant: None,
                input: Input::Step(step),
            });
        } else if author.one_in(8) {
            let shared = author.pick(&SHARED_SCOPES);
            let step = with_own_dependency(author.act(shared), "operator");
            history.push(Sent {
                tenant: None,
                input: Input::Step(step),
            });
        } else if author.one_in(8) {
            let kind = author.pick(&["recovered", "closed", "gave_up", "fell_back"]);
            let narrowing = author.pick(&MALFORMED).replace("SCOPE", scope);
            let json = if author.one_in(4) && narrowing.contains(r#""scop"#) {
                format!(r#"{{"calls": {{"dependency": "db", "ok": 1000, {narrowing}}}}}"#)
            } else {
                format!(r#"{{"outcome": {{"kind": "{kind}", {narrowing}}}}}"#)
            };
            history.push(Sent {
                tenant: Some(tenant),
                input: Input::Json(json),
            });
        } else {
            let steps = if author.one_in(25) {
                author.refrain(&scopes)
            } else {
                vec![author.act(scope)]
            };
            for mut step in steps {
                if dependencies == Dependencies::Separate {
                    step = with_own_dependency(step, tenant);
                }
                // A wait or a dismissal is no record, and closes the batch, so both runs have it.
                let tenant = matches!(step, Step::Send { .. }).then_some(tenant);
                history.push(Sent {
                    tenant,
                    input: Input::Step(step),
                });
            }
        }
    }
    history
}

/// Gives a step's failure, calls or narrowed outcome a dependency that only `sender` has.
fn with_own_dependency(mut step: Step, sender: &str) -> Step {
    let Step::Send { record, .. } = &mut step else {
        return step;
    };
    let dependency = match &mut record.kind {
        Some(record::Kind::Failure(failure)) => &mut failure.dependency,
        Some(record::Kind::Calls(calls)) => &mut calls.dependency,
        Some(record::Kind::Outcome(outcome)) if !outcome.dependency.is_empty() => &mut outcome.dependency,
        _ => return step,
    };
    *dependency = format!("{}-own{dependency}", sender.replace('/', "-"));
    step
}

/// One tenant opens far more blocks than fit, while each of the others opens one before, amid and after them.
fn flood_history(seed: u64, flooder: &'static str) -> Vec<Sent> {
    let mut rng = Rng::with_seed(seed);
    let mut history = Vec::new();
    for round in 0..3 {
        for [tenant, _] in TENANTS.into_iter().filter(|[tenant, _]| *tenant != flooder) {
            let service = if rng.bool() { "api" } else { "web" };
            history.push(sent_by(tenant, service, block(&format!("{tenant}/team{round}"))));
        }
        history.push(Sent {
            tenant: None,
            input: Input::Step(Step::Wait(SECOND)),
        });
        if round == 2 {
            break;
        }
        if rng.bool() {
            history.push(Sent {
                tenant: None,
                input: Input::Step(Step::Restart),
            });
        }
        for number in (0..200).map(|number| 200 * round + number) {
            let failure = match seed % 3 {
                0 => block(&format!("{flooder}/user{number}")),
                1 => block(&format!("{flooder}/team{}/user{number}", rng.u8(..20))),
                _ => Failure {
                    fingerprint: format!("cause{number}"),
                    ..block(flooder)
                },
            };
            history.push(sent_by(flooder, if rng.u8(..4) == 0 { "web" } else { "api" }, failure));
        }
    }
    history
}

fn sent_by(tenant: &'static str, service: &'static str, record: impl IntoRecord) -> Sent {
    Sent {
        tenant: Some(tenant),
        input: Input::Step(Step::Send {
            service,
            record: record.into_record().into(),
        }),
    }
}

fn assert_apart_in_floods(limits: &Limits) {
    let terms = &Terms {
        limits: limits.clone(),
        ..Terms::usual()
    };
    for seed in 0..6 {
        let flooder = TENANTS[seed as usize % TENANTS.len()][0];
        let history = flood_history(seed, flooder);
        let (run, _) = play(&history, flooder, terms);
        assert!(
            run.snapshot(&scoped(flooder)).len() < 300,
            "seed {seed}: the flood met no limit"
        );
        for tenant in others(flooder) {
            for round in 0..3 {
                let scope = format!("{tenant}/team{round}");
                assert_eq!(run.status(&scope).level(), StatusLevel::Blocked, "seed {seed}: {scope}");
            }
        }
        if let Err(difference) = compare(&history, flooder, terms) {
            panic!("With seed {seed} and a flood from {flooder}: {difference}");
        }
    }
}

/// Returns all that the other tenants saw.
fn assert_apart(seed: u64, history: &[Sent], removed: &str, terms: &Terms) -> Vec<String> {
    compare(history, removed, terms).unwrap_or_else(|_| {
        let short = shrink(history, |history| compare(history, removed, terms).is_err());
        let describe = |sent: &Sent| match &sent.input {
            Input::Step(step) => step.to_string(),
            Input::Json(json) => json.clone(),
        };
        let steps: Vec<_> = short.iter().map(describe).collect();
        let difference = compare(&short, removed, terms).unwrap_err();
        panic!(
            "With seed {seed}, removing {removed} from\n  {}\n{difference}",
            steps.join("\n  ")
        );
    })
}

/// What the other tenants saw, or else how it differs without the records of `removed`.
fn compare(history: &[Sent], removed: &str, terms: &Terms) -> Result<Vec<String>, String> {
    let rest: Vec<_> = history
        .iter()
        .filter(|sent| sent.tenant != Some(removed))
        .cloned()
        .collect();
    let (_, with) = play(history, removed, terms);
    let (_, alone) = play(&rest, removed, terms);
    assert_eq!(with.len(), alone.len());
    for (with, alone) in with.iter().zip(&alone) {
        let only_with = without(with, alone);
        let only_alone = without(alone, with);
        if !only_with.is_empty() || !only_alone.is_empty() {
            return Err(format!(
                "Seen only with it:\n{}\nOnly without:\n{}",
                only_with.join("\n"),
                only_alone.join("\n")
            ));
        }
    }
    Ok(with.concat())
}

fn others(removed: &str) -> impl Iterator<Item = &'static str> {
    TENANTS
        .into_iter()
        .map(|[tenant, _]| tenant)
        .filter(move |tenant| *tenant != removed)
}

/// Runs a history, and has the tenants other than `removed` look before and after each wait, and at the end.
/// Anyone's record can close a batch early, so all is told before time passes.
fn play(history: &[Sent], removed: &str, terms: &Terms) -> (Scenario, Vec<Vec<String>>) {
    let mut run = Scenario::with(terms.rules.clone(), terms.limits.clone());
    run.at(FIRST_MOMENT);
    let mut looks = Vec::new();
    let mut pages_seen = 0;
    let mut look = |run: &mut Scenario| {
        tell_all(run);
        looks.push(
            others(removed)
                .flat_map(|tenant| seen_by(tenant, run, pages_seen))
                .filter(|line| (terms.is_compared)(line))
                .collect(),
        );
        pages_seen = run.pages.len();
    };
    for sent in history {
        match &sent.input {
            Input::Step(step @ Step::Wait(_)) => {
                look(&mut run);
                take_step(&mut run, step);
                look(&mut run);
            }
            Input::Step(step) => take_step(&mut run, step),
            Input::Json(json) => {
                run.publish("api", json.as_bytes());
            }
        }
    }
    look(&mut run);
    (run, looks)
}

/// The updates, snapshot and status that a token bound to `tenant` gets, an item a line, without ids.
fn seen_by(tenant: &str, run: &Scenario, from_page: usize) -> Vec<String> {
    // With the right to details it sees the most that a tenant can.
    let grant = Grant {
        can: vec![Right::Subscribe, Right::Details],
        scope: tenant.into(),
        ..Grant::default()
    };
    let request = scoped(tenant);
    let snapshot = Snapshot {
        conditions: run.snapshot(&request),
        ..Snapshot::default()
    };
    let updates = run
        .updates(&request, from_page)
        .into_iter()
        .map(|(_, update)| Event::Update(update));

    let mut lines = vec![json(&Status {
        condition_id: String::new(),
        ..run.status(tenant)
    })];
    for event in updates.chain([Event::Snapshot(snapshot)]) {
        let mut response = SubscribeResponse {
            event: Some(event),
            ..SubscribeResponse::default()
        };
        grant.show_event(&mut response);
        match response.event.unwrap() {
            Event::Snapshot(snapshot) => {
                lines.extend(snapshot.conditions.into_iter().map(|one| json(&without_id(one))))
            }
            Event::Update(update) => {
                for notice in update.notices {
                    lines.push(json(&Notice {
                        condition: notice.condition.map(without_id),
                        ..notice
                    }));
                }
                lines.extend(update.suppressed.iter().map(json));
                lines.extend(update.actions.iter().map(json));
                lines.extend(update.feedback.iter().map(json));
            }
            other => lines.push(format!("{other:?}")),
        }
    }
    lines.into_iter().map(|line| format!("{tenant}: {line}")).collect()
}

/// Ids are enciphered counters of the whole lane. Whether a condition has an incident is still compared.
fn without_id(condition: Condition) -> Condition {
    Condition {
        id: String::new(),
        incident_id: "x".repeat(condition.incident_id.len()),
        ..condition
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap()
}
